import { BradkError } from "@bradk/core";
import { nearPath, PROCESS_BOARD } from "@bradk/core/runtime";
import Fastify, { type FastifyInstance, type FastifyPluginAsync } from "fastify";
import { keepOnLoopback, requireLoopback } from "../http/exposure.js";
import { type Listener, listen } from "../http/listener.js";
import { storePlace } from "./backends.js";
import type { AgentApplicationOptions } from "./options.js";
import { exitOnFailure, runAsProcess } from "./process.js";
import { loadAgent, type ServedAgent } from "./served-agent.js";
import type { Submit } from "./submit.js";

/** Options of `run` and `listen`. */
export interface ListenOptions {
  /** Also serves `get_agent_card` and `call_agent` over MCP. It needs @bradk/mcp-bridge. */
  exposeMcp?: boolean;
  /** In place of `PORT`. 0 picks a free one. */
  port?: number;
  /** In place of `MCP_PORT`. 0 picks a free one. */
  mcpPort?: number;
}

/** An agent that is being served. */
export interface RunningAgent {
  /** The address on its card. */
  url: string;
  mcpUrl?: string;
  /** @example const { taskId } = await agent.submit(job.text, { caller: "queue", messageId: job.id }); */
  submit: Submit;
  /** Stops taking work, lets running tasks finish for up to `limits.shutdown-timeout`, and closes everything. */
  close(): Promise<void>;
}

/**
 * Serves a graph over A2A, and over MCP if asked. It reads .env, agent.json and config.yaml when it starts.
 *
 * @example await new AgentApplication({ graph: new RngGraph() }).run({ exposeMcp: true });
 */
export class AgentApplication {
  readonly #options: AgentApplicationOptions;
  #agent: ServedAgent | undefined;

  constructor(options: AgentApplicationOptions) {
    if (!options?.graph) {
      const given: unknown = options;
      const isClass = typeof given === "function" && /^class\b/.test(String(given));
      const form = `new AgentApplication({ graph: new ${isClass ? given.name : "MyGraph"}() })`;
      const state = "An AgentGraph names its state itself: readonly state = MyState;";
      throw new BradkError(
        "invalid_graph",
        `AgentApplication takes one object, with a graph. Write: ${form}. ${state}`,
      );
    }
    this.#options = options;
  }

  /**
   * Serves the agent as this process's job: a failed start prints its cause and exits with 1, SIGTERM and SIGINT shut
   * down in order, and an error that a tool leaves unhandled is logged rather than ending every task. Unless
   * `persistence` says otherwise, tasks are kept in SQLite, at `data/NAME.db`.
   */
  async run(options: ListenOptions = {}): Promise<RunningAgent> {
    const agent = await this.#load("sqlite").catch(exitOnFailure);
    // The process is this agent's, and so is a client that was made at the top of a module.
    agent.health.adoptModels(PROCESS_BOARD);
    return runAsProcess(serve(agent, options), agent.config.logger);
  }

  /**
   * Serves the agent and leaves the process alone: a failed start rejects, and tasks are kept in memory unless
   * `persistence` says otherwise. For tests and larger programs.
   */
  async listen(options: ListenOptions = {}): Promise<RunningAgent> {
    return serve(await this.#load("memory"), options);
  }

  /**
   * The A2A routes as a Fastify plugin, for an app of your own. The agent starts and stops with that app.
   *
   * @example await app.register(agent.plugin(), { prefix: "/agent" });
   */
  plugin(): FastifyPluginAsync {
    return async (app) => {
      const agent = await this.#load("memory");
      agent.address.servedBy(app.server, app.prefix);
      if (agent.guards.localOnly) keepOnLoopback(app.server);
      await agent.addRoutes(app);
      app.addHook("preClose", () => agent.close());
      app.addHook("onListen", async () => announce(agent));
      await agent.start().catch(async (error) => {
        await agent.close();
        throw error;
      });
    };
  }

  /** As `RunningAgent.submit`, for the agent that this application last started, which may be a plugin. */
  readonly submit: Submit = async (...args) => {
    if (!this.#agent) throw new BradkError("overloaded", "The agent has not started. Call submit() once it has.");
    return this.#agent.submit(...args);
  };

  async #load(byDefault: "memory" | "sqlite"): Promise<ServedAgent> {
    this.#agent = await loadAgent(this.#options, byDefault);
    return this.#agent;
  }
}

async function appWith(
  prefixes: string[],
  add: (app: FastifyInstance) => void | Promise<void>,
): Promise<FastifyInstance> {
  const app = Fastify({ routerOptions: { maxParamLength: 1024 } });
  for (const prefix of new Set(prefixes)) app.register(async (scope) => add(scope), { prefix });
  await app.ready();
  return app;
}

async function serve(agent: ServedAgent, options: ListenOptions): Promise<RunningAgent> {
  const { address } = agent;
  const listeners: Listener[] = [];
  let mcpUrl: string | undefined;
  let closing: Promise<void> | undefined;
  const close = async () => {
    await agent.close();
    await Promise.all(listeners.map((listener) => listener.close()));
  };
  const open = async () => {
    const a2a = await appWith(["", address.path], (app) => agent.addRoutes(app));
    const mcp = options.exposeMcp && (await appWith([""], (app) => agent.addMcpRoutes(app)));
    const listener = await listen(a2a.routing, address.host, options.port ?? address.port, "PORT");
    listeners.push(listener);
    address.servedBy(listener);
    if (!mcp) return;
    const mcpListener = await listen(mcp.routing, address.host, options.mcpPort ?? address.mcpPort, "MCP_PORT");
    listeners.push(mcpListener);
    mcpUrl = address.mcpUrl(mcpListener.address().port);
  };
  try {
    if (agent.guards.localOnly) await requireLoopback(address.host);
    // Two agents that need each other could never start if each served its card only once it had the other's.
    const early = agent.config.settings.remoteAgents.length > 0;
    if (early) await open();
    await agent.start(early ? undefined : open);
  } catch (error) {
    await close();
    throw error;
  }
  announce(agent, mcpUrl);
  return { url: address.url(), mcpUrl, submit: agent.submit, close: () => (closing ??= close()) };
}

/** Logs where the agent is served and keeps its tasks: as a short table on a terminal, and as fields elsewhere. */
function announce(agent: ServedAgent, mcpUrl?: string): void {
  const { config, address, guards, options, storeContext } = agent;
  const { logger, env, settings } = config;
  const name = storeContext.agent;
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
