import { isDeepStrictEqual } from "node:util";
import type { LangGraphRunnableConfig } from "@langchain/langgraph";
import { digest } from "../digest.js";
import { type Action, type Approval, describeCall } from "../questions/actions.js";
import type { Question } from "../questions/question.js";
import { isWithin, type Places, rootOf } from "./places.js";

/** An approval of a call that is about to start. `role` is the one that its question was for. */
type Clearance = Pick<Action, "tool" | "arguments"> & { by?: string; role?: string };

/** The outcomes of a task's approved calls, its workers' included. */
export class ActionLog {
  /** By step, the calls that were refused or have failed, which the next approval of the same reply mentions. */
  readonly #problems = new Map<string, Set<string>>();

  /** Who approved each call that is running, by its place. */
  readonly #approvers = new Map<string, string>();

  /** The approvals whose tools have not started yet, by the place of their step. */
  readonly #clearances = new Map<string, Clearance>();

  constructor(
    /** By the id of the question that approved each. */
    public all: Readonly<Record<string, Action>>,
    /** The verdicts that workers have reported, by the same ids. */
    public verdicts: Readonly<Record<string, Approval>> | undefined,
    private readonly places: Places,
    private readonly onChange: () => void,
  ) {}

  set(questionId: string, action: Action): void {
    if (isDeepStrictEqual(this.all[questionId], action)) return;
    this.all = { ...this.all, [questionId]: action };
    this.onChange();
  }

  setVerdict(approval: Approval): void {
    if (this.verdicts?.[approval.questionId]?.at === approval.at) return;
    this.verdicts = { ...this.verdicts, [approval.questionId]: approval };
    this.onChange();
  }

  /** A verdict on a question that is still open was never given. */
  withdrawVerdict(questionId: string): void {
    const { [questionId]: withdrawn, ...others } = this.verdicts ?? {};
    if (withdrawn) this.verdicts = others;
  }

  /** Notes the approval of the call that runs as the step at `config`. */
  noteApproval(config: LangGraphRunnableConfig, clearance: Clearance): void {
    const place = this.places.of(config);
    this.#clearances.set(place, clearance);
    if (clearance.by !== undefined) this.#approvers.set(place, clearance.by);
  }

  /** The approvals of exactly this call, which starts at `config`. Each is given once. */
  takeApprovals(config: LangGraphRunnableConfig, tool: string, input: unknown): Pick<Clearance, "by" | "role">[] {
    const args = typeof input === "object" && input ? { ...input } : { input };
    return [...this.#clearances].flatMap(([place, { by, role, ...call }]) => {
      const isIts = call.tool === tool && isWithin(this.places.of(config), place);
      if (!isIts || digest(call.arguments) !== digest(args)) return [];
      this.#clearances.delete(place);
      return { by, role };
    });
  }

  /** Who approved the innermost approved call that `config` is inside. */
  approverAt(config: LangGraphRunnableConfig): string | undefined {
    return [...this.#approvers].findLast(([place]) => isWithin(this.places.of(config), place))?.[1];
  }

  /** Notes that a call did not happen as the model planned it. */
  noteProblem(config: LangGraphRunnableConfig, call: Pick<Action, "tool" | "arguments">, what: string): void {
    const step = stepOf(this.places.of(config));
    this.#problems.set(step, new Set(this.#problems.get(step)).add(`${describeCall(call)} ${what}. `));
  }

  /** Starts the calls of another reply, whose model has been told of the earlier problems. */
  forgetProblems(config: LangGraphRunnableConfig): void {
    this.#problems.delete(stepOf(this.places.of(config)));
  }

  /** An approval's question, after what became of the calls that were planned together with its own. */
  withProblems(question: Question, place = ""): Question {
    const sentences = this.#problems.get(stepOf(place)) ?? [];
    return question.approval ? { ...question, text: [...sentences].join("") + question.text } : question;
  }
}

/** The calls of one reply run in one node, or in several runs of it that `Send` started. */
function stepOf(place: string): string {
  return rootOf(place).replace(/#.*/, "");
}
