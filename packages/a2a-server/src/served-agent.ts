import { type AgentConfig, BradkError, compileGraph, type Runner, type ServableGraph } from "@bradk/core";
import { engineOf } from "@bradk/core/runtime";
import type { Store } from "@bradk/core/spi";
import { checkDemands } from "./card/demands.js";
import { loadExtendedCard } from "./card/extended-card.js";
import { ServedCard } from "./card/served-card.js";
import type { Authenticate } from "./http/auth.js";
import { type FrontDoor, frontDoor } from "./http/front-door.js";
import { Metrics } from "./observability/metrics.js";
import { tracingFor } from "./observability/tracing.js";
import { Courier } from "./push/courier.js";
import { WebhookGuard } from "./push/webhook-guard.js";
import { Address } from "./startup/address.js";
import { openStore, type StoreContext } from "./startup/backends.js";
import { loadConfig, loadProjectCard, type ProjectOptions } from "./startup/project.js";
import { reportTasksIfAsked } from "./startup/task-report.js";
import type { Instrument } from "./tasks/instrument.js";
import { Lifecycle } from "./tasks/lifecycle.js";
import { format1Owners } from "./tasks/owners.js";
import type { Task } from "./tasks/task.js";

/** Options of an `AgentApplication`. */
export interface AgentApplicationOptions extends ProjectOptions {
  graph: ServableGraph;
  /** Keeps the tasks, in place of the one that `persistence` names. The application opens and closes it. */
  store?: Store;
  /** Your own auth, tried after the config's. */
  authenticate?: Authenticate;
  /** The card that authenticated callers can ask for, or the path of its file. The default is agent.extended.json. */
  extendedCard?: string | object;
}

/** An agent that is up: its graph is compiled and its tasks are running. */
export interface ServedAgent {
  card: ServedCard;
  runner: Runner;
  tasks: Lifecycle;
  courier: Courier;
  /** Present when the card turns push notifications on. */
  webhookGuard?: WebhookGuard;
}

/** All that the routes work with. It exists before the agent is up, so that the card can be served while it starts. */
export class Site {
  /** Requests that need the agent wait for this. */
  readonly agent: Promise<ServedAgent>;
  started: ServedAgent | undefined;
  readonly metrics = new Metrics();
  readonly instruments: Instrument[] = [this.metrics, { runStarted: () => ({ traceNodes: this.isDev() }) }];
  #settle = (_agent: Promise<ServedAgent>) => {};
  #store: Store | undefined;

  private constructor(
    readonly options: AgentApplicationOptions,
    readonly defaultStore: StoreContext["byDefault"],
    readonly config: AgentConfig,
    readonly address: Address,
    readonly door: FrontDoor,
    readonly card: ServedCard,
  ) {
    this.agent = new Promise<ServedAgent>((resolve) => {
      this.#settle = resolve;
    }).catch(() => Promise.reject(new BradkError("overloaded", "The agent could not start.")));
    this.agent.catch(() => {}); // `start` reports it
  }

  /** Reads and checks the files, and touches nothing else. */
  static async load(
    options: AgentApplicationOptions,
    defaultStore: StoreContext["byDefault"] = "memory",
  ): Promise<Site> {
    await reportTasksIfAsked(options, defaultStore);
    const config = await loadConfig(options);
    const source = await loadProjectCard(options, config);
    if (!options.authenticate) checkDemands(source, config.settings);
    const address = new Address(config.env, config.settings.endpoint);
    const door = await frontDoor(config, address, options.authenticate);
    const auth = { required: door.authenticates, jwt: config.settings.auth?.jwt !== undefined };
    const extended = await loadExtendedCard(options, config, door.authenticates);
    const card = new ServedCard(source, () => address.url(), auth, extended);
    return new Site(options, defaultStore, config, address, door, card);
  }

  /** Whether callers may see the graph and its calls: with `BRADK_DEV=1`, and then only on loopback. */
  isDev(): boolean {
    return this.config.env.BRADK_DEV === "1" && this.address.isLocal();
  }

  /** Opens the store, reaches the dependencies and compiles the graph. `beforeWork` comes before the first task runs. */
  async start(beforeWork: () => Promise<void>): Promise<void> {
    const starting = this.#start(beforeWork);
    this.#settle(starting);
    this.started = await starting;
  }

  async close(): Promise<void> {
    await this.started?.tasks.close();
    await this.started?.courier.close();
    await Promise.allSettled([
      this.config.close(),
      this.#store?.close(),
      ...this.instruments.map((instrument) => instrument.close?.()),
    ]);
  }

  async #start(beforeWork: () => Promise<void>): Promise<ServedAgent> {
    const { config, card } = this;
    this.instruments.push(await tracingFor(config, card.source));
    const webhookGuard = card.source.capabilities.pushNotifications
      ? new WebhookGuard(config.settings.push)
      : undefined;
    const { store: own, directory } = this.options;
    const agent = card.source.name;
    await own?.open({ logger: config.logger, agent });
    const store = own ?? (await openStore(config, { agent, directory, byDefault: this.defaultStore }));
    this.#store = store;
    await config.connect();
    const runner = await compileGraph(this.options.graph, { config, name: card.source.name });
    // A store keeps whatever JSON it is given, and only this package gives it any.
    const tasks = new Lifecycle(store as Store<Task>, engineOf(runner), config, this.instruments);
    const hasHook = this.options.authenticate !== undefined;
    await tasks.book.store.reassign?.(format1Owners(config.settings.auth, hasHook, tasks.book.store));
    const courier = new Courier(tasks.book, webhookGuard, config.logger);
    this.instruments.push({ stateChanged: (task) => courier.attend(task) });
    await beforeWork();
    await tasks.start();
    courier.start();
    return { card, runner, tasks, courier, webhookGuard };
  }
}
