// The optional packages that a config calls for. Each is loaded only if it is needed.
import { resolve } from "node:path";
import type { AgentConfig, Connector } from "@bradk/core";
import { importOptional } from "@bradk/core/internal";
import { MemoryStore, type Store } from "@bradk/core/spi";

const mcp = async () => (await importOptional("@bradk/mcp-bridge", () => import("@bradk/mcp-bridge"))).mcpConnector;

/** Reaches A2A agents, and MCP servers and agents when @bradk/mcp-bridge is installed. */
export const lazyConnector: Connector = {
  a2aAgent: async (...args) => (await import("@bradk/a2a-client")).a2aConnector.a2aAgent(...args),
  mcpAgent: async (...args) => (await mcp()).mcpAgent(...args),
  mcpServer: async (...args) => (await mcp()).mcpServer(...args),
};

/** The store that `persistence` names, not yet open. */
export async function storeFor({ settings, directory }: AgentConfig): Promise<Store> {
  const { type, url = "", schema, maxTasks, maxConversations } = settings.persistence;
  if (type === "sqlite") {
    const { SqliteStore } = await importOptional("@bradk/store-sqlite", () => import("@bradk/store-sqlite"));
    const path = url.replace(/^(?:file:(?:\/\/)?|sqlite:(?:\/\/\/?)?)/, "");
    // The store refuses what is no file. Once resolved, that would pass for a name in the agent's folder.
    const isFile = path !== "" && path !== ":memory:" && !path.includes("://");
    return new SqliteStore({ path: isFile ? resolve(directory, path) : path });
  }
  if (type === "postgres") {
    const { PostgresStore } = await importOptional("@bradk/store-postgres", () => import("@bradk/store-postgres"));
    return new PostgresStore({ url, schema });
  }
  return new MemoryStore({ maxTasks, maxConversations });
}
