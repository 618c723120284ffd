import { defineConfig } from "vitest/config";
import shared from "../../vitest.shared.js";

/** The tests that publish and install. They need a registry and some minutes, so `npm test` leaves them out. */
export default defineConfig({
  ...shared,
  test: {
    ...shared.test,
    include: ["installs/*.test.ts"],
    testTimeout: 1_200_000,
    hookTimeout: 1_200_000,
    maxConcurrency: 3,
    reporters: ["verbose"],
  },
});
