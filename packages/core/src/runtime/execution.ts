import { setTimeout as delay } from "node:timers/promises";
import { BradkError } from "../errors.js";
import type { Logger } from "../logger.js";
import { backoffMs } from "../net/backoff.js";
import { LONGEST_TIMER_MS, unlessAborted } from "../net/signals.js";
import type { Engine } from "../run/engine.js";
import type { Job, Outcome, RunWrite } from "../run/job.js";
import { type Task, type TaskEnding, withStatus } from "../run/task.js";
import type { Settings } from "../settings/settings.js";
import { type Change, isFinal, isRunnable, type Lease, type LeaseWrite } from "../store/store.js";
import type { Resource } from "../usage/budget.js";
import { openTaskIn } from "./admission.js";
import type { CallerLimits } from "./caller-limits.js";
import { LiveFeed } from "./live-feed.js";
import { threadOf } from "./sender.js";
import { type SenderSecrets, secretsIdOf } from "./sender-secrets.js";
import { type QuestionOptions, settled } from "./settlement.js";
import { withInputs } from "./task-content.js";
import type { TaskRepository } from "./task-repository.js";
import type { TaskStopper } from "./task-stopper.js";

/** What every execution of one agent works with. */
export interface ExecutionDeps {
  repository: TaskRepository;
  stopper: TaskStopper;
  secrets: SenderSecrets;
  engine: Pick<Engine, "execute">;
  limits: Settings["limits"];
  callerLimits: CallerLimits;
  questions: QuestionOptions;
  /** Absent where no timeline is kept. */
  keepsContent?(): boolean;
  loggerFor(task: Task): Logger;
}

const HOLD_MS = 30_000;

const handedOver = () => new BradkError("lease_lost", "The task was handed to another process.");

/** One task under one lease: starts or recovers its run, and stores what comes of it. */
export class Execution {
  #task: Task;
  readonly #logger: Logger;
  readonly #sender: Pick<Job, "caller" | "credential">;
  /** Stops the run. */
  readonly #stop = new AbortController();
  /** Set once this process is to write no more. */
  #released = false;
  readonly #onChange: (() => void)[] = [];
  #progressed = false;

  /** `onProgress` is called once the task has shown that it does not kill its process at once: `held` if it is stuck. */
  constructor(
    private readonly deps: ExecutionDeps,
    private readonly lease: Lease<Task>,
    private readonly onProgress: (held?: boolean) => void,
  ) {
    this.#task = lease.task;
    this.#logger = deps.loggerFor(lease.task);
    this.#sender = deps.secrets.senderOf(lease.task);
  }

  /** Stops the run and leaves the task to be recovered. */
  readonly release = (): void => {
    this.#released = true;
    this.deps.secrets.forget(secretsIdOf(this.#task));
    this.#stop.abort(handedOver());
  };

  async run(): Promise<void> {
    const { repository, stopper } = this.deps;
    const { id } = this.#task;
    const unlisten = repository.events.listen(id, (event) => {
      if (event.type === "changed" && event.task) this.#accept(event.task);
    });
    this.lease.signal?.addEventListener("abort", this.release);
    try {
      const earlier = await this.#earlierTask();
      // It was answered after this task was leased, and the store hands it out first.
      if (earlier?.state === "working") return;
      const refusal = this.#refusal(earlier);
      await this.#update((task) => {
        if (!isRunnable(task.state) || task.ending) return undefined;
        if (refusal) return { ...task, ending: { ...refusal, since: Date.now() } };
        const started =
          task.state === "working" && !task.status.errorCode ? task : withStatus(task, "working", "Working…");
        return { ...started, attempts: task.attempts + 1 };
      });
      if (this.#task.ending) await stopper.finish(this.#task, this.#sender.credential ?? undefined);
      else if (isRunnable(this.#task.state)) await this.#settle(await this.#execute());
    } finally {
      unlisten();
      this.lease.signal?.removeEventListener("abort", this.release);
    }
  }

  /** For a task that has not started: the one before it in its conversation that has started and not ended. */
  async #earlierTask(): Promise<Task | undefined> {
    const { state, joinedConversation, owner, contextId } = this.#task;
    if (state !== "submitted" || !joinedConversation) return undefined;
    return openTaskIn(this.deps.repository.store, {
      owner,
      contextId,
      states: ["working", "input-required", "auth-required", "sleeping"],
    });
  }

  /** Why this task must not run, if there is a reason. */
  #refusal(waiting: Task | undefined): TaskEnding | undefined {
    const { attempts } = this.#task;
    if (attempts >= this.deps.limits.maxAttempts) {
      const text = `The agent stopped ${attempts} times while running this task, so it is given up.`;
      return { state: "failed", text, errorCode: "too_many_attempts" };
    }
    if (!waiting) return undefined;
    // A retry that were rejected would lose the steps that it has taken over.
    const state = this.#task.retryOf ? "failed" : "rejected";
    if (waiting.state === "sleeping") {
      const which = this.#task.byIdOnly ? "another task" : `task ${waiting.id}`;
      const text = `This conversation is held by ${which}, which is waiting. Let it end or cancel it, or use another conversation.`;
      return { state, text, errorCode: "conversation_waiting" };
    }
    const which = this.#task.byIdOnly ? "another task, which must name its taskId" : `task ${waiting.id}`;
    const text = `This conversation waits for a reply to ${which}, and this message is not one. Answer or cancel that task, then send it again.`;
    return { state, text, errorCode: "conversation_waiting" };
  }

  async #execute(): Promise<Outcome> {
    const { repository, engine, callerLimits, keepsContent } = this.deps;
    const { lease } = this;
    const unpack = (text: string) => this.#retryingOutages(() => repository.packer.unpack(text, true));
    const packer = { pack: repository.packer.pack, unpack };
    const task = await withInputs(this.#task, packer);
    const listeners = repository.listeners.flatMap((listener) => listener.runStarted?.(task, this.#logger) ?? []);
    const feed = new LiveFeed(repository.events, task.id);
    try {
      const outcome = await engine.execute({
        task,
        threadId: threadOf(task, lease.inherited),
        durable: repository.store.durable,
        steps: lease.steps,
        memory: lease.memory,
        packer,
        save: (write) => this.#save(write),
        signal: this.#stop.signal,
        ...this.#sender,
        parentBudget: task.terms.share && {
          granted: () => this.#task.terms.share ?? {},
          request: (needs, signal) => this.#askForMore(needs, signal),
        },
        callerShare: callerLimits.capsSpending
          ? () => this.#retryingOutages(() => callerLimits.shareOf(this.#task))
          : undefined,
        pendingEvents: async () => (await this.#retryingOutages(() => repository.store.get(task.id)))?.events ?? [],
        timeline: keepsContent && {
          keepsContent: keepsContent(),
          onStart: (timeline) => Object.assign(repository.events.live.get(task.id) ?? {}, { timeline }),
        },
        items: repository.store.items,
        traceNodes: listeners.some((listener) => listener.traceNodes),
        traceHeaders: listeners.find((listener) => listener.traceHeaders)?.traceHeaders,
        logger: this.#logger,
        onEvent: (event) => {
          for (const listener of listeners) listener.onEvent?.(event);
          feed.push(event);
        },
      });
      for (const listener of listeners) listener.onOutcome?.(outcome);
      return outcome;
    } finally {
      feed.close();
    }
  }

  async #save({ progress, takenEvents, ...write }: RunWrite): Promise<void> {
    const isNew = !this.#progressed && [...write.steps].some(([key, text]) => text && !this.lease.steps.has(key));
    const eventsOf = ({ events }: Task) =>
      takenEvents ? events?.filter(({ id }) => !takenEvents.includes(id)) : events;
    const change: Change<Task> = (task) =>
      isFinal(task.state) ? undefined : { ...task, progress, events: eventsOf(task) };
    if (progress) await this.#update(change, write);
    else await this.#retryingOutages(() => this.lease.saveSteps(write));
    if (isFinal(this.#task.state)) throw new BradkError("lease_lost", "The task has ended.");
    if (!isNew) return;
    this.#progressed = true;
    if (this.#task.attempts > 1) await this.#update((task) => ({ ...task, attempts: 1 }));
    this.onProgress();
  }

  async #settle(outcome: Outcome): Promise<void> {
    const { result, pause } = outcome;
    if (result.error?.code === "lease_lost") {
      // Being handed over is not the task's fault. If the lease is really gone this write is refused, as it should be.
      const kept: Change<Task> = (task) =>
        isFinal(task.state) ? undefined : { ...task, progress: outcome.progress, attempts: task.attempts - 1 };
      await this.deps.repository.updateLeased(this.lease, kept, outcome.timeline).catch(() => {});
      return;
    }
    if (outcome.stuck) this.#logger.error({ code: "graph_changed" }, result.content);
    if (outcome.stuck && !pause) return this.#hold(outcome);
    const goesOn = pause && !this.#task.ending;
    const progress = goesOn
      ? outcome.progress
      : await this.deps.stopper.releaseRemoteTasks(this.#task, outcome.progress, this.#sender.credential ?? undefined);
    // Settling sets attempts to 0, so a write that is tried again after its answer was lost changes nothing.
    const settle: Change<Task> = (task) =>
      task.attempts > 0 ? settled(task, { ...outcome, progress }, this.deps.questions) : undefined;
    const { memory, timeline } = outcome;
    const pieces = [...(memory?.pieces ?? []), ...(timeline?.pieces ?? [])];
    // The conversation remembers a turn only together with its answer, so after a cancel the write is made without it.
    await this.#update((task) => (task.ending ? undefined : settle(task)), { ...memory, ...timeline, pieces });
    if (this.#task.attempts > 0) await this.#update(settle, timeline);
    for (const listener of this.deps.repository.listeners)
      listener.runSettled?.(this.#task, { ...outcome, progress }, this.#logger);
  }

  /** Keeps a half-run task as it is until the process ends, or for a while where another replica may have the older code. */
  async #hold({ result, progress, timeline }: Outcome): Promise<void> {
    await this.#update((task) => {
      if (task.state !== "working" || task.ending) return undefined;
      return { ...withStatus(task, "working", result.content, result.error?.code), progress, attempts: 0 };
    }, timeline);
    this.onProgress(true);
    const waitMs = this.deps.repository.events.shared ? HOLD_MS : LONGEST_TIMER_MS;
    await delay(waitMs, undefined, { signal: this.#stop.signal, ref: false }).catch(() => {});
  }

  /** Tells the calling agent that the task's share is spent, and waits until it has granted more. */
  async #askForMore(needs: Resource[], signal: AbortSignal): Promise<void> {
    const share = JSON.stringify(this.#task.terms.share);
    await this.#update((task) =>
      task.needs || JSON.stringify(task.terms.share) !== share ? undefined : { ...task, needs },
    );
    const poll = this.deps.repository.events.poll(this.#task.id, 1000);
    try {
      while (this.#task.needs) await unlessAborted(new Promise<void>((wake) => this.#onChange.push(wake)), signal);
    } finally {
      clearInterval(poll);
    }
  }

  async #update(change: Change<Task>, write?: LeaseWrite): Promise<void> {
    this.#accept(await this.#retryingOutages(() => this.deps.repository.updateLeased(this.lease, change, write)));
  }

  #accept(task: Task): void {
    if (task.revision <= this.#task.revision) return;
    this.#task = task;
    if (task.ending) this.#stop.abort(new BradkError("canceled", task.ending.text));
    for (const wake of this.#onChange.splice(0)) wake();
  }

  /** A result in hand is worth waiting for the store to come back: it may be an approved action's. */
  async #retryingOutages<T>(operation: () => Promise<T>): Promise<T> {
    for (let tries = 1; ; tries++) {
      try {
        return await operation();
      } catch (error) {
        if (!BradkError.is(error, "store_unavailable")) throw error;
        if (tries === 1) this.#logger.warn({ err: error }, "The store is unavailable. The task waits for it.");
      }
      await delay(backoffMs(tries, { firstMs: 100, maxMs: 2000 }));
      if (this.#released) throw handedOver();
    }
  }
}
