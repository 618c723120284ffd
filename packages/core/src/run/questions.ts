import { setTimeout as delay } from "node:timers/promises";
import { GraphInterrupt, type LangGraphRunnableConfig } from "@langchain/langgraph";
import { graphChanged } from "../errors.js";
import type { Answerer, Pause } from "../questions/question.js";
import { isObjection } from "../questions/reply.js";
import { describeWaits, type Wait } from "../questions/wait.js";
import type { RunControl } from "./control.js";
import type { Journal } from "./journal.js";
import { isWithin, rootOf, sentIndex } from "./places.js";
import type { RetryPoint } from "./retry-point.js";
import type { Timeline } from "./timeline.js";
import type { WaitGroups } from "./wait-groups.js";

/** A pause as the code that asks describes it. */
type Asked = Omit<Pause, "pass">;

/** Where an answer came from. With `elsewhere` there is none: the worker that asked has had it, or no longer needs it. */
export type AnswerSource = { answerer?: Answerer; elsewhere?: boolean };

const UNFINISHED = "unfinished steps";
/** How long new work waits for a branch beside it to reach the question that was refused. */
const CATCH_UP_MS = 3000;

/** The questions of one run: those that it has stopped for, and the answers that it has taken. */
export class Questions {
  readonly #open: { asked: Asked & { place: string }; interrupt: GraphInterrupt; parent?: string }[] = [];
  readonly #started = new Set<string>();
  /** The place that took each answer, by the answer's key. */
  readonly #taken = new Map<string, string>();
  /** A "no" that this run was started with, until the question that it answers comes up again. */
  #refusal: { key: string; place: string; askedAgain: AbortController } | undefined;

  /** `answeredKey` is the key of the pause whose reply started this run. */
  constructor(
    private readonly journal: Journal,
    private readonly control: RunControl,
    private readonly timeline: Timeline,
    private readonly retryPoint: RetryPoint,
    private readonly waits: WaitGroups,
    private readonly answeredKey: string | undefined,
  ) {}

  /** The pause to show. Questions are shown one by one: the others come up again when the graph resumes. Waits all count. */
  get next(): Asked | undefined {
    // Calls that `Send` started are asked about in the model's order, whichever came to its question first.
    const open = this.#open.map(({ asked }) => asked).sort((a, b) => sentIndex(a.place) - sentIndex(b.place));
    const questions = open.filter(({ via }) => via !== "wait");
    const shown = questions.find(({ key }) => key === this.answeredKey) ?? questions[0] ?? open[0];
    const waits = open.flatMap((asked) =>
      (asked.waits ?? []).filter(({ kind }) => kind === "event" || asked.via === "wait" || asked === shown),
    );
    if (!shown || waits.length === 0) return shown;
    return {
      ...shown,
      waits,
      ...(shown.via === "wait" && { question: { id: shown.key, text: describeWaits(waits) } }),
    };
  }

  /** Stores the answer that this run starts with. `place` is where its question has to come up again. */
  async deliver(key: string, answer: unknown, source: AnswerSource, place: string | undefined): Promise<void> {
    if (source.answerer || source.elsewhere || this.journal.read(`source ${key}`))
      this.journal.note(`source ${key}`, source);
    if (place && isObjection(answer)) this.#refusal = { key, place, askedAgain: new AbortController() };
    await this.journal.writePlain(key, answer);
  }

  /** The answer under `key`, if there is one. */
  answerTo(config: LangGraphRunnableConfig, key: string): { value: unknown } | undefined {
    const found = this.journal.readPlain(key);
    this.retryPoint.noteAction(this.journal.places.of(config));
    if (!found || this.#taken.has(key)) return found;
    this.#taken.set(key, this.journal.places.of(config));
    if (key === this.#refusal?.key) {
      this.#refusal.askedAgain.abort();
      this.#refusal = undefined;
    }
    return found;
  }

  /** The timeline's entry that the pause with this key came from. */
  parentOf(key: string): string | undefined {
    return this.#open.find(({ asked }) => asked.key === key)?.parent;
  }

  sourceOf(key: string): AnswerSource {
    return this.journal.readPlain<AnswerSource>(`source ${key}`)?.value ?? {};
  }

  wasTaken(key: string): boolean {
    return this.#taken.has(key);
  }

  /** How many answers the node or step at `config` has taken itself. A replay skips those of its finished steps. */
  answersTaken(config: LangGraphRunnableConfig): number {
    const place = this.journal.places.of(config);
    return [...this.#taken.values()].filter((takenIn) => takenIn === place).length;
  }

  /** Whether the replay around `config` has passed the question that was answered, so that all which follows is new. */
  isPastAnswer(config: LangGraphRunnableConfig): boolean {
    const takenIn = this.#taken.get(this.answeredKey ?? "");
    return takenIn !== undefined && rootOf(takenIn) === rootOf(this.journal.places.of(config));
  }

  /** Pauses the run. That holds even if the error is caught. */
  pause(config: LangGraphRunnableConfig, asked: Asked): never {
    throw this.note({ ...asked, place: this.journal.places.of(config) }, this.timeline.parentAt(config));
  }

  /** Pauses the run until one of these waits ends. */
  wait(config: LangGraphRunnableConfig, key: string, waits: Wait[]): never {
    return this.pause(config, { question: { id: key, text: "" }, via: "wait", key, waits });
  }

  /** Notes a pause, and returns the error that makes it. */
  note(asked: Asked & { place: string }, parent?: string): GraphInterrupt {
    const interrupt = new GraphInterrupt([{ id: asked.key, value: asked.question.text }]);
    this.#open.push({ asked, interrupt, parent });
    if (this.#refusal && rootOf(asked.place) === rootOf(this.#refusal.place)) this.#refusal.askedAgain.abort();
    return interrupt;
  }

  /** Throws the pause of the node or step at `config`, or of one inside it. Whatever that code did next is dropped. */
  throwIfPaused(config: LangGraphRunnableConfig): void {
    if (this.#open.length === 0) return;
    const place = this.journal.places.of(config);
    this.waits.refuseGoingOn(place);
    const open = this.#open.find(({ asked }) => isWithin(asked.place, place));
    if (open) throw open.interrupt;
  }

  /**
   * Lets the step `key`, or a new call of a tool, start at `config`. After a "no", what had not started before waits
   * until the question has come up again, since code that no longer asks it would do what was refused.
   */
  admit(config: LangGraphRunnableConfig, key?: string): Promise<void> | undefined {
    this.throwIfPaused(config);
    if (key) this.#started.add(key);
    const refusal = this.#refusal;
    if (!refusal || !isWithin(refusal.place, this.journal.places.of(config))) return undefined;
    if (key && this.journal.readPlain<string[]>(UNFINISHED)?.value.includes(key)) return undefined;
    const waited = delay(CATCH_UP_MS, undefined, { signal: refusal.askedAgain.signal }).catch(() => {});
    return waited.then(() => this.settle(config));
  }

  /** Notes, at a pause, which steps have started and left no record. */
  async storeUnfinished(): Promise<void> {
    const keys = [...this.#started].filter((key) => this.journal.read(key) === undefined);
    if (keys.length > 0) await this.journal.writePlain(UNFINISHED, keys);
  }

  /** Throws unless the node or step at `config` may end: it has not paused, and has not skipped a refused question. */
  settle(config: LangGraphRunnableConfig): void {
    this.throwIfPaused(config);
    if (!this.#refusal || !isWithin(this.#refusal.place, this.journal.places.of(config))) return;
    throw this.control.stop(graphChanged("it no longer asks the question that was refused", "cancel the task"));
  }
}
