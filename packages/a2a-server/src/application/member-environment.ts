import { resolve } from "node:path";
import type { Environment } from "@bradk/core";
import { invalidConfig, type Team, type TeamMember, teamVariable } from "@bradk/core/runtime";

/** The port that a variable gives a member, with that variable's name. `PORT` is for the member that is `running`. */
export function chosenPort(team: Team, name: string, env: Environment, running = team.entry) {
  const variables = [teamVariable(team, name, "PORT"), ...(name === running ? ["PORT"] : [])];
  // Kubernetes sets NAME_PORT=tcp://… for each service that a pod can see.
  const variable = variables.find((variable) => env[variable]?.trim() && !env[variable].startsWith("tcp://"));
  if (!variable) return undefined;
  const text = env[variable]?.trim() ?? "";
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return { port: Number(text), variable };
  throw invalidConfig(`${variable} is "${text}", which is not a port. Give a number from 1 to 65535.`);
}

/** A member's address when it listens on this machine. */
export function localUrl({ kind }: TeamMember, port: number): string {
  return kind === "server" ? `http://127.0.0.1:${port}/mcp` : `http://localhost:${port}`;
}

/** `env`, with what a member needs and it leaves out: the member's port, everyone's address, and the data folder. */
export function memberEnvironment(team: Team, name: string, env: Environment): Environment {
  const portOf = (member: TeamMember) =>
    (member.name === name ? chosenPort(team, name, env, name) : chosenPort(team, member.name, env, ""))?.port ??
    member.port;
  const addresses = team.members.map((member) => {
    const variable = teamVariable(team, member.name, "URL");
    return [variable, env[variable]?.trim() || localUrl(member, portOf(member))];
  });
  return {
    ...env,
    ...Object.fromEntries(addresses),
    PORT: `${portOf(memberNamed(team, name))}`,
    BRADK_DATA_DIR: resolve(team.directory, env.BRADK_DATA_DIR?.trim() || "data"),
  };
}

/** The member of this name. It throws if there is none. */
export function memberNamed({ members }: Team, name: string): TeamMember {
  const member = members.find((member) => member.name === name);
  if (member) return member;
  throw invalidConfig(`team.yaml has no "${name}". Its members are: ${members.map(({ name }) => name).join(", ")}.`);
}
