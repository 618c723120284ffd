// A worker's schemas can change after its card was read: when it has finished starting, and at a deploy.
import { setTimeout as delay } from "node:timers/promises";
import { backoffMs } from "../net/backoff.js";
import { publishedSchemas } from "../team/schemas-wire.js";
import type { AgentConnection, Connection } from "./connectors.js";

const TIMEOUT_MS = 3000;

/** Makes one try at reading the card again. If it fails, the last one stands. */
export async function refreshCard(connection: Partial<AgentConnection> | undefined): Promise<void> {
  await connection?.refreshCard?.(AbortSignal.timeout(TIMEOUT_MS)).catch(() => {});
}

/** Resolves when the card no longer says that its agent is starting, or at `closed`. */
export async function settleCard(connection: Connection & Partial<AgentConnection>, closed: AbortSignal) {
  for (let tries = 1; connection.refreshCard && publishedSchemas(connection.card).pending; tries++) {
    const waitMs = backoffMs(tries, { firstMs: 50, maxMs: 2000 });
    await delay(waitMs, undefined, { signal: closed, ref: false }).catch(() => {});
    if (closed.aborted) return;
    await refreshCard(connection);
  }
}
