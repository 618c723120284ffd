// The variables that a team's processes are started with.
import { join } from "node:path";
import { loadEnvironment } from "@bradk/a2a-server";
import { localUrl, readTeam, sharedWith, type Team, teamVariable } from "@bradk/a2a-server/team";
import type { Environment } from "@bradk/core";
import { nearPath } from "@bradk/core/runtime";
import { invalidInput } from "../invalid-input.js";

/** The team's .env. */
export const envFileOf = (team: Team): string => nearPath(join(team.directory, ".env"));

/** This process's environment over the team's .env. Neither is changed. */
export function teamEnvironment(team: Team): Promise<Environment> {
  return loadEnvironment(envFileOf(team), process.env);
}

/** The environment of one member, when each listens on this machine at its port in `ports`. */
export function environmentOf(team: Team, name: string, env: Environment, ports: Map<string, number>): Environment {
  const places = team.members.flatMap((member) => {
    const port = ports.get(member.name) ?? member.port;
    return [
      [teamVariable(team, member.name, "PORT"), `${port}`],
      [teamVariable(team, member.name, "URL"), localUrl(member, port)],
    ];
  });
  return { ...sharedWith(team, name, env), ...Object.fromEntries(places) };
}

/** Keeps an agent on loopback, and lets callers there see its graph and the content of its timelines. */
export const DEV_MODE = { BRADK_DEV: "1", HOST: "localhost", URL: "http://localhost" };

/** The team in `directory`. It throws if there is none. */
export async function teamIn(directory: string): Promise<Team> {
  const team = await readTeam(directory);
  if (team) return team;
  throw invalidInput(`There is no team.yaml in ${directory}. One agent starts with npm start, or bradk serve.`);
}
