import { setTimeout as delay } from "node:timers/promises";
import { BradkError } from "../errors.js";
import type { Logger } from "../logger.js";
import type { Engine } from "../run/engine.js";
import { ENDING_GRACE_MS, type Task, type TaskEnding } from "../run/task.js";
import type { Settings } from "../settings/settings.js";
import { type Change, isFinal, isRunnable, isWaiting, PAGE_BYTES, type TaskQuery } from "../store/store.js";
import type { Allowance } from "../usage/budget.js";
import { Admission, type Submission } from "./admission.js";
import { checkMessage } from "./message-checks.js";
import { Scheduler, SWEEP_MS } from "./scheduler.js";
import { ownerOf, type Sender } from "./sender.js";
import { SenderSecrets, secretsIdOf } from "./sender-secrets.js";
import { bytesApart, bytesToView, historyOf, loaded, type TaskView, withResults } from "./task-content.js";
import { type TaskRepository, taskNotFound } from "./task-repository.js";
import { type CancelRemoteTasks, TaskStopper } from "./task-stopper.js";
import { type Interests, Watcher } from "./watcher.js";
import { Worker } from "./worker.js";

/** What a `TaskService` works with. */
export interface TaskServiceOptions {
  repository: TaskRepository;
  engine: Pick<Engine, "execute" | "program">;
  cancelRemoteTasks: CancelRemoteTasks;
  settings: Settings;
  /** The media types that a message's parts may have. The default is all. */
  inputModes?: readonly string[];
  logger: Logger;
  /** The logger for lines about one task. */
  loggerFor(task: Task): Logger;
}

/** A task as it stands, and its updates from there on. Whoever gets one reads the watcher or closes it. */
export interface Watched {
  task: Task;
  watcher: Watcher;
}

const CANCELED: TaskEnding = { state: "canceled", text: "The task was canceled." };
const SHUT_DOWN: TaskEnding = {
  state: "failed",
  text: "The agent shut down before the task ended.",
  errorCode: "shutdown",
};

/** The one way to a task, whichever protocol asks and whichever store keeps it. It checks, authorizes and acts. */
export class TaskService {
  readonly #repository: TaskRepository;
  readonly #secrets: SenderSecrets;
  readonly #stopper: TaskStopper;
  readonly #worker: Worker;
  readonly #admission: Admission;
  readonly #scheduler: Scheduler;
  readonly #watchers = new Set<Watcher>();
  #sweeps: NodeJS.Timeout | undefined;

  constructor(private readonly options: TaskServiceOptions) {
    const { repository, engine, settings, loggerFor } = options;
    const { limits, persistence, remoteAgents, mcpServers } = settings;
    const secrets = new SenderSecrets([...remoteAgents, ...mcpServers].some((target) => target.forwardCredential));
    const stopper = new TaskStopper(repository, options.cancelRemoteTasks);
    repository.listeners.push(secrets);
    this.#repository = repository;
    this.#secrets = secrets;
    this.#stopper = stopper;
    this.#worker = new Worker({ repository, stopper, secrets, engine, limits, loggerFor });
    this.#admission = new Admission(repository, limits, () => this.#worker.running);
    this.#scheduler = new Scheduler(repository, stopper, persistence, options.logger);
  }

  /** Starts running tasks, those from before a crash first. With `sweeps: false`, calling `sweep` is up to you. */
  async start({ sweeps = true } = {}): Promise<void> {
    await this.#worker.start();
    if (sweeps) this.#sweeps = setInterval(() => this.sweep(), SWEEP_MS).unref();
  }

  /** Starts on whatever is due by the clock. */
  sweep(): Promise<void> {
    return this.#scheduler.sweep();
  }

  /** Stores a message, as a new task or as a reply, and only then returns. A resend joins its first sending. */
  async submit(submission: Submission, interests: Interests, signal?: AbortSignal): Promise<Watched> {
    const { settings, inputModes = ["*"] } = this.options;
    if (!submission.direct) checkMessage(submission, settings.limits.maxParts, inputModes);
    const stored = this.#secrets.hold(submission.sender);
    let watched: Watched | undefined;
    try {
      watched = await this.#watch(interests, signal, (watcher) =>
        this.#admission.admit({ ...submission, stored, beforeWrite: (taskId) => watcher.attach(taskId) }),
      );
      return watched;
    } finally {
      // The message was refused, or joined an earlier sending.
      if (secretsIdOf(watched?.task) !== secretsIdOf(stored)) this.#secrets.forget(secretsIdOf(stored));
    }
  }

  /** Whether the graph wants to answer this message with a bare message. */
  prefersMessage({ message }: Submission): boolean {
    return this.options.engine.program.prefersMessage(message);
  }

  subscribe(sender: Sender, id: string, interests: Interests, signal?: AbortSignal): Promise<Watched> {
    return this.#watch(interests, signal, (watcher) => {
      watcher.attach(id);
      return this.get(sender, id);
    });
  }

  /** Throws `not_found` unless the task is the sender's. Every other use of a task by its id comes through here. */
  async get(sender: Sender, id: string): Promise<Task> {
    const task = await this.#repository.store.get(id);
    if (task?.owner !== ownerOf(sender)) throw taskNotFound();
    const text = task.state === "working" && this.#repository.events.live.get(id)?.status;
    return text ? { ...task, status: { messageId: task.status.messageId, text } } : task;
  }

  /** Loads what a caller is shown of a task that it has got. */
  async view(task: Task, historyLength = Infinity): Promise<TaskView> {
    const { packer } = this.#repository;
    const history = await Promise.all(historyOf(task, historyLength).map((message) => loaded(message, packer)));
    return { ...(await withResults(task, packer)), history };
  }

  /** It loads no large content. A sender who reaches tasks only by their ids is shown none. */
  async list(sender: Sender, query: Omit<TaskQuery, "owner">) {
    if (sender.byIdOnly) return { tasks: [], total: 0, more: false };
    return this.#repository.store.list({ ...query, owner: ownerOf(sender) });
  }

  /**
   * Loads the first of these tasks, and as many more as fit on a page. Unless `historyLength` is given, a task shows only
   * as many of its latest messages as would fit on one. `beforeLoad` is told the bytes so far, and may throw.
   */
  async page(tasks: Task[], historyLength: number | undefined, beforeLoad: (bytes: number) => void) {
    const views: TaskView[] = [];
    let bytes = 0;
    for (const task of tasks) {
      let length = historyLength ?? task.messages.length;
      while (historyLength === undefined && bytesApart(historyOf(task, length)) > PAGE_BYTES) length--;
      bytes += bytesToView(task, length);
      if (bytes > PAGE_BYTES && views.length > 0) break;
      beforeLoad(bytes);
      views.push(await this.view(task, length));
    }
    return views;
  }

  /** The id of the task that took the sender's message with this id. */
  async find(sender: Sender, messageId: string): Promise<string | undefined> {
    return (await this.#repository.store.receipt(ownerOf(sender), messageId))?.taskId;
  }

  /** Changes what the sender has set on its task, such as its webhooks. */
  async amend(sender: Sender, id: string, change: Change<Task>): Promise<void> {
    await this.get(sender, id);
    await this.#repository.update(id, change);
  }

  /** Sets the share of its caller's budget that a task may spend. */
  grant(sender: Sender, id: string, share: Allowance): Promise<void> {
    return this.amend(sender, id, (task) =>
      isRunnable(task.state) ? { ...task, needs: undefined, terms: { ...task.terms, share } } : undefined,
    );
  }

  /** Stops the task and every task below it, and returns it once it is `canceled`. Doing so again changes nothing. */
  async cancel(sender: Sender, id: string): Promise<Task> {
    const { watcher } = await this.subscribe(sender, id, {});
    const giveUp = setTimeout(() => watcher.close(), ENDING_GRACE_MS);
    try {
      const task = await this.#stopper.requestStop(id, CANCELED);
      const lastState = isFinal(task.state) ? task.state : task.ending?.state;
      if (lastState !== "canceled") throw new BradkError("not_cancelable", `The task is already ${lastState}.`);
      // A run that is under way ends its own task, with all that it spent.
      const stopped = task.state === "working" ? await watcher.settled() : task;
      return stopped && isFinal(stopped.state) ? stopped : await this.#stopper.finish(task, sender.credential);
    } finally {
      clearTimeout(giveUp);
      watcher.close();
    }
  }

  /** Ends a task whose question has expired, without waiting for a sweep. */
  async expire(sender: Sender, id: string): Promise<Task> {
    await this.get(sender, id);
    return this.#stopper.expire(id);
  }

  /** Takes no more work and lets what is running finish, for up to `limits.shutdown-timeout`. */
  async close(): Promise<void> {
    const { store } = this.#repository;
    this.#admission.closed = true;
    // What is queued in a durable store is safe there. What is queued in memory runs now or never.
    if (store.durable) this.#worker.stopTaking();
    const deadline = Date.now() + this.options.settings.limits.shutdownTimeout * 1000;
    const busy = async () => this.#worker.running > 0 || (!store.durable && (await store.count()).submitted > 0);
    while (Date.now() < deadline && (await busy())) await delay(20);
    this.#worker.stopTaking();
    clearInterval(this.#sweeps);
    if (!store.durable) await this.#failOpenTasks();
    await this.#worker.release();
    const text = store.durable ? "The task is kept: get it, or subscribe again." : "The task is lost.";
    for (const watcher of this.#watchers)
      watcher.close(new BradkError("overloaded", `The agent is shutting down. ${text}`));
  }

  /** With nowhere to hand tasks over to, their callers are told, and their remote tasks are cancelled. */
  async #failOpenTasks(): Promise<void> {
    const stop = (id: string) => this.#stopper.requestStop(id, SHUT_DOWN);
    const running = [...this.#repository.events.live.keys()].map(stop);
    // Every task that waits is due some time.
    const waiting = (await this.#repository.store.due(Infinity, Infinity)).filter((task) => isWaiting(task.state));
    await Promise.allSettled([...running, ...waiting.map(async ({ id }) => this.#stopper.finish(await stop(id)))]);
  }

  async #watch(
    interests: Interests,
    signal: AbortSignal | undefined,
    open: (watcher: Watcher) => Promise<Task>,
  ): Promise<Watched> {
    const close = () => watcher.close();
    const { maxStreamBufferBytes } = this.options.settings.limits;
    const watcher = new Watcher(this.#repository, interests, maxStreamBufferBytes, () => {
      this.#watchers.delete(watcher);
      signal?.removeEventListener("abort", close);
    });
    this.#watchers.add(watcher);
    if (signal?.aborted) close();
    else signal?.addEventListener("abort", close);
    try {
      const task = await open(watcher);
      watcher.begin(task);
      return { task, watcher };
    } catch (error) {
      close();
      throw error;
    }
  }
}
