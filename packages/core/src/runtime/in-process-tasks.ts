import { AsyncResource } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import { BradkError } from "../errors.js";
import type { AgentInput } from "../parts.js";
import type { Engine } from "../run/engine.js";
import type { LiveEvent, RunResult } from "../run/events.js";
import type { Job, Outcome } from "../run/job.js";
import { billOf, type Caller, isExpired, type Task } from "../run/task.js";
import { MemoryStore } from "../store/memory-store.js";
import { isWaiting, OPEN_STATES } from "../store/store.js";
import { sumBills } from "../usage/bill.js";
import { TaskRepository } from "./task-repository.js";
import type { TaskServiceOptions } from "./task-runtime.js";
import { TaskService } from "./task-service.js";
import { timekeepers } from "./test-clock.js";

/** Options of one run. */
export interface RunOptions {
  /**
   * The conversation. Its runs take turns, remember each other when checkpoints are on, and a message to one that is
   * waiting is the reply. Without it the run stands alone.
   */
  threadId?: string;
  /** Cancels the run. */
  signal?: AbortSignal;
  /** What nodes and tools see as `currentRun().caller`. */
  caller?: Caller;
  /** Who gives this reply in `caller`'s conversation, when the question is for a role. */
  approver?: Caller;
}

/** A program limits its own runs. */
const NO_LIMITS = {
  maxRunningTasks: Infinity,
  maxWaitingTasks: Infinity,
  maxSleepingTasks: Infinity,
  maxBytesInFlight: Infinity,
  perCaller: { period: Infinity },
};
/** Nobody can ask for a task once its result is returned, so one that has ended is kept only this long. */
const KEPT_MS = 1000;

/** The way in for a runner with no server: a `TaskService` on a memory store. It needs no close. */
export class InProcessTasks {
  readonly #store: MemoryStore<Task>;
  readonly #service: TaskService;
  #prunedAt = 0;
  #runs = 0;
  /** By task, how the program that waits for it wants its job run. */
  readonly #waitedFor = new Map<string, Engine["execute"]>();

  constructor(private readonly options: Omit<TaskServiceOptions, "repository" | "loggerFor">) {
    const { engine, settings, logger } = options;
    const { limits, persistence } = settings;
    const { maxConversations } = persistence;
    this.#store = new MemoryStore<Task>({
      maxTasks: Infinity,
      maxBytes: Infinity,
      maxKeptBytes: Infinity,
      maxConversations,
    });
    const execute = (job: Job) => this.#waitedFor.get(job.task.id)?.(job) ?? engine.execute(job);
    this.#service = new TaskService({
      ...options,
      repository: new TaskRepository(this.#store, { keepsWhole: true }),
      engine: { program: engine.program, execute },
      settings: { ...settings, limits: { ...limits, ...NO_LIMITS } },
      loggerFor: () => logger,
      inProcess: true,
    });
    void this.#store.open({ logger });
    void this.#service.runtime.start();
  }

  async run(input: AgentInput, options: RunOptions, onEvent?: (event: LiveEvent) => void): Promise<RunResult> {
    if (options.signal?.aborted) return resultWithoutTask("canceled", "The task was canceled.");
    const { catchUp } = this.#service.runtime;
    timekeepers.add(catchUp);
    this.#runs++;
    try {
      return await this.#send(input, options, onEvent);
    } catch (error) {
      if (!BradkError.is(error)) throw error;
      return { ...resultWithoutTask("rejected", error.message), error: { code: error.code } };
    } finally {
      if (--this.#runs === 0) timekeepers.delete(catchUp);
      await this.#makeRoom();
    }
  }

  async sendEvent(name: string, data: unknown, { threadId: contextId, caller }: RunOptions): Promise<void> {
    const { tasks } = await this.#service.list({ caller }, { contextId, states: OPEN_STATES, limit: Infinity });
    const [task] = tasks.sort((a, b) => a.createdAt - b.createdAt);
    if (!task) throw new BradkError("not_found", "No run of that conversation is open.");
    await this.#service.sendEvent({ caller }, task.id, { name, data });
  }

  /** An expired question stays until its reply comes and is told so, or until too many conversations wait. */
  async #makeRoom(): Promise<void> {
    if (Date.now() < this.#prunedAt + KEPT_MS) return;
    this.#prunedAt = Date.now();
    await this.#store.prune({ tasksBefore: this.#prunedAt - KEPT_MS, conversationsBefore: 0 });
    const { waiting } = await this.#store.count();
    if (waiting > this.options.settings.persistence.maxConversations) await this.#service.runtime.sweep();
  }

  async #send(input: AgentInput, options: RunOptions, onEvent?: (event: LiveEvent) => void): Promise<RunResult> {
    const { threadId: contextId, signal, caller, approver } = options;
    const service = this.#service;
    const sender = { caller };
    const states = ["working", "input-required", "auth-required"] as const;
    const open = contextId === undefined ? undefined : await service.list(sender, { contextId, states, limit: 1 });
    const asking = open?.tasks.find(({ pause }) => pause && pause.via !== "wait");
    if (asking && isExpired(asking)) return resultOf(await service.expire(sender, asking.id));

    let running: Promise<Outcome> | undefined;
    // Bound, so that the graph runs in the async context of the code that waits for it.
    const execute = AsyncResource.bind(async (job: Job) => {
      const own = { signal, traceNodes: job.task.liveTokens, onEvent: onEvent ?? (() => {}) };
      running = this.options.engine.execute({ ...job, ...own });
      const { memory, stuck, ...outcome } = await running;
      // A `lease_lost` here comes from the program's signal. Passed on, it would have the task run again for ever.
      outcome.result = { ...outcome.result, error: undefined };
      if (outcome.pause?.via === "wait") running = undefined;
      // Nobody would be there for the result of a task that woke while its question is open.
      else if (outcome.pause) outcome.pause = { ...outcome.pause, waits: undefined };
      // No rollback can come for a stuck task, and no next turn for a run that stands alone.
      return { ...outcome, stuck: stuck && !!outcome.pause, memory: contextId === undefined ? undefined : memory };
    });
    const amend = (task: Task) => {
      this.#waitedFor.set(task.id, execute);
      return task;
    };
    const message = { ...input, messageId: input.messageId ?? randomUUID() };
    const submission = { message, contextId, taskId: asking?.id, liveTokens: !!onEvent, direct: true, amend };
    // `amend` is for a task's own caller alone.
    if (asking && approver) amend(asking);
    const from = asking && approver ? { caller: approver } : sender;
    const { task, watcher } = await service.submit({ ...submission, sender: from }, {});

    // One that has ended already needs no cancel.
    const cancel = () => service.cancel(sender, task.id).catch(() => {});
    const cancelIfQueued = () => running ?? cancel();
    if (signal?.aborted) cancelIfQueued();
    signal?.addEventListener("abort", cancelIfQueued);
    const settled = (await watcher.settled()) ?? task;
    signal?.removeEventListener("abort", cancelIfQueued);
    if (this.#waitedFor.get(task.id) === execute) this.#waitedFor.delete(task.id);
    if (contextId === undefined && isWaiting(settled.state)) await cancel();
    return resultOf(settled, (await running)?.result);
  }
}

/** A task's status names the approved actions that ran. Only its run has the question and the cause of a failure. */
function resultOf(task: Task, ran?: Outcome["result"]): RunResult {
  const { state, status, answer } = task;
  const content = answer?.text ?? status.text;
  const taskStatus = state === "submitted" || state === "working" || state === "sleeping" ? "failed" : state;
  if (ran?.taskStatus === state) return { ...ran, taskStatus, content };
  return { taskStatus, content, ...(status.errorCode && { error: { code: status.errorCode } }), usage: billOf(task) };
}

function resultWithoutTask(taskStatus: RunResult["taskStatus"], content: string): RunResult {
  return { taskStatus, content, usage: sumBills([]) };
}
