// What the cases run against: an agent or a team that is started for them, or one that is running.
import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { readTeam, type Team, teamVariable } from "@bradk/a2a-server/team";
import type { Credential } from "./callers.js";
import type { Suite } from "./cases.js";
import { environmentIn } from "./models.js";
import { type Roster, rosterOf } from "./roster.js";
import { startAgent, startWholeTeam } from "./start-agent.js";

/** The folder of a file of cases. */
export interface Project {
  directory: string;
  /** Undefined also where the cases have a `start` of their own. */
  team: Team | undefined;
  suite: Suite;
}

/** An agent that takes requests. */
export interface Target {
  url: string;
  credentials: Map<string, Credential>;
  /** The caller of a case that names none. Without one, the command's own headers are sent. */
  usual?: string;
  roster?: Roster;
  stop(): Promise<void>;
}

/** Reads the folder's team.yaml, if it has one. */
export async function projectOf(directory: string, suite: Suite): Promise<Project> {
  return { directory, suite, team: suite.start ? undefined : await readTeam(directory) };
}

/** The agent at `url`, or else the project's own, started with `variables`. */
export async function targetOf(
  project: Project,
  url: string | undefined,
  variables: Record<string, string>,
  interrupt: AbortSignal,
): Promise<Target> {
  const { directory, team, suite } = project;
  const holders = Object.entries(suite.callers).map(([name, caller]) => [name, caller["token-env"]] as const);
  const inTeam = team
    ? Object.keys(team.callers).map((name) => [name, teamVariable(team, name, "TOKEN")] as const)
    : [];
  const tokenVariables = [...new Map([...inTeam, ...holders])];
  const env = team || tokenVariables.length > 0 ? await environmentIn(directory) : {};
  const unset = url === undefined ? tokenVariables.filter(([, variable]) => !env[variable]?.trim()) : [];
  const made = Object.fromEntries(unset.map(([, variable]) => [variable, randomBytes(24).toString("hex")]));
  const credentials = new Map(
    tokenVariables.map(([name, variable]) => [name, { variable, token: made[variable] ?? env[variable]?.trim() }]),
  );
  const roster = team && (await rosterOf(team, { ...env, ...variables, ...made }));
  if (url !== undefined) return { url, credentials, roster, stop: async () => {} };

  const scratch = mkdtempSync(join(tmpdir(), "bradk-eval-"));
  const removeScratch = () => rmSync(scratch, { recursive: true, force: true });
  // With BRADK_SCRATCH an agent keeps its tasks there, whatever store it is given, and runs no schedule.
  const given = { ...variables, ...made, BRADK_SCRATCH: scratch, BRADK_DATA_DIR: scratch };
  try {
    const started = await (team
      ? startWholeTeam(team, given, interrupt)
      : startAgent(directory, suite.start, given, interrupt));
    const stop = () => started.stop().finally(removeScratch);
    return { url: started.url, credentials, usual: inTeam[0]?.[0], roster, stop };
  } catch (error) {
    removeScratch();
    throw error;
  }
}
