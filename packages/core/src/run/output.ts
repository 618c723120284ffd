import type { LangGraphRunnableConfig } from "@langchain/langgraph";
import { isPause, messageOf } from "../errors.js";
import type { Redactor } from "../secrets/redactor.js";
import type { ActivityEvent, AnswerWriter, LiveEvent } from "./events.js";

/** What is known of an activity when it starts. */
export type ActivityStart = Pick<ActivityEvent, "type" | "id" | "parentId" | "name" | "input" | "provider">;

/** The clock of an activity's `at`. */
export const now = () => performance.timeOrigin + performance.now();

/** What a run reports while it works: status texts, the live answer, and the start and end of each activity. */
export class Output {
  /** The activities that have started and not ended, by id. */
  readonly open = new Map<string, ActivityEvent>();
  /** For each LangChain run that is not an activity, the activity that it is inside. */
  readonly #within = new Map<string, string | undefined>();
  /** The namespaces of the nodes whose models' text is never live. */
  readonly heldBack = new Set<string>();
  #lastStatus = "";
  #answering = false;

  /** `streamsAnswer` says whether the text of a node of the root graph goes to the caller live. */
  constructor(
    readonly emit: (event: LiveEvent) => void,
    private readonly streamsAnswer: (node: string) => boolean,
    private readonly redactor: () => Redactor,
  ) {}

  status(text: string): void {
    if (!text || text === this.#lastStatus) return;
    this.#lastStatus = text;
    this.emit({ type: "status", text });
  }

  /** See `RunContext.openAnswer`. */
  openAnswer(namespace: string, runId: string | undefined): AnswerWriter | undefined {
    if (this.#answering || this.heldBack.has(namespace) || this.#isInsideTool(runId)) return undefined;
    if (!this.streamsAnswer(namespace.slice(0, namespace.indexOf(":")))) return undefined;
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

  /** The activity that code running under `config` is inside. */
  activityAt({ callbacks }: LangGraphRunnableConfig): string | undefined {
    return this.#activityOf(Array.isArray(callbacks) ? undefined : callbacks?.getParentRunId());
  }

  start(start: ActivityStart): void {
    const event: ActivityEvent = { ...start, parentId: this.#activityOf(start.parentId), phase: "start", at: now() };
    this.open.set(start.id, event);
    this.emit(event);
  }

  /** Notes a LangChain run that is not reported, so that the activities inside it still find their parent. */
  startUnreported(id: string, parentId: string | undefined): void {
    this.#within.set(id, this.#activityOf(parentId));
  }

  finish(id: string, fields: Pick<ActivityEvent, "output" | "error" | "paused" | "usage">): void {
    this.#within.delete(id);
    const started = this.open.get(id);
    if (!started) return;
    this.open.delete(id);
    const { input: _input, ...identity } = started;
    this.emit({ ...identity, ...fields, phase: "end", at: now() });
  }

  fail(id: string, error: unknown): void {
    this.finish(id, isPause(error) ? { paused: true } : { error: this.redactor().text(messageOf(error)) });
  }

  #isInsideTool(runId: string | undefined): boolean {
    const activity = this.open.get(this.#activityOf(runId) ?? "");
    return activity !== undefined && (activity.type === "tool" || this.#isInsideTool(activity.parentId));
  }

  #activityOf(runId: string | undefined): string | undefined {
    return runId === undefined || this.open.has(runId) ? runId : this.#within.get(runId);
  }
}
