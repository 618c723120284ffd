// The team in this process, for tests and trials that need to see the network's changes.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { listenTeam, type MemberModule, readTeam } from "@bradk/a2a-server/team";
import type { Environment } from "@bradk/core";
import { MonitoringGraph } from "./monitoring/graph.js";
import type { Change } from "./network/cells.js";
import type { AuditEntry } from "./network/change-log.js";
import { serveNetwork } from "./network/server.js";
import { SupervisorGraph } from "./supervisor/graph.js";
import { TuningGraph } from "./tuning/graph.js";

/** The team, running in this process. */
export interface Team extends AsyncDisposable {
  urls: Record<"supervisor" | "monitoring" | "tuning" | "network", string>;
  /** Every change that the network has applied, oldest first. */
  changes(): Promise<Change[]>;
  /** The same, with who asked and who approved. */
  audit(): Promise<AuditEntry[]>;
  close(): Promise<void>;
}

/** The build holds src/ alone, so it cannot import the files under agents/. */
const CODE: Record<string, () => MemberModule["default"]> = {
  supervisor: () => new SupervisorGraph(),
  monitoring: () => new MonitoringGraph(),
  tuning: () => new TuningGraph(),
  network: () => serveNetwork,
};

/** With no callers there is no lead, so the approval names no role and nothing is proposed unasked. */
function solo(name: string, { NETWORK_URL: url }: Environment) {
  const network = { name: "network", url, requireApproval: ["apply_change"], approval: { editable: true } };
  return name === "tuning" ? { auth: {}, mcpServers: [network] } : { schedules: [] };
}

/**
 * Starts all four members on free ports, with their data in `DATA_DIR` or a temporary folder. `settings` is their whole
 * environment, such as `{ CELLS: "100" }`. Unless it has a token, the supervisor has no auth and whoever asks also approves.
 */
export async function startTeam(settings: Environment = {}): Promise<Team> {
  const team = await readTeam(fileURLToPath(new URL("..", import.meta.url)));
  if (!team) throw new Error("The network team has no team.yaml.");
  const scratch = await mkdtemp(join(tmpdir(), "network-team-"));
  const clean = () => rm(scratch, { recursive: true, force: true });
  const isSolo = !(settings.ENGINEER_TOKEN || settings.LEAD_TOKEN || settings.OPS_TOKEN);
  const running = await listenTeam(isSolo ? { ...team, callers: {} } : team, {
    env: { LOG_LEVEL: "warn", CHECK_AFTER: "0", BRADK_DATA_DIR: settings.DATA_DIR || scratch, ...settings },
    overrides: isSolo ? solo : undefined,
    load: async ({ name }) => ({ default: CODE[name]?.() }),
  }).catch(async (error) => {
    await clean();
    throw error;
  });
  const urls = running.urls as Team["urls"]; // the members of team.yaml
  const close = () => running.close().finally(clean);
  const reader = (path: string) => async () => JSON.parse(await (await fetch(new URL(path, urls.network))).text());
  return { urls, changes: reader("/changes"), audit: reader("/audit"), close, [Symbol.asyncDispose]: close };
}
