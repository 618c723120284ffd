// Not named vitest.config.ts, so that `npm test` leaves it out.
import { defineConfig } from "vitest/config";
import shared from "../../vitest.shared.js";

export default defineConfig({
  root: import.meta.dirname,
  ssr: shared.ssr,
  test: { ...shared.test, globalSetup: "test/install.ts", hookTimeout: 180_000, testTimeout: 120_000 },
});
