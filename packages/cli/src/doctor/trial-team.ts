import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import {
  inStartOrder,
  inStopOrder,
  sharedWith,
  type Team,
  type TeamMember,
  teamVariable,
} from "@bradk/a2a-server/team";
import type { Environment } from "@bradk/core";
import { messageOf, unlessAborted } from "@bradk/core/spi";
import type { Subprocess } from "../process/subprocess.js";
import { spawnMember } from "../team/member-process.js";
import { DEV_MODE } from "../team/team-environment.js";
import { readable } from "../team/team-log.js";
import type { Finding } from "./finding.js";

const START_TIMEOUT_MS = 120_000;
const STOP_TIMEOUT_MS = 3000;

type Outcome = Omit<Finding, "check">;

/**
 * Starts those members that are `wanted` on free ports, with empty stores and no schedules, for the doctor to check them
 * against each other. One whose address is in the environment runs elsewhere. The result's `env` has each one's address.
 */
export async function startTrial(team: Team, given: Environment, wanted: Set<string>) {
  const scratch = await mkdtemp(join(tmpdir(), "bradk-doctor-"));
  const apart = { ...DEV_MODE, BRADK_SCRATCH: scratch, BRADK_DATA_DIR: scratch, MCP_PORT: "0", LOG_LEVEL: "error" };
  const env = { ...given };
  const children = new Map<string, Subprocess>();
  const outcomes = new Map<string, Outcome>();
  const isUp = (name: string) => Boolean(env[teamVariable(team, name, "URL")]?.trim());

  async function start(member: TeamMember): Promise<Outcome> {
    const { name, needs } = member;
    const variable = teamVariable(team, name, "URL");
    if (isUp(name)) return { status: "skipped", message: `It runs elsewhere, at ${variable}.` };
    const missing = needs.find((other) => !isUp(other));
    if (missing) return { status: "skipped", message: `It needs ${missing}, which did not start.` };
    const own = { ...sharedWith(team, name, env), ...apart, [teamVariable(team, name, "PORT")]: "0" };
    const timeout = AbortSignal.timeout(START_TIMEOUT_MS);
    try {
      const { child, ready } = spawnMember(team, member, own);
      children.set(name, child);
      env[variable] = await unlessAborted(ready, timeout);
      if (isUp(name)) return { status: "ok", message: "its code loads, and it gets ready" };
      return { status: "fail", message: readable(child.output) || `It ended with ${child.ending}.` };
    } catch (error) {
      const message = timeout.aborted ? `It was not ready after ${START_TIMEOUT_MS / 1000} s.` : messageOf(error);
      return { status: "fail", message };
    }
  }

  await inStartOrder(team, async (member) => wanted.has(member.name) && outcomes.set(member.name, await start(member)));
  const stop = async () => {
    await inStopOrder(team, async ({ name }) => children.get(name)?.stop(STOP_TIMEOUT_MS));
    await rm(scratch, { recursive: true, force: true });
  };
  return { env, outcomes, isUp, stop };
}
