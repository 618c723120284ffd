import { setTimeout as delay } from "node:timers/promises";
import type { Logger } from "../logger.js";
import { FAR_FUTURE } from "../questions/wait.js";
import type { RemoteTasks } from "../remote/remote-tasks.js";
import type { Engine } from "../run/engine.js";
import type { Task, TaskEnding } from "../run/task.js";
import type { Settings } from "../settings/settings.js";
import type { Submission } from "./admission.js";
import { Alarm } from "./alarm.js";
import { CallerLimits } from "./caller-limits.js";
import { Scheduler, SWEEP_MS } from "./scheduler.js";
import { Schedules } from "./schedules.js";
import { SenderSecrets } from "./sender-secrets.js";
import type { TaskRepository } from "./task-repository.js";
import { TaskStopper } from "./task-stopper.js";
import { type CatchUp, timekeepers } from "./test-clock.js";
import { Worker } from "./worker.js";

/** What a `TaskService` works with. */
export interface TaskServiceOptions {
  repository: TaskRepository;
  engine: Pick<Engine, "execute" | "program">;
  remote: RemoteTasks;
  settings: Settings;
  /** The media types that a message's parts may have. The default is all. */
  inputModes?: readonly string[];
  /** Whether each question is kept on its task until a listener has told the program of it. */
  tellsQuestions?: boolean;
  /** The agent's name in timelines, and whether callers may see their content and real errors, as in dev mode. */
  timelines?: { agent: string; isOpen(): boolean };
  /** For a runner with no server: nothing is swept, and a task that sleeps keeps the process alive. */
  inProcess?: boolean;
  logger: Logger;
  /** The logger for lines about one task. */
  loggerFor(task: Task): Logger;
}

const SHUT_DOWN: TaskEnding = {
  state: "failed",
  text: "The agent shut down before the task ended.",
  errorCode: "shutdown",
};

/** All that happens to tasks without anyone asking: they run, wake, expire and start by the clock. */
export class TaskRuntime {
  readonly secrets: SenderSecrets;
  readonly stopper: TaskStopper;
  readonly callerLimits: CallerLimits;
  readonly worker: Worker;
  readonly alarm: Alarm;
  readonly #scheduler: Scheduler;
  readonly #schedules: Schedules;
  #sweeps: NodeJS.Timeout | undefined;

  constructor(
    private readonly options: TaskServiceOptions,
    submit: (submission: Submission) => Promise<Task>,
  ) {
    const { repository, engine, remote, settings, logger, loggerFor, inProcess = false } = options;
    const { limits, persistence, remoteAgents, mcpServers } = settings;
    const secrets = new SenderSecrets([...remoteAgents, ...mcpServers].some((target) => target.forwardCredential));
    const stopper = new TaskStopper(repository, remote, secrets);
    const callerLimits = new CallerLimits(repository.store, limits.perCaller);
    const questions = { timeoutMs: limits.questionTimeout * 1000, tellsProgram: options.tellsQuestions === true };
    const { timelines } = options;
    const keepsContent = timelines && (() => settings.history.content || timelines.isOpen());
    this.secrets = secrets;
    this.stopper = stopper;
    this.callerLimits = callerLimits;
    this.worker = new Worker({
      repository,
      stopper,
      secrets,
      engine,
      limits,
      callerLimits,
      questions,
      keepsContent,
      loggerFor,
    });
    this.alarm = new Alarm(repository, remote, secrets, logger, inProcess);
    this.#scheduler = new Scheduler(
      repository,
      stopper,
      (task) => this.alarm.refreshQuestion(task),
      persistence,
      logger,
    );
    this.#schedules = new Schedules(inProcess ? [] : settings.schedules, repository.store.items, submit, logger);
    repository.listeners.push(secrets, this.alarm);
  }

  /** Starts running tasks, those from before a crash first. */
  async start(): Promise<void> {
    await this.worker.start();
    if (this.options.inProcess) return;
    await this.#schedules.fire();
    this.#sweeps = setInterval(() => this.sweep(), SWEEP_MS).unref();
    timekeepers.add(this.catchUp);
  }

  /** Starts on whatever is due by the clock. */
  async sweep(): Promise<void> {
    await Promise.all([this.alarm.ring(), this.#schedules.fire(), this.#scheduler.sweep()]);
  }

  readonly catchUp: CatchUp = async () => {
    const { repository, inProcess } = this.options;
    const { store } = repository;
    await (inProcess ? this.alarm.ring() : this.sweep());
    await this.alarm.idle();
    const { submitted, working } = await store.count();
    const [[sleeper], [due]] = await Promise.all([store.due(FAR_FUTURE, 1, "wakeAt"), store.due(FAR_FUTURE, 1)]);
    const times = [sleeper?.wakeAt, inProcess ? undefined : due?.dueAt, this.#schedules.nextAt];
    const isBusy = submitted + working > 0 || this.#scheduler.isBusy;
    return { isBusy, nextAt: Math.min(...times.map((time) => time ?? Infinity)) };
  };

  /** Takes no more work and lets what is running finish, for up to `limits.shutdown-timeout`. */
  async close(): Promise<void> {
    const { repository, settings } = this.options;
    const { store } = repository;
    timekeepers.delete(this.catchUp);
    // What is queued in a durable store is safe there. What is queued in memory runs now or never.
    if (store.durable) this.worker.stopTaking();
    const deadline = performance.now() + settings.limits.shutdownTimeout * 1000;
    const busy = async () => this.worker.running > 0 || (!store.durable && (await store.count()).submitted > 0);
    while (performance.now() < deadline && (await busy())) await delay(20);
    this.worker.stopTaking();
    clearInterval(this.#sweeps);
    this.alarm.stop();
    if (!store.durable) await this.#failOpenTasks();
    await this.worker.release();
  }

  /** With nowhere to hand tasks over to, their callers are told, and their remote tasks are cancelled. */
  async #failOpenTasks(): Promise<void> {
    const { store, events } = this.options.repository;
    const stop = (id: string) => this.stopper.requestStop(id, SHUT_DOWN);
    const stopping = [...events.live.keys()].map(stop);
    const query = { states: ["input-required", "auth-required", "sleeping"], limit: Infinity } as const;
    for (let page = await store.list(query); ; page = await store.list({ ...query, after: page.tasks.at(-1) })) {
      stopping.push(...page.tasks.map(async ({ id }) => this.stopper.finish(await stop(id))));
      if (!page.more) break;
    }
    await Promise.allSettled(stopping);
  }
}
