import type { LangGraphRunnableConfig } from "@langchain/langgraph";
import { type Action, describeCall } from "../questions/actions.js";
import type { Question } from "../questions/question.js";
import { rootOf } from "./places.js";
import type { Run } from "./run.js";

/** What has come of a task's approved calls, its workers' included. */
export class ActionLog {
  /** By the id of the question that approved each. */
  all: Readonly<Record<string, Action>>;
  #setbacks: { step: string; sentence: string }[] = [];

  constructor(
    private readonly run: Run,
    private readonly onChange: () => void,
  ) {
    this.all = run.job.progress?.actions ?? {};
  }

  set(questionId: string, action: Action): void {
    if (this.all[questionId]?.outcome === action.outcome) return;
    this.all = { ...this.all, [questionId]: action };
    this.onChange();
  }

  /** Notes that a call did not happen as the model planned it. */
  noteSetback(config: LangGraphRunnableConfig, call: Pick<Action, "tool" | "arguments">, what: string): void {
    this.#setbacks.push({
      step: stepOf(this.run.journal.places.of(config)),
      sentence: `${describeCall(call)} ${what}. `,
    });
  }

  /** The calls of another reply are about to be decided, and earlier setbacks are known to its model. */
  forgetSetbacks(config: LangGraphRunnableConfig): void {
    const step = stepOf(this.run.journal.places.of(config));
    this.#setbacks = this.#setbacks.filter((setback) => setback.step !== step);
  }

  /** An approval's question, after what became of the calls that were planned together with its own. */
  withSetbacks(question: Question, place = ""): Question {
    const sentences = new Set(
      this.#setbacks.filter(({ step }) => step === stepOf(place)).map(({ sentence }) => sentence),
    );
    return question.approval ? { ...question, text: [...sentences].join("") + question.text } : question;
  }
}

/** The calls of one reply run in one node, or in several runs of it that `Send` started. */
function stepOf(place: string): string {
  return rootOf(place).replace(/#.*/, "");
}
