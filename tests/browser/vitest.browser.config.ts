// Not named vitest.config.ts, so that `npm test` leaves it out.
export { default } from "../../vitest.shared.js";
