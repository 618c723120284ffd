import { defineConfig } from "vitest/config";
import shared from "./vitest.shared.js";

// One project, since each project's workers would load LangChain afresh.
export default defineConfig({
  ssr: shared.ssr,
  test: {
    ...shared.test,
    include: ["{packages,apps,tests}/*/{src,test}/**/*.test.ts"],
    // These are slow or need Python or Chromium, and have scripts of their own.
    exclude: ["tests/{interop,graphs,front-ends,browser}/**", "**/node_modules/**"],
    globalSetup: "packages/store-postgres/test/announce-postgres.ts",
    testTimeout: 120_000,
    maxWorkers: 4,
  },
});
