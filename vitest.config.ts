import { defineConfig } from "vitest/config";
import shared from "./vitest.shared.js";

/** What `npm run test:slow` runs, so that `npm test` stays under five minutes on two cores. */
const SLOW = [
  "packages/a2a-server/test/{health,observability,properties}.test.ts",
  "packages/cli/test/{doctor-schemas,eval-start,team-processes}.test.ts",
  "apps/network-team/test/{approvals,command,trace}.test.ts",
  "apps/rng-agent/test/{bundle,startup}.test.ts",
  "tests/durability/test/{crashes,growth,random-*,replicas,rights,team-approvals}.test.ts",
  "tests/docs/test/typed-team.test.ts",
  "tests/{front-ends,graphs,providers}/test/*.test.ts",
];
/** These need Python or Chromium, and have scripts of their own. */
const APART = ["tests/{interop,browser}/**", "**/node_modules/**"];

// One project, since each project's workers would load LangChain afresh.
export default defineConfig(({ mode }) => ({
  ssr: shared.ssr,
  test: {
    ...shared.test,
    include: mode === "slow" ? SLOW : ["{packages,apps,tests}/*/{src,test}/**/*.test.ts"],
    exclude: mode === "slow" ? APART : [...APART, ...SLOW],
    globalSetup: "packages/store-postgres/test/announce-postgres.ts",
    testTimeout: 120_000,
    maxWorkers: 4,
  },
}));
