export { PostgresStore, type PostgresStoreOptions } from "./postgres-store.js";
