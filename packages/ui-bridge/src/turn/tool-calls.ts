import { setImmediate as nextTurn } from "node:timers/promises";
import type { ActivityEvent } from "@bradk/core";
import { type Approval, approvalsOf, type Task } from "@bradk/core/runtime";
import { digest, isFinal, type TimelineEntry } from "@bradk/core/spi";
import type { Connection } from "./connection.js";
import type { Call, CallResult, TurnEvent } from "./events.js";
import { questionKey } from "./request.js";

const REFUSED: CallResult = { outcome: "refused", output: "The call was not approved, and did not run." };
const FAILED: CallResult = { outcome: "failed", output: "The call failed." };
const NOT_RUN: CallResult = { outcome: "failed", output: "The call did not run." };
const CUT_SHORT: CallResult = { outcome: "failed", output: "The call was stopped, and may have taken effect." };
const SUCCEEDED: CallResult = { outcome: "succeeded", output: "The call succeeded." };

/**
 * Reports a task's tool calls to one connection. They are read from its timeline and its approvals, so `TaskService`
 * decides what the caller sees. A live activity holds more than that, and serves only as the cue to read.
 */
export class ToolCalls {
  /** Whether each call that has been reported has ended. */
  readonly #hasEnded = new Map<string, boolean>();
  #readAt = 0;

  constructor(
    private readonly connection: Connection,
    private readonly taskId: string,
  ) {}

  /** What is new, if this activity can have changed anything. */
  async after({ type, at }: ActivityEvent): Promise<TurnEvent[]> {
    const matters = type === "tool" || [...this.#hasEnded.values()].includes(false);
    if (!matters || at < this.#readAt) return [];
    // The timeline hears of a call's end just after its listeners do.
    await nextTurn();
    return this.news(await this.connection.tasks.get(this.connection.sender, this.taskId));
  }

  /** The calls that have started or ended since the last report. */
  async news(task: Task): Promise<TurnEvent[]> {
    const { tasks, sender } = this.connection;
    this.#readAt = performance.timeOrigin + performance.now();
    const { entries } = await tasks.timeline(sender, task.id, { content: false });
    const tools = new Set(entries.filter(isAttempt));
    const found: { at: number; event: TurnEvent }[] = [];

    for (const approval of approvalsOf(task)) {
      const call = { id: questionKey(task.id, approval.questionId), name: approval.tool, input: approval.arguments };
      const entry = approval.verdict === "approved" ? await this.#entryOf(approval, tools) : undefined;
      if (entry) tools.delete(entry);
      const result = approvedResult(task, approval);
      if (!this.#isNews(call, result)) continue;
      const shown = result === SUCCEEDED && entry ? withOutput(await this.#loaded(entry)) : result;
      found.push({ at: approval.at, event: { type: "call", call, result: shown } });
    }
    for (const entry of tools) {
      const result = resultOf(entry);
      if (entry.task_id !== task.id || !this.#isNews(entry, result)) continue;
      const whole = await this.#loaded(entry);
      const call = { id: entry.id, name: entry.name, input: whole.input ?? {} };
      const event = { type: "call", call, result: result === SUCCEEDED ? withOutput(whole) : result } as const;
      found.push({ at: Date.parse(entry.started_at), event });
    }
    return found.sort((a, b) => a.at - b.at).map(({ event }) => event);
  }

  #isNews({ id }: Pick<Call, "id">, result: CallResult | undefined): boolean {
    const hadEnded = this.#hasEnded.get(id);
    if (hadEnded || (hadEnded === false && !result)) return false;
    this.#hasEnded.set(id, result !== undefined);
    return true;
  }

  /** The timeline's entry for an approved call, which may be a worker's. The timeline does not name its question. */
  async #entryOf({ tool, arguments: args, at }: Approval, entries: Set<TimelineEntry>) {
    const later = [...entries].filter(({ name, started_at }) => name === tool && Date.parse(started_at) >= at);
    for (const entry of later) {
      const { input = args } = await this.#loaded(entry);
      if (digest(input) === digest(args)) return entry;
    }
    return later[0];
  }

  /** The entry with its arguments and result, where the caller may see them. */
  async #loaded(entry: TimelineEntry): Promise<TimelineEntry> {
    const { tasks, sender, hasContent } = this.connection;
    if (!hasContent) return entry;
    return (await tasks.timeline(sender, this.taskId, { entry: entry.id })).entries[0] ?? entry;
  }
}

/** Leaves out the entry that stands for a call while its approval is open or refused. The approval tells of that. */
const isAttempt = ({ kind, status, reason }: TimelineEntry) => kind === "tool" && (!reason || status === "failed");

const withOutput = ({ output = SUCCEEDED.output }: TimelineEntry): CallResult => ({ ...SUCCEEDED, output });

function resultOf({ status, reason }: TimelineEntry): CallResult | undefined {
  if (status === "running" || status === "waiting") return undefined;
  if (status === "succeeded") return SUCCEEDED;
  return status === "failed" ? (reason ? NOT_RUN : FAILED) : CUT_SHORT;
}

function approvedResult({ state, progress }: Task, { verdict, questionId }: Approval): CallResult | undefined {
  if (verdict !== "approved") return REFUSED;
  const outcome = progress?.actions?.[questionId]?.outcome;
  if (outcome === "succeeded") return SUCCEEDED;
  if (outcome === "failed") return FAILED;
  if (!isFinal(state)) return undefined;
  return outcome === "unknown" ? CUT_SHORT : NOT_RUN;
}
