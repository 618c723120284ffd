import { defineProject } from "vitest/config";
import shared from "../../vitest.shared.js";

export default defineProject({
  // Vitest hands these to Node, where an "import" among them makes pg `require` the ES module of pg-pool.
  ssr: { resolve: { conditions: ["@bradk/source", "node"] } },
  test: { ...shared.test, globalSetup: "test/announce-postgres.ts", testTimeout: 120_000 },
});
