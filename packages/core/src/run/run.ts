import { setMaxListeners } from "node:events";
import { BradkError } from "../errors.js";
import type { Program, StoredMemory, Values } from "./program.js";
import type { UnfinishedTurn } from "../questions/actions.js";
import { consoleLogger, type Logger } from "../logger.js";
import { LONGEST_TIMER_MS } from "../net/signals.js";
import { queryOf } from "../parts.js";
import type { Settings } from "../settings/settings.js";
import { agentBill, type Bill, type Ledger, NO_USAGE, sumBills } from "../usage/bill.js";
import { Budget, tighter } from "../usage/budget.js";
import { ActionLog } from "./action-log.js";
import type { AnswerWriter } from "./current-run.js";
import type { ContextTrimmed, LiveEvent } from "./events.js";
import type { Job, Progress, RemoteTask } from "./job.js";
import { Journal } from "./journal.js";
import { Observer } from "./observer.js";
import { Questions } from "./questions.js";
import { CallLog } from "./recorded-call.js";
import { serialize } from "../codec/serialization.js";

/** What all the runs of one agent share. None of it changes. */
export interface AgentSetup {
  /** The name that the agent's own usage is billed under. */
  name: string;
  program: Program;
  settings: Settings;
}

const OWN = "own";
const REMEMBERED = "remembered fields";

/** All that belongs to one execution of a job. Nothing about a run lives anywhere else. */
export class Run {
  readonly #abort = new AbortController();
  readonly signal: AbortSignal = this.#abort.signal;
  readonly settings: Settings;
  readonly logger: Logger;
  readonly journal: Journal;
  readonly budget: Budget;
  readonly observer = new Observer(this);
  /** The remote conversations that a call is using now. */
  readonly busyContexts = new Set<string>();
  readonly questions = new Questions(this);
  readonly calls = new CallLog(this);
  readonly actions: ActionLog;
  /** The nodes that have started, by their graph's namespace and step. */
  readonly nodesRun = new Map<string, string[]>();
  /** What the conversation had when the run began. Undefined when it remembers nothing. */
  memory: StoredMemory | undefined;
  /** The root state after the last finished step. */
  state: Values = {};
  #ledger: Ledger;
  #remoteTasks: Progress["remoteTasks"];
  #contextTrimmed: ContextTrimmed | undefined;
  readonly #started = performance.now();
  readonly #timeoutMs: number;
  readonly #inFlight = new Set<Promise<unknown>>();
  #savingMemory = Promise.resolve();
  #lastStatus = "";
  #answering = false;
  #ended = false;
  readonly #timer: NodeJS.Timeout;
  readonly #onAbort = () => this.stop(this.job.signal?.reason);

  constructor(
    readonly agent: AgentSetup,
    readonly job: Job,
  ) {
    setMaxListeners(0, this.signal);
    this.settings = agent.settings;
    this.logger = job.logger ?? consoleLogger;
    this.#ledger = { [OWN]: agentBill(agent.name, NO_USAGE), ...job.progress?.ledger };
    this.#remoteTasks = job.progress?.remoteTasks ?? {};
    this.#contextTrimmed = job.progress?.contextTrimmed;
    this.journal = new Journal(job, (key, value) => this.#stored(job.storage.saveStep(key, value)));
    this.actions = new ActionLog(this, () => this.#saveActions());

    const { maxTokens, maxCost, maxToolCalls, taskTimeout } = this.settings.limits;
    const limits = tighter({ tokens: maxTokens, cost: maxCost, toolCalls: maxToolCalls }, job.limits ?? {});
    this.budget = new Budget(limits, () => this.#ledger, this.signal, job.sponsor);
    this.#timeoutMs = Math.min(taskTimeout * 1000, job.limits?.timeoutMs ?? Infinity);
    this.#timer = setTimeout(() => this.#timeOut(), Math.min(this.remainingMs, LONGEST_TIMER_MS));

    if (job.signal?.aborted) this.#onAbort();
    job.signal?.addEventListener("abort", this.#onAbort);
  }

  get progress(): Progress {
    const activeMs = Math.round((this.job.progress?.activeMs ?? 0) + performance.now() - this.#started);
    const contextTrimmed = this.#contextTrimmed;
    return {
      ledger: this.#ledger,
      activeMs,
      remoteTasks: this.#remoteTasks,
      ...(contextTrimmed && { contextTrimmed }),
      ...(Object.keys(this.actions.all).length > 0 && { actions: this.actions.all }),
      ...(!this.journal.isFormat1 && { format: 2 }),
    };
  }

  /** See `RunContext.unfinishedTurns`. */
  get unfinishedTurns(): UnfinishedTurn[] {
    return this.memory?.unfinished?.filter(({ taskId }) => taskId !== this.job.taskId) ?? [];
  }

  get bill(): Bill {
    return sumBills(Object.values(this.#ledger));
  }

  get remainingMs(): number {
    return Math.max(0, this.#timeoutMs - this.progress.activeMs);
  }

  /** Ends the run for `reason`, and aborts all that it has in flight. */
  stop(reason: unknown): void {
    this.#abort.abort(
      BradkError.is(reason) ? reason : new BradkError("canceled", "The task was canceled.", { cause: reason }),
    );
  }

  /** Lets go of the job. Nodes that outlive the run can neither report nor start anything. */
  end(): void {
    this.observer.closeAll();
    this.#ended = true;
    clearTimeout(this.#timer);
    this.job.signal?.removeEventListener("abort", this.#onAbort);
    if (this.#inFlight.size > 0) this.stop(undefined);
  }

  emit(event: LiveEvent): void {
    if (!this.#ended) this.job.onEvent(event);
  }

  status(text: string): void {
    if (!text || text === this.#lastStatus) return;
    this.#lastStatus = text;
    this.emit({ type: "status", text });
  }

  /** Reports a state's meaning while it is "working". An early "completed" is not the result, so it is dropped. */
  preview(state: object): void {
    this.status(this.agent.program.statusOf({ ...state }));
  }

  /** See `RunContext.openAnswer`. */
  openAnswer(namespace: string, activityId: string | undefined): AnswerWriter | undefined {
    if (!this.job.liveTokens || this.#answering || this.observer.isInsideTool(activityId)) return undefined;
    if (!this.agent.program.writesAnswer(namespace.slice(0, namespace.indexOf(":")), this.state)) return undefined;
    this.#answering = true;
    let offset = 0;
    let open = true;
    return {
      write: (text) => {
        if (!open || !text) return;
        this.emit({ type: "token", text, offset });
        offset += text.length;
      },
      close: () => {
        if (open) this.#answering = false;
        open = false;
      },
    };
  }

  /** Resolves when another call may start. If none ever may, the whole run stops, whoever catches the error. */
  async admit(call: "model" | "tool", take: () => void = () => {}): Promise<void> {
    this.throwIfOver();
    await this.orStop(this.budget.admit(call === "model" ? ["tokens", "cost"] : ["toolCalls"], take));
  }

  countToolCall(toolCalls: 1 | -1): void {
    this.charge({ ...agentBill(this.agent.name, NO_USAGE), toolCalls });
  }

  /** Nothing may start once the run was stopped, or has paused without waiting for the node that asks. */
  throwIfOver(): void {
    if (this.#ended) this.stop(undefined);
    this.signal.throwIfAborted();
  }

  /** Stops the run if `work` fails. */
  async orStop<T>(work: Promise<T>): Promise<T> {
    try {
      return await work;
    } catch (error) {
      this.stop(error);
      throw this.signal.reason;
    }
  }

  /** Adds to what this agent has spent itself. */
  charge(bill: Bill): void {
    this.setBill(OWN, sumBills([...(this.#ledger[OWN] ? [this.#ledger[OWN]] : []), bill]));
  }

  /** Sets what `source` has spent in all. Setting rather than adding is what makes a replay count once. */
  setBill(source: string, bill: Bill): void {
    this.#ledger = { ...this.#ledger, [source]: bill };
    this.budget.changed();
    this.emit({ type: "usage", usage: this.bill });
    this.#saveProgress();
  }

  /** Notes a remote task that a cancel has to reach, or, with undefined, that it has ended. */
  setRemoteTask(source: string, task: RemoteTask | undefined): void {
    const { [source]: _previous, ...others } = this.#remoteTasks;
    this.#remoteTasks = task ? { ...others, [source]: task } : others;
    this.#saveProgress();
  }

  /** Notes what a model call had to leave out. It is stored with that call's bill. */
  noteTrimmed({ droppedMessages, shortenedResults }: ContextTrimmed): void {
    this.#contextTrimmed = {
      droppedMessages: Math.max(droppedMessages, this.#contextTrimmed?.droppedMessages ?? 0),
      shortenedResults: Math.max(shortenedResults, this.#contextTrimmed?.shortenedResults ?? 0),
    };
  }

  /** The state fields that the next turn keeps. */
  get remembered(): string[] {
    const fields = this.journal.readPlain(REMEMBERED)?.value;
    return Array.isArray(fields) ? fields : [];
  }

  remember(field: string): void {
    if (this.remembered.includes(field)) return;
    this.journal.alongside(this.journal.writePlain(REMEMBERED, [...this.remembered, field]));
  }

  /** Runs a step so that a pause can wait for it. */
  track<T>(work: () => Promise<T>): Promise<T> {
    const promise = work().finally(() => this.#inFlight.delete(promise));
    this.#inFlight.add(promise);
    return promise;
  }

  /** Resolves when no step is running and all that was recorded is stored. */
  async idle(): Promise<void> {
    while (this.#inFlight.size > 0) await Promise.allSettled(this.#inFlight);
    await this.journal.settled();
  }

  #saveProgress(): void {
    if (!this.#ended) this.journal.alongside(this.#stored(this.job.storage.saveProgress(this.progress)));
  }

  /** The conversation learns of an action at once, since nothing may be left to tell it when the task ends. */
  #saveActions(): void {
    const { memory, job } = this;
    if (!memory || this.#ended) return void this.#saveProgress();
    const turn = { taskId: job.taskId, query: queryOf(job.input), actions: Object.values(this.actions.all) };
    const stored = { ...memory, unfinished: [...this.unfinishedTurns, turn] };
    this.#savingMemory = this.#savingMemory.then(async () =>
      job.storage.saveProgress(this.progress, await serialize(stored)),
    );
    this.journal.alongside(this.#stored(this.#savingMemory));
  }

  /** A run that cannot record what it does must not go on. */
  #stored(write: Promise<void>): Promise<void> {
    const cannotStore = (cause: unknown) => {
      throw BradkError.is(cause)
        ? cause
        : new BradkError("store_unavailable", "The task could not be stored.", { cause });
    };
    return this.orStop(write.catch(cannotStore));
  }

  #timeOut(): void {
    const spent = `${(this.progress.activeMs / 1000).toFixed(1)} s was spent`;
    this.stop(
      new BradkError(
        "budget_exceeded",
        `The budget ran out: task-timeout is ${this.#timeoutMs / 1000} s, and ${spent}.`,
      ),
    );
  }
}
