import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Environment } from "@bradk/core";
import { application, assemble, type Member } from "./members.js";
import type { Change } from "./network/cells.js";
import type { AuditEntry } from "./network/change-log.js";
import { serveNetwork } from "./network/server.js";

/** The team, running in this process. */
export interface Team extends AsyncDisposable {
  urls: Record<Member, string>;
  /** Every change that the network has applied, oldest first. */
  changes(): Promise<Change[]>;
  /** The same, with who asked and who approved. */
  audit(): Promise<AuditEntry[]>;
  close(): Promise<void>;
}

/**
 * Starts all four members in this process, on free ports and with their data in a temporary folder, for tests.
 * `settings` is their whole environment, such as `{ CELLS: "100" }`; `process.env` is not read. They run solo, unless
 * it has the tokens of `newTokens()`.
 */
export async function startTeam(settings: Environment = {}): Promise<Team> {
  const scratch = await mkdtemp(join(tmpdir(), "network-team-"));
  const ports = { PORT: "0", MONITORING_PORT: "0", TUNING_PORT: "0", NETWORK_PORT: "0" };
  const members: Promise<{ url: string; close(): Promise<void> }>[] = [];
  const close = async () => {
    for (const member of members.splice(0).reverse()) await (await member.catch(() => undefined))?.close();
    await rm(scratch, { recursive: true, force: true });
  };
  const urls = await assemble({ ...ports, DATA_DIR: scratch, LOG_LEVEL: "warn", ...settings }, async (name, env) => {
    const member = name === "network" ? serveNetwork(env) : application(name, env).then((agent) => agent.listen());
    members.push(member);
    return (await member).url;
  }).catch(async (error) => {
    await close();
    throw error;
  });
  const reader = (path: string) => async () => JSON.parse(await (await fetch(new URL(path, urls.network))).text());
  return { urls, changes: reader("/changes"), audit: reader("/audit"), close, [Symbol.asyncDispose]: close };
}
