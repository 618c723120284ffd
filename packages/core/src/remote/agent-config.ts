import { resolve } from "node:path";
import type { StructuredToolInterface } from "@langchain/core/tools";
import { digest } from "../digest.js";
import { consoleLogger, type Logger } from "../logger.js";
import { type Part, toInput } from "../parts.js";
import { activeRun } from "../run/current-run.js";
import { findSecrets } from "../secrets/find-secrets.js";
import { Redactor, redactingLogger } from "../secrets/redactor.js";
import { resolveTlsPaths } from "../settings/connection-settings.js";
import { type ParsedSettings, parseSettings } from "../settings/parse-settings.js";
import { readSettings } from "../settings/read-settings.js";
import type { Environment, Settings } from "../settings/settings.js";
import { readTeamSettings, type TeamAgent } from "../settings/team-settings.js";
import type { AgentSchemas, ValueSchema } from "../state/typed-value.js";
import { type CallOptions, callAgent } from "./call-agent.js";
import type { AgentCard, Connector, McpServer } from "./connectors.js";
import { type DependencySet, dependenciesOf } from "./dependencies.js";
import type { AgentDependency, McpDependency } from "./dependency.js";
import { listMcpTools } from "./mcp-tools.js";
import type { RemoteAgent } from "./remote-agent.js";
import { AGENTS } from "./remote-tasks.js";
import { type McpToolInfo, policyOf, type UnmatchedEntry, unmatchedEntries } from "./tool-policy.js";
import { callTyped, expectationOf, type TypedCallOptions, type TypedRemoteAgent } from "./typed-agent.js";
import { EXPECTED, type ExpectedSchemas } from "./worker-schemas.js";

/** Options of `AgentConfig.from` and `AgentConfig.load`. */
export interface AgentConfigOptions {
  /** The default is `process.env`. */
  env?: Environment;
  /** What reaches the MCP servers and remote agents. `AgentApplication` brings its own. */
  connectors?: readonly Connector[];
  logger?: Logger;
  /** What relative paths start from. The default is the working directory. */
  directory?: string;
}

/** An MCP server or remote agent, as `AgentConfig` lists it. */
export interface DependencyInfo {
  /** The official name; until the dependency has been reached, the assigned one. */
  name: string;
  assignedName: string;
  required: boolean;
  reached: boolean;
}

/** config.yaml, and the MCP servers and remote agents that it names. */
export class AgentConfig {
  /** The checked keys, in camelCase and with their defaults. */
  readonly settings: Readonly<Settings>;
  readonly env: Environment;
  readonly logger: Logger;
  /** The folder that the config's relative paths start from: its file's own. */
  readonly directory: string;
  readonly #servers: DependencySet<McpDependency>;
  readonly #agents: DependencySet<AgentDependency>;
  readonly #expected = new Map<string, ExpectedSchemas>();

  private constructor({ settings, warnings }: ParsedSettings, options: AgentConfigOptions) {
    this.settings = settings;
    this.env = options.env ?? process.env;
    let own: Redactor | undefined;
    const redactor = () => {
      own ??= new Redactor(findSecrets(this.env, settings));
      // A run also knows its caller's credential.
      return activeRun()?.run.redactor().and(own) ?? own;
    };
    this.logger = redactingLogger(options.logger ?? consoleLogger, redactor);
    this.directory = resolve(options.directory ?? ".");
    const { model, mcpServers, remoteAgents } = settings;
    resolveTlsPaths([model, ...(model?.fallbacks ?? []), ...mcpServers, ...remoteAgents], this.directory);
    const context = { connectors: options.connectors ?? [], logger: this.logger, directory: this.directory, redactor };
    ({ servers: this.#servers, agents: this.#agents } = dependenciesOf(settings, context));
    Object.defineProperties(this, { [AGENTS]: { value: this.#agents }, [EXPECTED]: { value: this.#expected } });
    // They hold keys, so they stay out of logs.
    Object.defineProperties(this, { env: { enumerable: false }, settings: { enumerable: false, writable: false } });
    for (const warning of warnings) this.logger.warn({}, warning);
  }

  /** A config from the keys of config.yaml as an object. Its dependencies are reached on first use, or by `connect`. */
  static from(settings: object, options: AgentConfigOptions = {}): AgentConfig {
    return new AgentConfig(parseSettings(settings, options.env ?? process.env), options);
  }

  /**
   * Reads the file at `path`, or else at `CONFIG` or `CONFIG_PATH`, or else `config.yaml`, which alone may be absent.
   * Beside an image's `config.image.yaml`, that file gives addresses and loosens no guard. Then it connects, unless
   * `connect` is false. With `member`, the config is that of a team's agent.
   */
  static async load(
    options: AgentConfigOptions & { path?: string; connect?: boolean; member?: TeamAgent } = {},
  ): Promise<AgentConfig> {
    const { directory: folder = ".", env = process.env, path, member } = options;
    const { directory, ...parsed } = await (member
      ? readTeamSettings(folder, env, member)
      : readSettings(folder, env, path));
    const config = new AgentConfig(parsed, { ...options, directory });
    if (options.connect !== false) await config.connect();
    return config;
  }

  /** Reaches every dependency, all at once. Rejects if a required one is down after `limits.startup-timeout`. */
  async connect(): Promise<void> {
    const timeoutMs = this.settings.limits.startupTimeout * 1000;
    try {
      await Promise.all([...this.#servers.all, ...this.#agents.all].map((dependency) => dependency.start(timeoutMs)));
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  /** Closes every connection, and ends the MCP servers that were started by `command`. */
  async close(): Promise<void> {
    await Promise.allSettled([...this.#servers.all, ...this.#agents.all].map((dependency) => dependency.close()));
  }

  listMcpServers(): DependencyInfo[] {
    return this.#servers.all.map(infoOf);
  }

  listRemoteAgents(): DependencyInfo[] {
    return this.#agents.all.map(infoOf);
  }

  /** The tools that the named MCP servers, or all of them, offer now. An optional server that is down has none. */
  async listTools(servers?: string | readonly string[]): Promise<StructuredToolInterface[]> {
    return listMcpTools(await this.#servers.select(servers), this.logger);
  }

  /** Every tool that an MCP server has, with its hints and its guard, and the config's entries that match none. */
  async describeTools(server: string): Promise<{ tools: McpToolInfo[]; unmatched: UnmatchedEntry[] }> {
    const found = await this.#servers.get(server);
    const offers = await found.withoutSecrets((await found.connect()).listTools());
    return {
      tools: offers.map((offer) => policyOf(found.settings, offer)),
      unmatched: unmatchedEntries(found.settings, offers),
    };
  }

  /**
   * The cards of the named remote agents, or of all, by official name, or by assigned name where the official one does
   * not tell an agent from the others. An optional agent that is down is left out.
   */
  async listAgentCards(agents?: string | readonly string[]): Promise<Record<string, AgentCard>> {
    const selected = await this.#agents.select(agents);
    await Promise.all(selected.map((agent) => agent.connectIfUp()));
    return Object.fromEntries(
      selected.flatMap((agent) => (agent.connection ? [[this.#agents.uniqueName(agent), agent.connection.card]] : [])),
    );
  }

  /** An MCP server's prompts and resources, by official or assigned name. */
  async mcpServer(name: string): Promise<McpServer> {
    const server = await this.#servers.get(name);
    const connection = await server.connect();
    // Not the connection itself, whose tools are neither narrowed nor guarded.
    return {
      name: connection.name,
      instructions: connection.instructions,
      listPrompts: () => server.withoutSecrets(connection.listPrompts()),
      getPrompt: (prompt, args) => server.withoutSecrets(connection.getPrompt(prompt, args)),
      listResources: () => server.withoutSecrets(connection.listResources()),
      readResource: (uri) => server.withoutSecrets(connection.readResource(uri)),
    };
  }

  /** A remote agent, by official or assigned name. It need not be up yet. */
  remoteAgent(name: string): RemoteAgent;
  /**
   * A remote agent that is sent a value and returns one. `schemas` may be the worker's own `Agent` or state.
   *
   * @example const { data } = await config.remoteAgent("diagnosis", { inputSchema, outputSchema }).call({ cell });
   */
  remoteAgent<Input extends ValueSchema | undefined = undefined, Output extends ValueSchema | undefined = undefined>(
    name: string,
    schemas: AgentSchemas<Input, Output>,
  ): TypedRemoteAgent<Input, Output>;
  remoteAgent(name: string, schemas?: AgentSchemas): RemoteAgent | TypedRemoteAgent<ValueSchema | undefined, unknown> {
    const agents = this.#agents;
    agents.known(name);
    const send = (parts: Part[], options: CallOptions) => callAgent(name, () => agents.get(name), parts, options);
    const agent: RemoteAgent = {
      get name() {
        return agents.known(name)?.name ?? name;
      },
      get card() {
        return agents.known(name)?.connection?.card;
      },
      call: (message, options = {}) => send(toInput(message).parts, options),
    };
    if (schemas === undefined) return agent;
    const expected = expectationOf(name, schemas);
    const noted = { agent: name, sends: expected.input?.json, takes: expected.output?.json };
    this.#expected.set(digest(noted), noted);
    const call = (message: unknown, options: TypedCallOptions = {}) =>
      callTyped(agent, send, expected, message, options);
    return Object.assign(agent, { call, inputSchema: schemas.inputSchema, outputSchema: schemas.outputSchema });
  }
}

function infoOf({ name, settings, connection }: McpDependency | AgentDependency): DependencyInfo {
  return { name, assignedName: settings.name, required: settings.required, reached: connection !== undefined };
}
