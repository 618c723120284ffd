export type { PostgresStoreOptions } from "./database.js";
export { PostgresStore } from "./postgres-store.js";
