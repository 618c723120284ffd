import { type AgentConfig, BradkError, compileGraph, type Runner, type ServableGraph } from "@bradk/core";
import { engineOf, type Store } from "@bradk/core/spi";
import { ServedCard } from "./card/served-card.js";
import type { Authenticate } from "./http/auth.js";
import { type FrontDoor, frontDoor } from "./http/front-door.js";
import { Address } from "./startup/address.js";
import { storeFor } from "./startup/backends.js";
import { loadConfig, loadProjectCard, type ProjectOptions } from "./startup/project.js";
import type { Instrument } from "./tasks/instrument.js";
import { Lifecycle } from "./tasks/lifecycle.js";
import type { Task } from "./tasks/task.js";

/** Options of an `AgentApplication`. */
export interface AgentApplicationOptions extends ProjectOptions {
  graph: ServableGraph;
  /** Keeps the tasks, in place of the one that `persistence` names. The application opens and closes it. */
  store?: Store;
  /** Your own auth, tried after the config's. */
  authenticate?: Authenticate;
}

/** An agent that is up: its graph is compiled and its tasks are running. */
export interface ServedAgent {
  card: ServedCard;
  runner: Runner;
  tasks: Lifecycle;
}

/** All that the routes work with. It exists before the agent is up, so that the card can be served while it starts. */
export class Site {
  /** Requests that need the agent wait for this. */
  readonly agent: Promise<ServedAgent>;
  started: ServedAgent | undefined;
  readonly instruments: Instrument[] = [{ runStarted: () => ({ traceNodes: this.isDev() }) }];
  #settle = (_agent: Promise<ServedAgent>) => {};
  #store: Store | undefined;

  private constructor(
    private readonly options: AgentApplicationOptions,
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
  static async load(options: AgentApplicationOptions): Promise<Site> {
    const config = await loadConfig(options);
    const source = await loadProjectCard(options, config);
    const address = new Address(config.env, config.settings.endpoint);
    const door = await frontDoor(config, address, options.authenticate);
    const auth = { required: door.authenticates, jwt: config.settings.auth?.jwt !== undefined };
    return new Site(options, config, address, door, new ServedCard(source, () => address.url(), auth));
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
    await Promise.allSettled([
      this.config.close(),
      this.#store?.close(),
      ...this.instruments.map((instrument) => instrument.close?.()),
    ]);
  }

  async #start(beforeWork: () => Promise<void>): Promise<ServedAgent> {
    const { config, card } = this;
    const store = this.options.store ?? (await storeFor(config));
    await store.open({ logger: config.logger, agent: card.source.name });
    this.#store = store;
    await config.connect();
    const runner = await compileGraph(this.options.graph, { config, name: card.source.name });
    // A store keeps whatever JSON it is given, and only this package gives it any.
    const tasks = new Lifecycle(store as Store<Task>, engineOf(runner), config, this.instruments);
    await beforeWork();
    await tasks.start();
    return { card, runner, tasks };
  }
}
