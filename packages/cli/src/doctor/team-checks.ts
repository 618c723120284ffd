import { loadEnvironment } from "@bradk/a2a-server";
import { memberEnvironment, memberNamed, newTokens, sharedWith, type Team, teamVariable } from "@bradk/a2a-server/team";
import type { Environment } from "@bradk/core";
import { readTeam } from "@bradk/core/runtime";
import { messageOf } from "@bradk/core/spi";
import { memberCommand } from "../team/member-process.js";
import { teamAround } from "../team/team-around.js";
import { envFileOf } from "../team/team-environment.js";
import type { Finding } from "./finding.js";
import type { AgentProcess } from "./project-report.js";
import { startTrial } from "./trial-team.js";

/** What the checks of one agent need to know of its team. */
export interface InTeam {
  team: Team;
  name: string;
  /** With the address of each member that it needs. */
  env: Environment;
  /** Whether `url` is that of a member which did not start, and so has a finding of its own. */
  isDown(url: string | undefined): boolean;
  process(): AgentProcess;
}

type CheckAgent = (directory: string, inTeam?: InTeam) => AsyncIterable<Finding>;

/**
 * Runs `check` on the agent in `directory`, or on each agent of the team there. With `starts`, whether each member starts
 * is a finding too.
 */
export async function* checkEach(directory: string, starts: boolean, check: CheckAgent): AsyncGenerator<Finding> {
  let found: { team: Team; name?: string } | undefined;
  try {
    const team = await readTeam(directory);
    found = team ? { team } : await teamAround(directory);
    if (found) await loadEnvironment(envFileOf(found.team));
  } catch (error) {
    return yield { check: "team", status: "fail", message: messageOf(error) };
  }
  yield* found ? checkTeam(found.team, found.name, starts, check) : check(directory);
}

async function* checkTeam(team: Team, only: string | undefined, starts: boolean, check: CheckAgent) {
  const members = team.members.filter(({ name }) => name === (only ?? name));
  const tokens = newTokens(team, process.env);
  const unset = Object.keys(tokens).join(", ");
  yield (
    unset
      ? { check: "team", status: "warn", message: `Not set: ${unset}. A start writes each to ${envFileOf(team)}.` }
      : { check: "team", status: "ok", message: team.members.map(({ name }) => name).join(", ") }
  ) satisfies Finding;

  // A graph may ask for its tools or its workers' cards while it is built, so those that it needs run in any case.
  const wanted = new Set(members.flatMap(({ name, needs }) => (starts ? [name] : needs)));
  for (const name of wanted) for (const needed of memberNamed(team, name).needs) wanted.add(needed);
  const trial = await startTrial(team, { ...process.env, ...tokens }, wanted);
  try {
    for (const member of team.members.filter(
      ({ name }) => members.some((one) => one.name === name) || !trial.isUp(name),
    )) {
      const { name, kind, directory } = member;
      const named = (finding: Finding): Finding => ({ ...finding, check: `${name}: ${finding.check}`, member: name });
      const env = sharedWith(team, name, trial.env);
      const addressOf = (other: string) => memberEnvironment(team, name, env)[teamVariable(team, other, "URL")];
      const inTeam: InTeam = {
        team,
        name,
        env,
        isDown: (url) => member.needs.some((other) => !trial.isUp(other) && url === addressOf(other)),
        process: () => ({ command: memberCommand(team, member), cwd: team.directory, env }),
      };
      let hasFault = false;
      for await (const finding of kind === "agent" && members.includes(member) ? check(directory, inTeam) : []) {
        hasFault ||= finding.status === "fail";
        yield named(finding);
      }
      const outcome = starts && trial.outcomes.get(name);
      if (!outcome) continue;
      const isRepeat = hasFault && outcome.status === "fail";
      yield named({ check: "start", ...(isRepeat ? { status: "skipped", message: "Fix the above first." } : outcome) });
    }
  } finally {
    await trial.stop();
  }
}
