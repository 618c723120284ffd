import { BradkError, compileGraph, type Runner } from "@bradk/core";
import {
  awaitWorkerSchemas,
  ByteBudget,
  engineOf,
  format1Owners,
  healthOf,
  type RuntimeListener,
  remoteTasksOf,
  type Task,
  TaskRepository,
  TaskService,
} from "@bradk/core/runtime";
import type { Store } from "@bradk/core/spi";
import type { FastifyInstance } from "fastify";
import { loadExtendedCard } from "../card/extended-card.js";
import { ServedCard } from "../card/served-card.js";
import { Address } from "../http/address.js";
import { requestGuards } from "../http/request-guards.js";
import { auditLogging } from "../observability/audit.js";
import { Metrics } from "../observability/metrics.js";
import { readiness } from "../observability/readiness.js";
import { idsOf, taskLogging } from "../observability/task-logger.js";
import { tracingFor } from "../observability/tracing.js";
import { encodeNotification } from "../protocols/a2a/codec.js";
import { addA2ARoutes } from "../protocols/a2a/routes.js";
import { addFrontEndRoutes } from "../protocols/front-ends/routes.js";
import { addMcpRoutes } from "../protocols/mcp/routes.js";
import { addConsoleRoutes } from "../protocols/operator/console-routes.js";
import { addOperatorRoutes } from "../protocols/operator/routes.js";
import { addTaskRoutes } from "../protocols/operator/task-routes.js";
import { PushSender } from "../push/push-sender.js";
import { QuestionSender } from "../push/question-sender.js";
import { WebhookGuard } from "../push/webhook-guard.js";
import { openStore, type StoreContext } from "./backends.js";
import { scratchOf } from "./data-file.js";
import { reportIfAsked } from "./doctor-reports.js";
import type { AgentApplicationOptions } from "./options.js";
import { checkCard, loadConfig, namingEnvFile } from "./project.js";
import { type Submit, submissionOf } from "./submit.js";

export type ServedAgent = Awaited<ReturnType<typeof loadAgent>>;

/**
 * Reads and checks an agent's files, and wires its parts together. Nothing else is touched until `start`. Its routes
 * can be added before that, so that the card is served meanwhile.
 */
export async function loadAgent(given: AgentApplicationOptions, byDefault: StoreContext["byDefault"] = "memory") {
  await reportIfAsked(given, byDefault);
  const config = await loadConfig(given);
  const isScratch = scratchOf(config) !== undefined;
  const options = isScratch ? { ...given, store: undefined } : given;
  const { env, settings, logger } = config;
  const source = await checkCard(options, config);
  const address = new Address(env, settings.endpoint);
  const guards = await requestGuards(config, address, options.authenticate);
  const auth = { required: guards.authenticates, jwt: settings.auth?.jwt !== undefined };
  const extended = await loadExtendedCard(options, config, guards.authenticates);
  const card = new ServedCard(source, () => address.url(), auth, extended);
  const webhookGuard = source.capabilities.pushNotifications ? new WebhookGuard(settings.push) : undefined;
  const storeContext = { agent: source.name, directory: options.directory, team: options.member?.team, byDefault };
  const isDev = () => env.BRADK_DEV === "1" && address.isLocal();
  const health = healthOf(settings);
  const metrics = new Metrics(health);
  const listeners: RuntimeListener[] = [
    metrics,
    { runStarted: () => ({ traceNodes: isDev() }) },
    taskLogging,
    auditLogging(logger, guards.authenticates),
  ];

  let store: Store<Task> | undefined;
  let running: { tasks: TaskService; runner: Runner; isReady(): Promise<boolean> } | undefined;
  let closing = false;
  let settleStart = (_starting: Promise<TaskService>) => {};
  const started = new Promise<TaskService>((resolve) => {
    settleStart = resolve;
  }).catch(() => Promise.reject(new BradkError("overloaded", "The agent could not start.")));
  started.catch(() => {}); // `start` reports it
  const protocolDeps = { guards, card, limits: settings.limits, logger, tasks: started, webhookGuard, isDev };

  async function startTasks(beforeWork?: () => Promise<void>): Promise<TaskService> {
    listeners.push(await tracingFor(config, source));
    await options.store?.open({ logger, agent: source.name });
    // A store keeps whatever JSON it is given, and only the runtime gives it any.
    store = (options.store ?? (await openStore(config, storeContext))) as Store<Task>;
    await config.connect();
    const runner = await compileGraph(options.graph, { config, name: source.name });
    card.publish(engineOf(runner).program.schemas);
    // After our own are published, so that two agents which call each other do not wait for each other.
    await awaitWorkerSchemas(config, settings.limits.startupTimeout * 1000);
    await store.reassign?.(format1Owners(settings.auth, options.authenticate !== undefined, store));

    const { maxTokens, maxCost, period } = settings.limits.perCaller;
    const repository = new TaskRepository(store, { spendingPeriod: (maxTokens ?? maxCost) && period });
    listeners.push(
      new PushSender(
        repository,
        new ByteBudget(settings.limits.maxBytesInFlight),
        webhookGuard,
        encodeNotification,
        logger,
      ),
      new QuestionSender(repository, options.onQuestion, logger),
    );
    repository.listeners.push(...listeners);
    const loggerFor = (task: Task) => logger.child(idsOf(task));
    const tasks = new TaskService({
      repository,
      engine: engineOf(runner),
      remote: remoteTasksOf(config, loggerFor),
      timelines: { agent: source.name, isOpen: isDev },
      tellsQuestions: options.onQuestion !== undefined,
      settings: isScratch ? { ...settings, schedules: [] } : settings,
      inputModes: card.inputModes,
      logger,
      loggerFor,
    });
    await beforeWork?.();
    await tasks.runtime.start();
    metrics.countTasksIn(store);
    running = { tasks, runner, isReady: readiness(store, logger) };
    return tasks;
  }

  const submit: Submit = async (...args) => {
    const { id, contextId } = await (await started).start(submissionOf(guards.roles, ...args));
    return { taskId: id, contextId };
  };

  return {
    submit,
    options,
    storeContext,
    config,
    address,
    guards,
    health,

    /** Adds every route of the A2A port to `app`, which must be a scope of its own. */
    async addRoutes(app: FastifyInstance): Promise<void> {
      guards.protect(app);
      addA2ARoutes(app, protocolDeps);
      addTaskRoutes(app, protocolDeps);
      if (settings.console) await addConsoleRoutes(app, protocolDeps);
      if (settings.frontEnds.length > 0) await addFrontEndRoutes(app, protocolDeps, settings);
      addOperatorRoutes(app, {
        guards,
        isReady: async () => !closing && (await running?.isReady()) === true,
        health,
        metrics,
        drawGraph: async () =>
          isDev() ? started.then(() => running && engineOf(running.runner).drawing()) : undefined,
      });
    },

    addMcpRoutes(app: FastifyInstance): Promise<void> {
      guards.protect(app);
      return addMcpRoutes(app, protocolDeps);
    },

    /** Opens the store, reaches the dependencies and compiles the graph. `beforeWork` comes before any task runs. */
    async start(beforeWork?: () => Promise<void>): Promise<void> {
      const starting = startTasks(beforeWork);
      settleStart(starting);
      await starting.catch((error) => Promise.reject(namingEnvFile(config, error)));
    },

    async close(): Promise<void> {
      closing = true;
      await running?.tasks.close();
      // Push notifications that are under way still write to the store.
      await Promise.allSettled(listeners.map((listener) => listener.close?.()));
      await Promise.allSettled([config.close(), store?.close()]);
    },
  };
}
