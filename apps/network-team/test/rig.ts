import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { bundled } from "../../../vitest.bundled.js";

const ROOT = join(import.meta.dirname, "../../..");
const FREE_PORTS = { PORT: "0", MONITORING_PORT: "0", TUNING_PORT: "0", NETWORK_PORT: "0" };
/** With every token given, no .env is written into the checkout. */
export const TOKENS = Object.fromEntries(
  ["ENGINEER", "LEAD", "OPS", "SUPERVISOR"].map((name) => [`${name}_TOKEN`, `token-of-${name}`]),
);

/** Runs bradk in the root of the repository, until it has printed the team's welcome or ended. */
export async function bradk(args, variables = {}) {
  const data = await mkdtemp(join(tmpdir(), "network-team-"));
  const env = { ...process.env, ...FREE_PORTS, ...TOKENS, BRADK_DATA_DIR: data, MODEL: " ", ...variables };
  const main = await bundled(join(ROOT, "packages/cli/src/main.ts"));
  const child = spawn(process.execPath, [main, ...args], { cwd: ROOT, env });
  const exited = once(child, "close").then(([code]) => code);
  onTestFinished(async () => {
    child.kill();
    await exited;
    await rm(data, { recursive: true });
  });
  const run = { child, data, exited, output: "" };
  await new Promise((resolve) => {
    const read = (text) => {
      run.output += text;
      // The supervisor's own line comes through a pipe, so it may follow the welcome.
      if (/--as ops.*\n/.test(run.output) && /^supervisor .*serving.*\n/m.test(run.output)) resolve();
    };
    for (const stream of [child.stdout, child.stderr]) stream.setEncoding("utf8").on("data", read);
    exited.then(resolve);
  });
  return run;
}

/** Runs what `npm run team` runs. */
export const startTeam = (variables) => bradk(["start", "apps/network-team"], variables);
