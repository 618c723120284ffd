import { BradkError, invalidConfig } from "../errors.js";
import { healthOf } from "../net/health-board.js";
import type { Redactor } from "../secrets/redactor.js";
import type { Settings } from "../settings/settings.js";
import type { ConnectOptions, Connector } from "./connectors.js";
import { type AgentDependency, Dependency, type McpDependency } from "./dependency.js";
import { checkToolLists } from "./mcp-tools.js";

type Context = Omit<ConnectOptions, "signal"> & { connectors: readonly Connector[]; redactor: () => Redactor };

/** The MCP servers, or the remote agents, by official or assigned name. */
export class DependencySet<D extends McpDependency | AgentDependency> {
  constructor(
    private readonly key: "mcp-servers" | "remote-agents",
    readonly all: readonly D[],
  ) {}

  /**
   * Undefined while the name may still turn out to be the official one of a dependency that is not connected. Assigned
   * names come first: they are unique, and stored tasks go by them.
   */
  known(name: string): D | undefined {
    const assigned = this.all.find((member) => member.settings.name === name);
    if (assigned) return assigned;
    const namesakes = this.all.filter((member) => member.name === name);
    if (namesakes.length > 1) {
      const choices = namesakes.map((member) => `"${member.settings.name}"`).join(", ");
      throw invalidConfig(
        `Several entries under ${this.key} are named "${name}" officially. Use a name from the config: ${choices}.`,
      );
    }
    const [found] = namesakes;
    if (found || this.all.some((member) => !member.connection)) return found;
    const names = this.all.map((member) => `"${member.name}"`).join(", ") || "none";
    throw invalidConfig(`Nothing under ${this.key} in the config is named "${name}". It has: ${names}.`);
  }

  /** The name that means this member and no other: its official one, if that will do. */
  uniqueName(member: D): string {
    const shared = this.all.some(
      (other) => other !== member && [other.name, other.settings.name].includes(member.name),
    );
    return shared ? member.settings.name : member.name;
  }

  /** As `known`, after trying to learn the official names that are missing. It rejects if a required one may be meant. */
  async #find(name: string): Promise<D | undefined> {
    const attempts = this.known(name) ? [] : await Promise.allSettled(this.all.map((member) => member.connectIfUp()));
    const found = this.known(name);
    const failure = attempts.find((attempt) => attempt.status === "rejected");
    if (!found && failure) throw failure.reason;
    return found;
  }

  async get(name: string): Promise<D> {
    const found = await this.#find(name);
    if (found) return found;
    throw new BradkError("dependency_unreachable", `Nothing under ${this.key} that can be reached is named "${name}".`);
  }

  /** Those with these names, or all. */
  async select(names: string | readonly string[] | undefined): Promise<D[]> {
    if (names === undefined) return [...this.all];
    const found = await Promise.all([names].flat().map((name) => this.#find(name)));
    return [...new Set(found.filter((member) => member !== undefined))];
  }
}

/** The config's MCP servers and remote agents, each tied to its connector. */
export function dependenciesOf(settings: Settings, { connectors, logger, directory, redactor }: Context) {
  function connectorFor<Method extends keyof Connector>(method: Method, name: string) {
    const open = connectors.find((candidate) => candidate[method])?.[method];
    if (open) return open;
    const needed =
      method === "a2aAgent" ? "a2aConnector from @bradk/a2a-client" : "mcpConnector from @bradk/mcp-bridge";
    throw new BradkError("missing_package", `Nothing can reach "${name}". Give AgentConfig the connector ${needed}.`);
  }

  const servers = settings.mcpServers.map((server) => {
    const open = async (signal: AbortSignal) => {
      const connection = await connectorFor("mcpServer", server.name)(server, { signal, logger, directory });
      await checkToolLists(server, connection, logger).catch(async (error) => {
        await connection.close();
        throw error;
      });
      return connection;
    };
    return new Dependency("MCP server", server, open, logger, redactor);
  });
  const agents = settings.remoteAgents.map((agent) => {
    const open = async (signal: AbortSignal) =>
      connectorFor(`${agent.protocol}Agent`, agent.name)(agent, { signal, logger, directory });
    return new Dependency("remote agent", agent, open, logger, redactor);
  });
  for (const { health } of [...servers, ...agents]) healthOf(settings).add(health);
  return { servers: new DependencySet("mcp-servers", servers), agents: new DependencySet("remote-agents", agents) };
}
