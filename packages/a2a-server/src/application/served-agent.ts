import { type AgentConfig, BradkError, compileGraph, type Runner } from "@bradk/core";
import {
  cancelRemoteTasks,
  engineOf,
  format1Owners,
  type RuntimeListener,
  type Task,
  TaskRepository,
  TaskService,
} from "@bradk/core/runtime";
import type { Store } from "@bradk/core/spi";
import type { FastifyInstance } from "fastify";
import { loadExtendedCard } from "../card/extended-card.js";
import { ServedCard } from "../card/served-card.js";
import { Address } from "../http/address.js";
import { type RequestGuards, requestGuards } from "../http/request-guards.js";
import { Metrics } from "../observability/metrics.js";
import { readiness } from "../observability/readiness.js";
import { idsOf, taskLogging } from "../observability/task-logger.js";
import { tracingFor } from "../observability/tracing.js";
import { encodeNotification } from "../protocols/a2a/codec.js";
import { addA2ARoutes } from "../protocols/a2a/routes.js";
import { addMcpRoutes } from "../protocols/mcp/routes.js";
import { addOperatorRoutes } from "../protocols/operator/routes.js";
import { PushSender } from "../push/push-sender.js";
import { WebhookGuard } from "../push/webhook-guard.js";
import { openStore, type StoreContext } from "./backends.js";
import type { AgentApplicationOptions } from "./options.js";
import { checkCard, loadConfig } from "./project.js";
import { reportTasksIfAsked } from "./task-report.js";

/** Reads and checks an agent's files, and touches nothing else. */
export async function loadAgent(options: AgentApplicationOptions, byDefault: StoreContext["byDefault"] = "memory") {
  await reportTasksIfAsked(options, byDefault);
  const config = await loadConfig(options);
  const source = await checkCard(options, config);
  const address = new Address(config.env, config.settings.endpoint);
  const guards = await requestGuards(config, address, options.authenticate);
  const auth = { required: guards.authenticates, jwt: config.settings.auth?.jwt !== undefined };
  const extended = await loadExtendedCard(options, config, guards.authenticates);
  const card = new ServedCard(source, () => address.url(), auth, extended);
  const storeContext = { agent: source.name, directory: options.directory, byDefault };
  return new ServedAgent(options, storeContext, config, address, guards, card);
}

/** Wires one agent's parts together. Its routes can be added before it starts, so that the card is served meanwhile. */
export class ServedAgent {
  readonly #metrics = new Metrics();
  readonly #listeners: RuntimeListener[] = [this.#metrics, { runStarted: () => ({ traceNodes: this.#isDev() }) }];
  /** Present when the card turns push notifications on. */
  readonly #webhookGuard: WebhookGuard | undefined;
  /** Requests that need the tasks wait for this. */
  readonly #tasks: Promise<TaskService>;
  #settleTasks = (_tasks: Promise<TaskService>) => {};
  #store: Store<Task> | undefined;
  #running: { tasks: TaskService; runner: Runner; isReady(): Promise<boolean> } | undefined;
  #closing = false;

  constructor(
    readonly options: AgentApplicationOptions,
    readonly storeContext: StoreContext,
    readonly config: AgentConfig,
    readonly address: Address,
    readonly guards: RequestGuards,
    readonly card: ServedCard,
  ) {
    if (card.source.capabilities.pushNotifications) this.#webhookGuard = new WebhookGuard(config.settings.push);
    this.#tasks = new Promise<TaskService>((resolve) => {
      this.#settleTasks = resolve;
    }).catch(() => Promise.reject(new BradkError("overloaded", "The agent could not start.")));
    this.#tasks.catch(() => {}); // `start` reports it
  }

  /** Adds every route of the A2A port to `app`, which must be a scope of its own. */
  addRoutes(app: FastifyInstance): void {
    const { guards } = this;
    guards.protect(app);
    addA2ARoutes(app, { ...this.#protocolDeps, webhookGuard: this.#webhookGuard, isDev: this.#isDev });
    addOperatorRoutes(app, {
      guards,
      isReady: async () => !this.#closing && (await this.#running?.isReady()) === true,
      metrics: this.#metrics,
      drawGraph: async () => (this.#isDev() ? this.#tasks.then(() => this.#running?.runner.drawMermaid()) : undefined),
    });
  }

  addMcpRoutes(app: FastifyInstance): Promise<void> {
    this.guards.protect(app);
    return addMcpRoutes(app, { ...this.#protocolDeps, logger: this.config.logger });
  }

  /** Opens the store, reaches the dependencies and compiles the graph. `beforeWork` comes before the first task runs. */
  async start(beforeWork?: () => Promise<void>): Promise<void> {
    const starting = this.#start(beforeWork);
    this.#settleTasks(starting);
    await starting;
  }

  async close(): Promise<void> {
    this.#closing = true;
    await this.#running?.tasks.close();
    // Push notifications that are under way still write to the store.
    await Promise.allSettled(this.#listeners.map((listener) => listener.close?.()));
    await Promise.allSettled([this.config.close(), this.#store?.close()]);
  }

  get #protocolDeps() {
    return { guards: this.guards, card: this.card, limits: this.config.settings.limits, tasks: this.#tasks };
  }

  /** Whether callers may see the graph and its calls: with `BRADK_DEV=1`, and then only on loopback. */
  readonly #isDev = (): boolean => this.config.env.BRADK_DEV === "1" && this.address.isLocal();

  async #start(beforeWork?: () => Promise<void>): Promise<TaskService> {
    const { options, config, card } = this;
    const { settings, logger } = config;
    const { name } = card.source;
    this.#listeners.push(taskLogging, await tracingFor(config, card.source));
    await options.store?.open({ logger, agent: name });
    // A store keeps whatever JSON it is given, and only the runtime gives it any.
    const store = (options.store ?? (await openStore(config, this.storeContext))) as Store<Task>;
    this.#store = store;
    await config.connect();
    const runner = await compileGraph(options.graph, { config, name });
    await store.reassign?.(format1Owners(settings.auth, options.authenticate !== undefined, store));

    const repository = new TaskRepository(store);
    this.#listeners.push(new PushSender(repository, this.#webhookGuard, encodeNotification, logger));
    repository.listeners.push(...this.#listeners);
    const loggerFor = (task: Task) => logger.child(idsOf(task));
    const tasks = new TaskService({
      repository,
      engine: engineOf(runner),
      cancelRemoteTasks: (task, progress, credential) =>
        cancelRemoteTasks(config, progress, credential, loggerFor(task)),
      settings,
      inputModes: card.inputModes,
      logger,
      loggerFor,
    });
    await beforeWork?.();
    await tasks.start();
    this.#metrics.countTasksIn(store);
    this.#running = { tasks, runner, isReady: readiness(store, logger) };
    return tasks;
  }
}
