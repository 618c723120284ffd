// What every way of running a whole team has in common.
import type { Environment } from "@bradk/core";
import type { Team, TeamMember } from "@bradk/core/runtime";

/** They say where the team is reached from outside, and by whom, so only the entry agent gets them. */
const ENTRY_ONLY = ["PORT", "MCP_PORT", "URL", "BRADK_AUTH_TOKEN"];

/** What a member gets of the whole team's environment. All but the entry agent stay on loopback. */
export function sharedWith(team: Team, name: string, env: Environment): Environment {
  if (name === team.entry) return env;
  // Empty, a variable would be read again from .env. A space counts as unset all the same.
  const unset = ENTRY_ONLY.filter((variable) => env[variable] && env[variable] !== "0").map((name) => [name, " "]);
  return { ...env, ...Object.fromEntries(unset), HOST: "localhost" };
}

/** Calls `visit` for each member, as soon as it has succeeded for all that come `before` that one. */
async function inOrder(
  { members }: Team,
  before: (member: TeamMember, other: TeamMember) => boolean,
  visit: (member: TeamMember) => Promise<unknown>,
): Promise<void> {
  const visits = new Map<TeamMember, Promise<unknown>>();
  const once = (member: TeamMember): Promise<unknown> => {
    const earlier = members.filter((other) => before(member, other));
    const visiting = visits.get(member) ?? Promise.all(earlier.map(once)).then(() => visit(member));
    visits.set(member, visiting);
    return visiting;
  };
  for (const result of await Promise.allSettled(members.map(once)))
    if (result.status === "rejected") throw result.reason;
}

/** Starts each member once those that it needs are up. A failure is thrown when no start is under way any more. */
export function inStartOrder(team: Team, start: (member: TeamMember) => Promise<unknown>): Promise<void> {
  return inOrder(team, (member, other) => member.needs.includes(other.name), start);
}

/** Stops callers before those that they call, so that their running tasks can still finish. */
export function inStopOrder(team: Team, stop: (member: TeamMember) => Promise<unknown>): Promise<void> {
  return inOrder(team, (member, other) => other.needs.includes(member.name), stop);
}
