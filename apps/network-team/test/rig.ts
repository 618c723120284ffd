import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { readTeam } from "@bradk/a2a-server/team";
import { onTestFinished } from "vitest";
import { bundled, bundleInto } from "../../../vitest.bundled.js";

const APP = join(import.meta.dirname, "..");
const FREE_PORTS = { PORT: "0", MONITORING_PORT: "0", TUNING_PORT: "0", NETWORK_PORT: "0" };

/** Runs bradk until it has printed the team's welcome or ended. */
export async function bradk(cwd, args, env = {}) {
  const main = await bundled(join(APP, "../../packages/cli/src/main.ts"));
  const child = spawn(process.execPath, [main, ...args], { cwd, env: { ...process.env, ...FREE_PORTS, ...env } });
  const exited = once(child, "close").then(([code]) => code);
  onTestFinished(async () => {
    child.kill();
    await exited;
  });
  const run = { child, exited, output: "" };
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

/** Does what `npm run team` does, on a copy of the project that starts from a bundle. */
export async function startTeam(env) {
  const cwd = mkdtempSync(join(tmpdir(), "network-team-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  const copy = join(cwd, "team");
  mkdirSync(copy);
  const filter = (path) => !path.endsWith(".ts");
  for (const part of ["team.yaml", "agents", "servers"])
    cpSync(join(APP, part), join(copy, part), { recursive: true, filter });
  for (const { name, kind, directory } of (await readTeam(copy)).members)
    writeFileSync(join(directory, `${kind}.mjs`), `export { ${name} as default } from "../../code.mjs";`);
  await bundleInto(copy, join(import.meta.dirname, "code.ts"));
  const run = await bradk(cwd, ["start", "team"], { CHECK_AFTER: "0", WATCH_CRON: "0 0 29 2 *", ...env });
  return Object.assign(run, { cwd, tokens: parseEnv(readFileSync(join(copy, ".env"), "utf8")) });
}
