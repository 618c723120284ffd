import { defineProject } from "vitest/config";
import shared from "../../vitest.shared.js";

export default defineProject({
  ssr: shared.ssr,
  test: {
    ...shared.test,
    globalSetup: "../../packages/store-postgres/test/announce-postgres.ts",
    testTimeout: 120_000,
  },
});
