import { BradkError } from "../errors.js";
import { UntrackedFields } from "../langgraph/untracked.js";
import { healthOf } from "../net/health-board.js";
import { type Part, queryOf } from "../parts.js";
import type { UnfinishedTurn } from "../questions/actions.js";
import { piecesOf } from "../secrets/find-secrets.js";
import type { Redactor } from "../secrets/redactor.js";
import type { Settings } from "../settings/settings.js";
import { tighter } from "../usage/budget.js";
import { ActionLog } from "./action-log.js";
import { Budget } from "./budget.js";
import { CallLog } from "./call-log.js";
import { Checkpoints } from "./checkpoints.js";
import { RunControl } from "./control.js";
import type { ConversationMemory } from "./conversation-memory.js";
import type { ContextTrimmed } from "./events.js";
import type { Job, RunWrite } from "./job.js";
import { Journal } from "./journal.js";
import { Observer } from "./observer.js";
import { Output } from "./output.js";
import type { Program, Values } from "./program.js";
import { Questions } from "./questions.js";
import { RetryPoint } from "./retry-point.js";
import { firstIdOf, type Progress, type RemoteTask, type Task } from "./task.js";
import { TaskFiles } from "./task-files.js";
import { Timeline } from "./timeline.js";
import { WaitGroups } from "./wait-groups.js";
import { WriteQueue } from "./write-queue.js";

/** What all the runs of one agent share. None of it changes. */
export interface AgentSetup {
  /** The name that the agent's own usage is billed under. */
  name: string;
  program: Program;
  settings: Settings;
  /** Removes the secrets of the config and the environment. */
  redactor(): Redactor;
}

/** One execution of a job. It makes the parts that hold the run's state, and stores their progress when they change. */
export class Run {
  readonly control: RunControl;
  readonly writes = new WriteQueue((write) => this.#write(write));
  readonly journal: Journal;
  readonly checkpoints: Checkpoints;
  readonly timeline: Timeline;
  readonly files: TaskFiles;
  readonly retryPoint: RetryPoint;
  readonly output: Output;
  readonly budget: Budget;
  readonly actions: ActionLog;
  readonly waits: WaitGroups;
  readonly questions: Questions;
  readonly calls: CallLog;
  readonly observer: Observer;
  readonly task: Task;
  /** How many passes through the graph have ended with a question. */
  readonly pass: number;
  /** The remote conversations that a call is using now. */
  readonly busyContexts = new Set<string>();
  /** The nodes that have started, by their graph's namespace and step. */
  readonly nodesRun = new Map<string, string[]>();
  /** The ids of the pending events that a wait of this run has taken. */
  readonly claimedEvents = new Set<string>();
  /** The data and files that go with the questions which it relays, by their ids. */
  readonly questionParts = new Map<string, Part[] | undefined>();
  /** What the conversation had when the run began. Undefined when it remembers nothing. */
  memory: ConversationMemory | undefined;
  /** The tasks that other agents are running for this one, which a cancel has to reach. */
  remoteTasks: Progress["remoteTasks"];
  /** The root state after the last finished step. */
  state: Values = {};
  /** The same with its untracked fields, for the answer alone. */
  wholeState: Values = {};
  readonly untracked = new UntrackedFields();
  /** It is stored with the next change of the bill. */
  contextTrimmed: ContextTrimmed | undefined;
  /** Without a durable store, checkpoints are written only once it has paused or failed. */
  hasStopped = false;
  #redactor: Redactor | undefined;
  #hasNewActions = false;
  #savesTimeline = false;

  constructor(
    readonly agent: AgentSetup,
    readonly job: Job,
  ) {
    const { progress, terms, pause, liveTokens } = job.task;
    const { ledger = {}, activeMs = 0, remoteTasks = {}, actions = {}, verdicts, contextTrimmed } = progress ?? {};
    const { maxTokens, maxCost, maxToolCalls, taskTimeout } = agent.settings.limits;
    const limits = tighter({ tokens: maxTokens, cost: maxCost, toolCalls: maxToolCalls }, terms.limits);
    this.task = job.task;
    this.pass = pause?.pass ?? 0;
    this.remoteTasks = remoteTasks;
    this.contextTrimmed = contextTrimmed;
    this.control = new RunControl(Math.min(taskTimeout * 1000, terms.timeoutMs ?? Infinity), activeMs, job.signal);
    this.journal = new Journal(job, this.writes);
    this.checkpoints = new Checkpoints(this.pass, job.packer, job.durable);
    this.files = new TaskFiles(this.journal, job, this.pass);
    this.retryPoint = new RetryPoint(this.journal, job.task.id);
    this.timeline = new Timeline(
      job.timeline && {
        runKey: String(job.task.revision).padStart(9, "0"),
        keepsContent: job.timeline.keepsContent,
        places: this.journal.places,
        packer: job.packer,
        redactor: this.redactor,
        signal: this.control.signal,
        flush: () => {
          this.#savesTimeline = true;
          void this.writes.flush();
        },
      },
    );
    job.timeline?.onStart(() => this.timeline.unsaved());
    this.output = new Output(
      (event) => void (this.control.hasEnded || job.onEvent(event)),
      (node) => liveTokens && agent.program.writesAnswer(node, this.state),
      this.redactor,
    );
    // After the writes, so that the store knows all that this task has spent.
    const { callerShare: read } = job;
    const callerShare = read && (() => this.writes.last.then(read));
    this.budget = new Budget(agent.name, ledger, limits, job.parentBudget, callerShare, this.control, () => {
      this.output.emit({ type: "usage", usage: this.budget.bill });
      this.#saveProgress();
    });
    for (const wait of pause?.waits ?? []) {
      if (wait.kind === "agent" && wait.share) this.budget.restore(wait.source, wait.share);
    }
    this.actions = new ActionLog(actions, verdicts, this.journal.places, () => this.#saveActions());
    this.waits = new WaitGroups(this.control);
    this.questions = new Questions(this.journal, this.control, this.timeline, this.retryPoint, this.waits, pause?.key);
    this.calls = new CallLog(this.journal, this.questions, this.control);
    const options = { prices: agent.settings.prices, health: healthOf(agent.settings), traceNodes: job.traceNodes };
    this.observer = new Observer(this.control, this.budget, this.output, this.timeline, this.redactor, options);
  }

  /** Removes the agent's secrets and the caller's credential. */
  readonly redactor = (): Redactor =>
    (this.#redactor ??= this.agent.redactor().and(piecesOf(this.job.credential ?? "")));

  get progress(): Progress {
    const { contextTrimmed } = this;
    return {
      ledger: this.budget.ledger,
      activeMs: this.control.activeMs,
      remoteTasks: this.remoteTasks,
      ...(contextTrimmed && { contextTrimmed }),
      ...(Object.keys(this.actions.all).length > 0 && { actions: this.actions.all }),
      ...(this.memory && { memory: this.task.progress?.memory ?? this.memory.mark }),
      ...(this.actions.verdicts && { verdicts: this.actions.verdicts }),
      ...(!this.journal.isFormat1 && { format: 2 }),
    };
  }

  /** See `RunContext.unfinishedTurns`. */
  get unfinishedTurns(): UnfinishedTurn[] {
    return this.memory?.found.unfinished?.filter(({ taskId }) => taskId !== firstIdOf(this.task)) ?? [];
  }

  /** Whether this is a retry, and other turns have changed the conversation since the task that it goes on from began. */
  get isOvertaken(): boolean {
    return this.task.retryOf !== undefined && this.progress.memory !== this.memory?.mark;
  }

  get #turnsWithOwn(): UnfinishedTurn[] {
    const turn = {
      taskId: firstIdOf(this.task),
      query: queryOf(this.task.messages[0]),
      actions: Object.values(this.actions.all),
    };
    return [...this.unfinishedTurns, turn];
  }

  /** Notes the remote task that is billed under `source`, or, with undefined, that it has ended. */
  setRemoteTask(source: string, task: RemoteTask | undefined): void {
    const { [source]: _previous, ...others } = this.remoteTasks;
    this.remoteTasks = task ? { ...others, [source]: task } : others;
    this.#saveProgress();
  }

  /** Removes a pending event from the task, in one write with all that the journal has noted. */
  removeEvent(id: string): Promise<void> {
    this.writes.next.takenEvents = [...(this.writes.next.takenEvents ?? []), id];
    this.writes.next.progress = this.progress;
    return this.writes.flush();
  }

  #saveProgress(): void {
    if (this.control.hasEnded) return;
    this.writes.next.progress = this.progress;
    void this.writes.flush();
  }

  /** An action is added to the conversation at once, since this process may be gone before the task ends. */
  #saveActions(): void {
    this.#hasNewActions ||= !this.control.hasEnded;
    this.#saveProgress();
  }

  #addActionsTo(write: RunWrite, memory: ConversationMemory): void {
    const changed = memory.withUnfinished(this.#turnsWithOwn);
    write.memory = changed.memory;
    write.pieces.push(...changed.pieces);
    this.#hasNewActions = false;
  }

  /** A run that cannot record what it does must not go on. */
  async #write(write: RunWrite): Promise<void> {
    try {
      if (this.job.durable || this.hasStopped) this.checkpoints.addUnsavedTo(write);
      if (this.memory && this.#hasNewActions) this.#addActionsTo(write, this.memory);
      if (!write.progress && write.steps.size === 0 && !this.#savesTimeline) return;
      this.#savesTimeline = false;
      this.timeline.addUnsavedTo(write);
      await this.job.save(write);
    } catch (cause) {
      const message = "The task could not be stored.";
      throw this.control.stop(BradkError.is(cause) ? cause : new BradkError("store_unavailable", message, { cause }));
    }
  }
}
