// The connectors and the store that a config calls for. Each is loaded only if it is needed.
import { resolve } from "node:path";
import { type AgentConfig, BradkError, type Connector } from "@bradk/core";
import { importOptional, type Team } from "@bradk/core/runtime";
import { MemoryStore, type Store } from "@bradk/core/spi";
import { cannotKeepTasks, dataFileOf, prepareDataFile, scratchOf } from "./data-file.js";

const mcp = async () => (await importOptional("@bradk/mcp-bridge", () => import("@bradk/mcp-bridge"))).mcpConnector;

/** Reaches A2A agents, and MCP servers and agents when @bradk/mcp-bridge is installed. */
export const lazyConnector: Connector = {
  a2aAgent: async (...args) => (await import("@bradk/a2a-client")).a2aConnector.a2aAgent(...args),
  mcpAgent: async (...args) => (await mcp()).mcpAgent(...args),
  mcpServer: async (...args) => (await mcp()).mcpServer(...args),
};

/** What decides an agent's store, besides its config. */
export interface StoreContext {
  /** The name on its card. */
  agent: string;
  /** The project's folder. */
  directory?: string;
  /** Its agents keep their files in one folder. */
  team?: Team;
  /** The store for when `persistence` names none. */
  byDefault: "memory" | "sqlite";
}

/** The kind of store that the agent uses. `dataFile` is set when that is a SQLite file which the config does not name. */
export function storePlace(config: AgentConfig, { agent, directory, byDefault }: StoreContext) {
  const { persistence } = config.settings;
  const isScratch = scratchOf(config) && (persistence.type ?? byDefault) !== "memory";
  const { type = byDefault, url } = isScratch ? { type: "sqlite" as const, url: undefined } : persistence;
  return { type, dataFile: type === "sqlite" && !url ? dataFileOf(config, agent, directory) : undefined };
}

/** The agent's store, not yet open. */
export async function storeFor(config: AgentConfig, context: StoreContext): Promise<Store> {
  const { url = "", schema, maxTasks, maxConversations, maxBytes } = config.settings.persistence;
  const { type, dataFile } = storePlace(config, context);
  if (type === "sqlite") {
    // On demand, so that an agent with another store never loads the driver's binary.
    const { SqliteStore } = await importOptional("@bradk/store-sqlite", () => import("@bradk/store-sqlite"));
    const path = dataFile ?? url.replace(/^(?:file:(?:\/\/)?|sqlite:(?:\/\/\/?)?)/, "");
    // The store refuses what is no file. Once resolved, that would pass for a name in the agent's folder.
    const isFile = path !== "" && path !== ":memory:" && !path.includes("://");
    return new SqliteStore({ path: isFile ? resolve(config.directory, path) : path });
  }
  if (type === "postgres") {
    const { PostgresStore } = await importOptional("@bradk/store-postgres", () => import("@bradk/store-postgres"));
    return new PostgresStore({ url, schema });
  }
  return new MemoryStore({ maxTasks, maxConversations, maxBytes });
}

/** Opens the agent's store. For a file that the user never named, an error also says how to choose another. */
export async function openStore(config: AgentConfig, context: StoreContext): Promise<Store> {
  const { logger } = config;
  const { dataFile } = storePlace(config, context);
  if (dataFile) prepareDataFile(dataFile, logger, context.team?.members.filter(({ kind }) => kind === "agent").length);
  const store = await storeFor(config, context);
  try {
    await store.open({ logger, agent: context.agent });
  } catch (cause) {
    await store.close();
    if (dataFile && BradkError.is(cause, "store_unavailable")) throw cannotKeepTasks(dataFile, cause.cause ?? cause);
    if (!dataFile || !BradkError.is(cause, "store_locked")) throw cause;
    const fix = "Another BRADK_DATA_DIR, or another name on the card, gives it another file.";
    throw new BradkError(cause.code, `${cause.message} ${fix}`, { cause });
  }
  return store;
}
