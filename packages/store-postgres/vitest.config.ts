import { mergeConfig } from "vitest/config";
import shared from "../../vitest.shared.js";

export default mergeConfig(shared, {
  test: { globalSetup: "test/announce-postgres.ts", testTimeout: 120_000 },
});
