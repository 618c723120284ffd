// The code of a team's member: finding it, loading it, and starting it.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Environment, ServableGraph } from "@bradk/core";
import { invalidConfig, nearPath, type TeamAgent, type TeamMember } from "@bradk/core/runtime";
import { AgentApplication, type ListenOptions } from "../application/agent-application.js";
import type { AgentApplicationOptions } from "../application/options.js";
import { startServer, type TeamServer } from "./team-server.js";

/** What a member's file exports. */
export interface MemberModule {
  default?: ServableGraph | TeamServer;
  /** For an agent: what an `AgentApplication` and its `run` would be given. */
  options?: Pick<AgentApplicationOptions, "authenticate" | "onQuestion" | "store" | "connectors" | "logger"> &
    Pick<ListenOptions, "exposeMcp">;
}

/** Imports a member's file. */
export type LoadMember = (member: TeamMember) => Promise<MemberModule>;

/** The `agent.ts` or `server.ts` in a folder, which may also be JavaScript. */
export function memberFileIn(directory: string, kind: TeamMember["kind"]): string | undefined {
  return ["ts", "mts", "js", "mjs"].map((type) => join(directory, `${kind}.${type}`)).find(existsSync);
}

/** A member's `agent.ts` or `server.ts`, which may also be JavaScript. It throws if there is none. */
export function memberFile({ name, kind, directory }: TeamMember): string {
  const file = memberFileIn(directory, kind);
  if (file) return file;
  const wanted = nearPath(join(directory, `${kind}.ts`));
  throw invalidConfig(`team.yaml lists ${name}, but there is no ${wanted}. Write it, or take ${name} out.`);
}

const importFile: LoadMember = (member) => import(pathToFileURL(memberFile(member)).href);

/** Starts a member. An agent is served with `AgentApplication`'s method of the name `how`. */
export async function startMember(
  member: TeamMember,
  { load = importFile, env, how, ...agent }: StartOptions,
): ReturnType<TeamServer> {
  const { default: exported, options } = await load(member);
  if (!exported || (member.kind === "server" && typeof exported !== "function")) {
    const example = member.kind === "agent" ? "new Agent({ … })" : "async (env) => ({ url, close })";
    throw invalidConfig(`The ${member.kind}.ts of ${member.name} has to export it, as in: export default ${example}`);
  }
  // Which of the two a function is, only team.yaml says.
  if (member.kind === "server") return startServer(member.name, exported as TeamServer, env);
  const [graph, { directory, name }] = [exported as ServableGraph, member];
  const given = { ...options, graph, directory, member: { ...agent, name, isolated: how === "listen" } };
  // With the process to itself, the agent reads .env as it would anywhere.
  if (how === "run") return new AgentApplication(given).run(options);
  return new AgentApplication({ ...given, env }).listen(options);
}

interface StartOptions extends Omit<TeamAgent, "name"> {
  load?: LoadMember;
  env: Environment;
  how: "run" | "listen";
}
