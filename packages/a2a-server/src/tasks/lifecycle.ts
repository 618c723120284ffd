import { setTimeout as delay } from "node:timers/promises";
import { type AgentConfig, BradkError } from "@bradk/core";
import type { Engine } from "@bradk/core/runtime";
import { type Allowance, isFinal, isRunnable, isWaiting, type Store, type TaskQuery } from "@bradk/core/spi";
import { Admission, ownerOf, type Sender, type Submission } from "./admission.js";
import { splitCaller } from "./claims.js";
import { Endings } from "./endings.js";
import { Housekeeping } from "./housekeeping.js";
import type { Instrument } from "./instrument.js";
import { Readiness } from "./readiness.js";
import { ENDING_GRACE_MS, type Task } from "./task.js";
import { TaskBook } from "./task-book.js";
import { type Interests, Watcher } from "./watcher.js";
import { Worker } from "./worker.js";

/** A task as it stands, and its updates from there on. Whoever gets one reads the watcher or closes it. */
export interface Watched {
  task: Task;
  watcher: Watcher;
}

/** The one life of every task, whichever protocol it came by and whichever store keeps it. It owns the runs. */
export class Lifecycle {
  readonly book: TaskBook;
  readonly #endings: Endings;
  readonly #worker: Worker;
  readonly #admission: Admission;
  readonly #housekeeping: Housekeeping;
  readonly #watchers = new Set<Watcher>();
  readonly #forwardsCredentials: boolean;
  readonly #readiness: Readiness;

  constructor(
    store: Store<Task>,
    readonly engine: Engine,
    private readonly config: AgentConfig,
    instruments: readonly Instrument[],
  ) {
    const { limits, remoteAgents, mcpServers } = config.settings;
    this.book = new TaskBook(store, instruments);
    this.#endings = new Endings(this.book, config);
    this.#worker = new Worker({ book: this.book, endings: this.#endings, engine, config, instruments });
    this.#admission = new Admission(this.book, limits, () => this.#worker.running);
    this.#housekeeping = new Housekeeping(this.book, this.#endings, config);
    this.#readiness = new Readiness(store, config.logger);
    this.#forwardsCredentials = [...remoteAgents, ...mcpServers].some((target) => target.forwardCredential);
  }

  /** Starts running tasks, those from before a crash first. */
  async start(): Promise<void> {
    await this.#worker.start();
    this.#housekeeping.start();
  }

  /** Whether it takes new work now. */
  async isReady(): Promise<boolean> {
    return !this.#admission.closed && this.#readiness.check();
  }

  /** Stores a message, as a new task or as a reply, and only then returns. A resend joins its first sending. */
  async submit(submission: Submission, interests: Interests, signal: AbortSignal): Promise<Watched> {
    const { credential } = submission.sender;
    const { credentials } = this.#worker;
    const credentialId =
      this.#forwardsCredentials && credential !== undefined ? credentials.hold(credential) : undefined;
    const { withheld: names } = splitCaller(submission.sender);
    const claims = submission.sender.caller?.claims;
    const withheldClaims = claims && names.length > 0 ? { id: this.book.claims.hold(claims), names } : undefined;
    let watched: Watched | undefined;
    try {
      watched = await this.#watch(interests, signal, (watcher) =>
        this.#admission.admit(submission, { expect: (taskId) => watcher.attach(taskId), credentialId, withheldClaims }),
      );
      return watched;
    } finally {
      // The message was refused, or joined an earlier sending.
      if (watched?.task.credentialId !== credentialId) credentials.take(credentialId);
      if (watched?.task.withheldClaims?.id !== withheldClaims?.id) this.book.claims.take(withheldClaims?.id);
    }
  }

  subscribe(sender: Sender, id: string, interests: Interests, signal?: AbortSignal): Promise<Watched> {
    return this.#watch(interests, signal, (watcher) => {
      watcher.attach(id);
      return this.get(sender, id);
    });
  }

  async get(sender: Sender, id: string): Promise<Task> {
    const task = await this.book.owned(ownerOf(sender), id);
    const text = task.state === "working" && this.book.hub.live.get(id)?.status;
    return text ? { ...task, status: { ...task.status, text } } : task;
  }

  async list(sender: Sender, query: Omit<TaskQuery, "owner">): Promise<{ tasks: Task[]; total: number }> {
    if (sender.byIdOnly) return { tasks: [], total: 0 };
    return this.book.store.list({ ...query, owner: ownerOf(sender) });
  }

  /** Stops the task and every task below it, and returns it once it is `canceled`. Doing so again changes nothing. */
  async cancel(sender: Sender, id: string): Promise<Task> {
    const { watcher } = await this.subscribe(sender, id, {});
    const patience = setTimeout(() => watcher.close(), ENDING_GRACE_MS);
    try {
      const doomed = await this.#endings.doom(id, { state: "canceled", text: "The task was canceled." });
      const fate = isFinal(doomed.state) ? doomed.state : doomed.ending?.state;
      if (fate !== "canceled") throw new BradkError("not_cancelable", `The task is already ${fate}.`);
      if (isFinal(doomed.state)) return doomed;
      this.#worker.credentials.take(doomed.credentialId);
      // A run that is under way ends its own task, with all that it spent.
      const stopped = doomed.state === "working" ? await watcher.settled() : undefined;
      return stopped && isFinal(stopped.state) ? stopped : await this.#endings.finish(doomed, sender.credential);
    } finally {
      clearTimeout(patience);
      watcher.close();
    }
  }

  /** The id of the task that took the sender's message with this id. */
  async find(sender: Sender, messageId: string): Promise<string | undefined> {
    return (await this.book.store.receipt(ownerOf(sender), messageId))?.taskId;
  }

  /** Cancels the task that took the message with this id, if it has not ended. */
  async cancelMessage(sender: Sender, messageId: string): Promise<void> {
    const taskId = await this.find(sender, messageId);
    if (!taskId) return;
    await this.cancel(sender, taskId).catch((error) => {
      if (!BradkError.is(error, "not_cancelable") && !BradkError.is(error, "not_found")) throw error;
    });
  }

  /** Sets the share of its caller's budget that a task may spend. */
  async grant(sender: Sender, id: string, share: Allowance): Promise<void> {
    await this.book.owned(ownerOf(sender), id);
    await this.book.update(id, (task) =>
      isRunnable(task.state) ? { ...task, needs: undefined, terms: { ...task.terms, share } } : undefined,
    );
  }

  /** Takes no more work and lets what is running finish, for up to `limits.shutdown-timeout`. */
  async close(): Promise<void> {
    const { store } = this.book;
    this.#admission.closed = true;
    // What is queued in a durable store is safe there. What is queued in memory runs now or never.
    if (store.durable) this.#worker.stopTaking();
    const deadline = Date.now() + this.config.settings.limits.shutdownTimeout * 1000;
    const busy = async () => this.#worker.running > 0 || (!store.durable && (await store.count()).submitted > 0);
    while (Date.now() < deadline && (await busy())) await delay(20);
    this.#worker.stopTaking();
    this.#housekeeping.stop();
    if (!store.durable) await this.#failOpenTasks();
    await this.#worker.release();
    const text = store.durable ? "The task is kept: get it, or subscribe again." : "The task is lost.";
    for (const watcher of this.#watchers)
      watcher.close(new BradkError("overloaded", `The agent is shutting down. ${text}`));
  }

  /** With nowhere to hand tasks over to, their callers are told, and their remote tasks are cancelled. */
  async #failOpenTasks(): Promise<void> {
    const ending = {
      state: "failed",
      text: "The agent shut down before the task ended.",
      errorCode: "shutdown",
    } as const;
    const running = [...this.book.hub.live.keys()].map((id) => this.#endings.doom(id, ending));
    // Every task that waits is due some time.
    const waiting = (await this.book.store.due(Infinity, Infinity)).filter((task) => isWaiting(task.state));
    const ended = waiting.map(async ({ id }) => this.#endings.finish(await this.#endings.doom(id, ending)));
    await Promise.allSettled([...running, ...ended]);
  }

  async #watch(
    interests: Interests,
    signal: AbortSignal | undefined,
    open: (watcher: Watcher) => Promise<Task>,
  ): Promise<Watched> {
    const close = () => watcher.close();
    const watcher = new Watcher(this.book, interests, this.config.settings.limits.maxStreamBufferBytes, () => {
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
