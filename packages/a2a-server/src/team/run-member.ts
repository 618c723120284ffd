import { join } from "node:path";
import { invalidConfig, nearPath, readTeam } from "@bradk/core/runtime";
import { createLogger } from "../application/logger.js";
import { memberEnvironment, memberNamed } from "../application/member-environment.js";
import { exitOnFailure, runAsProcess } from "../application/process.js";
import { loadEnvironment } from "../application/project.js";
import { type LoadMember, startMember } from "./member-module.js";

/** Options of `runMember`. */
export interface RunMemberOptions {
  /** The folder of team.yaml. The default is the working directory. */
  directory?: string;
  /** In place of an `import()` of the member's file, as in a bundle. */
  load?: LoadMember;
}

/**
 * Serves one member of a team as this process's job, as `AgentApplication.run` serves an agent. It reads the team's .env.
 *
 * @example await runMember(process.argv[2]);
 */
export function runMember(name: string | undefined, options: RunMemberOptions = {}): Promise<{ url: string }> {
  return start(name, options).catch(exitOnFailure);
}

async function start(name: string | undefined, { directory = ".", load }: RunMemberOptions) {
  const team = await readTeam(directory);
  if (!team) throw invalidConfig(`There is no ${join(directory, "team.yaml")}. Run this in the team's folder.`);
  if (!name) throw invalidConfig(`Name the member to run: ${team.members.map(({ name }) => name).join(", ")}.`);
  const member = memberNamed(team, name);
  const env = memberEnvironment(team, name, await loadEnvironment(nearPath(join(team.directory, ".env"))));
  const starting = () => startMember(member, { team, env, load, how: "run" });
  if (member.kind === "agent") return starting();
  const logger = await createLogger(env);
  const { url } = await runAsProcess(starting(), logger);
  logger.info({ url }, `${name} is serving MCP at ${url}`);
  return { url };
}
