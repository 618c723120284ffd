import { inStartOrder, inStopOrder, newTokens, type Team, tokensOf } from "@bradk/a2a-server/team";
import { BradkError, type Environment } from "@bradk/core";
import { unlessAborted } from "@bradk/core/spi";
import { freePorts } from "../process/ports.js";
import type { Subprocess } from "../process/subprocess.js";
import { type OnLine, spawnMember } from "./member-process.js";
import { DEV_MODE, environmentOf, teamEnvironment } from "./team-environment.js";

const STOP_TIMEOUT_MS = 5000;

interface StartOptions {
  /** Gives up the start. */
  signal?: AbortSignal;
  onLine?: OnLine;
}

/** A team whose members are running as processes. */
export interface StartedTeam {
  /** The entry agent's address. */
  url: string;
  urls: Record<string, string>;
  /** By the name of the caller or supervisor. */
  tokens: Record<string, string>;
  /** Resolves, with which one and how, when a member ends. */
  ended: Promise<string>;
  /** Stops callers first. Each member is killed if it has not ended after `graceMs`. */
  stop(graceMs?: number): Promise<void>;
}

/** Starts each member on its port in `ports`. If one does not start, it stops the rest and rejects. */
export async function startMembers(
  team: Team,
  env: Environment,
  ports: Map<string, number>,
  { signal = new AbortController().signal, onLine }: StartOptions,
): Promise<StartedTeam> {
  const children = new Map<string, Subprocess>();
  const urls: Record<string, string> = {};
  const stop = (graceMs = STOP_TIMEOUT_MS) => inStopOrder(team, async ({ name }) => children.get(name)?.stop(graceMs));
  const failed = new AbortController();
  const givenUp = AbortSignal.any([signal, failed.signal]);
  await inStartOrder(team, async (member) => {
    const { name } = member;
    givenUp.throwIfAborted();
    const { child, ready } = spawnMember(team, member, environmentOf(team, name, env, ports), onLine);
    children.set(name, child);
    const url = await unlessAborted(ready, givenUp);
    if (url) urls[name] = url;
    else {
      const printed = onLine ? "" : ` It printed:\n${child.output.trim() || "nothing"}`;
      failed.abort(new BradkError("dependency_unreachable", `${name} did not start (${child.ending}).${printed}`));
      failed.signal.throwIfAborted();
    }
  }).catch(async (error) => {
    await stop();
    throw failed.signal.reason ?? error;
  });
  const endings = [...children].map(([name, child]) => child.closed.then(() => `${name} has ended (${child.ending})`));
  return { url: urls[team.entry] ?? "", urls, tokens: tokensOf(team, env), ended: Promise.race(endings), stop };
}

/**
 * Starts a team in dev mode, apart from any run of it that is going on: on free loopback ports, and with its data in
 * `dataDirectory`. `env` beats the real environment and .env. A token that is not set is made for this run.
 */
export async function startTeam(
  team: Team,
  { dataDirectory, env, ...options }: StartOptions & { dataDirectory: string; env?: Environment },
): Promise<StartedTeam> {
  const given = { ...(await teamEnvironment(team)), ...env };
  const all = { ...given, ...newTokens(team, given), ...DEV_MODE, MCP_PORT: "0", BRADK_DATA_DIR: dataDirectory };
  const any = { chosen: undefined, usual: 0, setting: "PORT" };
  return startMembers(team, all, await freePorts(new Map(team.members.map(({ name }) => [name, any]))), options);
}
