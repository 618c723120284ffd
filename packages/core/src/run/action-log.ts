import type { LangGraphRunnableConfig } from "@langchain/langgraph";
import { type Action, describeCall } from "../questions/actions.js";
import type { Question } from "../questions/question.js";
import { type Places, rootOf } from "./places.js";

/** The outcomes of a task's approved calls, its workers' included. */
export class ActionLog {
  /** By step, the calls that were refused or have failed, which the next approval of the same reply mentions. */
  readonly #problems = new Map<string, Set<string>>();

  constructor(
    /** By the id of the question that approved each. */
    public all: Readonly<Record<string, Action>>,
    private readonly places: Places,
    private readonly onChange: () => void,
  ) {}

  set(questionId: string, action: Action): void {
    if (this.all[questionId]?.outcome === action.outcome) return;
    this.all = { ...this.all, [questionId]: action };
    this.onChange();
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
