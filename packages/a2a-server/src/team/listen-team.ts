import { BradkError, type Environment } from "@bradk/core";
import { type Team, teamVariable } from "@bradk/core/runtime";
import { memberEnvironment } from "../application/member-environment.js";
import { type LoadMember, startMember } from "./member-module.js";
import { inStartOrder, inStopOrder, sharedWith } from "./start-order.js";
import { newTokens, tokensOf } from "./tokens.js";

/** Options of `listenTeam`. */
export interface ListenTeamOptions {
  /** Every member's whole environment. Neither `process.env` nor .env is read. */
  env?: Environment;
  /** One member's further variables, such as a model of its own. */
  envOf?(name: string): Environment | undefined;
  /** Keys of config.yaml, in camelCase, that replace every agent's own. A function gives one agent's. */
  overrides?: object | ((name: string, env: Environment) => object);
  /** In place of an `import()` of each member's file. */
  load?: LoadMember;
}

/** A team that is being served. */
export interface RunningTeam {
  /** The entry agent's address. */
  url: string;
  urls: Record<string, string>;
  /** By the name of the caller or supervisor. */
  tokens: Record<string, string>;
  close(): Promise<void>;
}

/**
 * Serves all of a team's members in this process, each on a free port. A token that `env` lacks is made up.
 *
 * @example const { url, tokens, close } = await listenTeam(team, { overrides: { persistence: { type: "memory" } } });
 */
export async function listenTeam(team: Team, options: ListenTeamOptions = {}): Promise<RunningTeam> {
  const { load } = options;
  const shared: Record<string, string | undefined> = { ...options.env, ...newTokens(team, options.env) };
  const running = new Map<string, { url: string; close(): Promise<void> }>();
  const close = () => inStopOrder(team, async ({ name }) => running.get(name)?.close());
  try {
    await inStartOrder(team, async (member) => {
      const { name } = member;
      const own = { ...sharedWith(team, name, shared), PORT: "0", MCP_PORT: "0", ...options.envOf?.(name) };
      const env = memberEnvironment(team, name, own);
      const overrides = typeof options.overrides === "function" ? options.overrides(name, env) : options.overrides;
      const started = await startMember(member, { team, env, load, overrides, how: "listen" }).catch((cause) => {
        throw BradkError.is(cause) ? new BradkError(cause.code, `${name}: ${cause.message}`, { cause }) : cause;
      });
      running.set(name, started);
      shared[teamVariable(team, name, "URL")] = started.url;
    });
  } catch (error) {
    await close();
    throw error;
  }
  const urls = Object.fromEntries([...running].map(([name, { url }]) => [name, url]));
  return { url: urls[team.entry] ?? "", urls, tokens: tokensOf(team, shared), close };
}
