// What an agent says once it is listening.
import { nearPath } from "@bradk/core/runtime";
import { storePlace } from "./backends.js";
import type { ServedAgent } from "./served-agent.js";

/** Logs where the agent is served and keeps its tasks: as a short table on a terminal, and as fields elsewhere. */
export function announce(agent: ServedAgent, mcpUrl?: string): void {
  const { config, address, guards, options, storeContext } = agent;
  const { logger, env, settings } = config;
  const { name } = agent.card.source;
  const url = address.url();
  const store = options.store ? undefined : storePlace(config, storeContext);
  const file = store?.dataFile;

  if (process.stdout.isTTY && !options.logger) {
    const rows = {
      A2A: url,
      MCP: mcpUrl,
      Model: env.MODEL?.trim() || settings.model?.name,
      Store: file ? `sqlite, in ${nearPath(file)}` : store?.type,
    };
    const lines = Object.entries(rows).flatMap(([label, value]) => (value ? `  ${label.padEnd(6)} ${value}` : []));
    logger.info({}, [`${name} is running.`, ...lines].join("\n"));
  } else {
    if (file) logger.info({ file }, `Tasks are kept in ${nearPath(file)}`);
    logger.info({ url, mcpUrl }, `${name} is serving A2A at ${url}${mcpUrl ? ` and MCP at ${mcpUrl}` : ""}`);
  }
  if (address.isLocal() || guards.authenticates || !settings.openOnPurpose) return;
  logger.warn({}, "The agent listens beyond loopback with no auth: anyone who can reach it can use it.");
}
