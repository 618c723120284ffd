import { delimiter, resolve } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import type { Team } from "@bradk/a2a-server/team";
import { BradkError } from "@bradk/core";
import { ownArguments } from "../installation.js";
import { invalidInput } from "../invalid-input.js";
import { entryFileIn } from "../process/agent-command.js";
import { freePort } from "../process/ports.js";
import { Subprocess } from "../process/subprocess.js";
import { startTeam } from "../team/start-team.js";

const START_TIMEOUT_MS = 120_000;
const STOP_TIMEOUT_MS = 5000;

/** Starts the agent in dev mode on a free loopback port: with the shell command `start`, or else with `bradk serve`. */
export async function startAgent(
  directory: string,
  start: string | undefined,
  variables: Record<string, string>,
  interrupt: AbortSignal,
) {
  if (!start && entryFileIn(directory)) {
    const fix = "Add a line such as `start: tsx src/main.ts` to the cases, or give --url.";
    throw invalidInput(`This agent has code, and the cases do not say how to start it. ${fix}`);
  }
  const port = await freePort({ chosen: undefined, usual: 0, setting: "PORT" });
  const url = `http://127.0.0.1:${port}`;
  const PATH = [resolve(directory, "node_modules/.bin"), process.env.PATH].join(delimiter);
  const env = {
    ...process.env,
    ...variables,
    PATH,
    BRADK_DEV: "1",
    HOST: "127.0.0.1",
    URL: "http://127.0.0.1",
    PORT: `${port}`,
    MCP_PORT: "0",
  };
  // In a group of its own, so that stopping it reaches whatever the command started.
  const options = { cwd: directory, env, detached: process.platform !== "win32" };
  const child = start
    ? new Subprocess(start, [], { ...options, shell: true })
    : new Subprocess(process.execPath, [...ownArguments(), "serve"], options);
  const stop = () => child.stop(STOP_TIMEOUT_MS);

  // The loop must refer to it: Node 20 collects a time-out that only `AbortSignal.any` holds, so it never fires.
  const timeout = AbortSignal.timeout(START_TIMEOUT_MS);
  while (!child.ending && !timeout.aborted && !interrupt.aborted) {
    const response = await fetch(`${url}/readyz`, { signal: AbortSignal.any([interrupt, timeout]) }).catch(() => {});
    await response?.body?.cancel();
    if (response?.ok) return { url, stop };
    await delay(100);
  }
  const cause = child.ending ? "The agent did not start" : `The agent did not get ready on PORT (${port})`;
  await stop();
  throw new BradkError("dependency_unreachable", `${cause}. It printed:\n${child.output.trim() || "nothing"}`);
}

/** Starts each member of a team in the same way. */
export async function startWholeTeam(team: Team, env: { BRADK_DATA_DIR: string }, interrupt: AbortSignal) {
  const timeout = AbortSignal.timeout(START_TIMEOUT_MS);
  const signal = AbortSignal.any([interrupt, timeout]);
  return startTeam(team, { dataDirectory: env.BRADK_DATA_DIR, env, signal }).catch((error) => {
    if (!timeout.aborted) throw error;
    throw new BradkError("dependency_unreachable", `The team did not get ready in ${START_TIMEOUT_MS / 1000} s.`);
  });
}
