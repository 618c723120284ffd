import { randomBytes } from "node:crypto";
import type { Environment } from "@bradk/core";
import { type Team, teamVariable } from "@bradk/core/runtime";

/** The callers, and the agents that call others. */
function holdersOf({ callers, members }: Team): string[] {
  return [...Object.keys(callers), ...members.filter(({ calls }) => calls.length > 0).map(({ name }) => name)];
}

/** A new random token for each of the team's token variables that `env` does not set. */
export function newTokens(team: Team, env: Environment = {}): Record<string, string> {
  const unset = holdersOf(team)
    .map((name) => teamVariable(team, name, "TOKEN"))
    .filter((variable) => !env[variable]?.trim());
  return Object.fromEntries(unset.map((variable) => [variable, randomBytes(24).toString("hex")]));
}

/** The tokens in `env`, by the name of the caller or agent that sends each. */
export function tokensOf(team: Team, env: Environment): Record<string, string> {
  return Object.fromEntries(
    holdersOf(team).map((name) => [name, env[teamVariable(team, name, "TOKEN")]?.trim() ?? ""]),
  );
}
