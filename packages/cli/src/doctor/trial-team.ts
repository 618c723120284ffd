import { inStartOrder, inStopOrder, sharedWith, type Team, teamVariable } from "@bradk/a2a-server/team";
import type { Environment } from "@bradk/core";
import { messageOf, unlessAborted } from "@bradk/core/spi";
import type { Subprocess } from "../process/subprocess.js";
import { spawnMember } from "../team/member-process.js";
import { DEV_MODE } from "../team/team-environment.js";
import { readable } from "../team/team-log.js";
import type { Finding } from "./finding.js";

const START_TIMEOUT_MS = 120_000;
const STOP_TIMEOUT_MS = 3000;
/** So that a trial takes no task from the real store, and starts none. */
const overrides = { persistence: { type: "memory" }, schedules: [] };

/**
 * Starts the team's members on free ports, for the doctor to check them against each other. A member whose address is
 * in the environment runs elsewhere, and is not started. The result's `env` has the address of each that is up.
 */
export async function startTrial(team: Team, given: Environment) {
  const env = { ...given };
  const children = new Map<string, Subprocess>();
  const starts = new Map<string, Omit<Finding, "check">>();
  const down = new Set<string>();

  await inStartOrder(team, async (member) => {
    const { name, needs } = member;
    const variable = teamVariable(team, name, "URL");
    const isDown = (status: Finding["status"], message: string) => [
      down.add(name),
      starts.set(name, { status, message }),
    ];
    if (env[variable]?.trim()) return starts.set(name, { status: "skipped", message: `It runs at ${variable}.` });
    const missing = needs.find((other) => down.has(other));
    if (missing) return isDown("skipped", `It needs ${missing}, which did not start.`);
    const timeout = AbortSignal.timeout(START_TIMEOUT_MS);
    try {
      const own = { ...sharedWith(team, name, env), ...DEV_MODE, [teamVariable(team, name, "PORT")]: "0" };
      const { child, ready } = spawnMember(team, member, { ...own, MCP_PORT: "0", LOG_LEVEL: "error" }, { overrides });
      children.set(name, child);
      env[variable] = await unlessAborted(ready, timeout);
      if (env[variable]) return starts.set(name, { status: "ok", message: "its code loads, and it gets ready" });
      return isDown("fail", child.output.trim().split("\n").map(readable).join("\n") || `It ended (${child.ending}).`);
    } catch (error) {
      return isDown(
        "fail",
        timeout.aborted ? `It was not ready after ${START_TIMEOUT_MS / 1000} s.` : messageOf(error),
      );
    }
  });
  const stop = () => inStopOrder(team, async ({ name }) => children.get(name)?.stop(STOP_TIMEOUT_MS));
  return { env, starts, down, stop };
}
