import { BradkError } from "../errors.js";
import type { Redactor } from "../secrets/redactor.js";
import type { Settings } from "../settings/settings.js";
import type { ConnectOptions, Connector } from "./connectors.js";
import { Dependency } from "./dependency.js";
import { DependencySet } from "./dependency-set.js";
import type { McpDependency } from "./mcp-tool.js";
import { checkToolLists } from "./mcp-tools.js";
import type { AgentDependency } from "./remote-agent.js";

type Context = Omit<ConnectOptions, "signal"> & { connectors: readonly Connector[]; redactor: () => Redactor };

function connectorFor<Method extends keyof Connector>(method: Method, name: string, { connectors }: Context) {
  const open = connectors.find((candidate) => candidate[method])?.[method];
  if (open) return open;
  const needed = method === "a2aAgent" ? "a2aConnector from @bradk/a2a-client" : "mcpConnector from @bradk/mcp-bridge";
  throw new BradkError("missing_package", `Nothing can reach "${name}". Give AgentConfig the connector ${needed}.`);
}

/** The config's MCP servers, each tied to its connector. */
export function serversOf({ mcpServers }: Settings, context: Context): DependencySet<McpDependency> {
  const { logger, directory } = context;
  const servers = mcpServers.map((server) => {
    const open = async (signal: AbortSignal) => {
      const connection = await connectorFor("mcpServer", server.name, context)(server, { signal, logger, directory });
      await checkToolLists(server, connection, logger).catch(async (error) => {
        await connection.close();
        throw error;
      });
      return connection;
    };
    return new Dependency("MCP server", server, open, logger, context.redactor);
  });
  return new DependencySet("mcp-servers", servers);
}

/** The config's remote agents, each tied to its connector. */
export function agentsOf({ remoteAgents }: Settings, context: Context): DependencySet<AgentDependency> {
  const { logger, directory } = context;
  const agents = remoteAgents.map((agent) => {
    const open = async (signal: AbortSignal) =>
      connectorFor(`${agent.protocol}Agent`, agent.name, context)(agent, { signal, logger, directory });
    return new Dependency("remote agent", agent, open, logger, context.redactor);
  });
  return new DependencySet("remote-agents", agents);
}
