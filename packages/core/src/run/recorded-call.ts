import { setImmediate as nextTurn } from "node:timers/promises";
import type { LangGraphRunnableConfig } from "@langchain/langgraph";
import { digest } from "../digest.js";
import { graphChanged } from "../errors.js";
import { redactorOf } from "../secrets/agent-secrets.js";
import { type ActiveRun, activeRun } from "./current-run.js";
import type { Scope } from "./journal.js";
import { stepsAround } from "./places.js";
import type { Run } from "./run.js";
import { deserialize, serialize, serializeFailure, throwIfFailure } from "../codec/serialization.js";
import { isRecordable, stepAt } from "./step.js";

/** A call of a model or an agent. */
export interface CallName {
  /** Only a call of the same kind can stand for it. */
  kind: string;
  /** The name of its step, which is made from all that it asks. */
  name: string;
  /** The text that an edit of the instructions leaves as it was, or a digest of it. */
  gist?: string;
}

/** A call that was made before a pause, and how many answers its node or step had taken by then. */
interface Made extends Pick<CallName, "kind" | "gist"> {
  /** What is stored of the gist. */
  marks?: string[];
  key: string;
  after: number;
}

interface Calls {
  earlier: Made[];
  now: Made[];
  /** The keys that a call with other words has taken. */
  standIns: Set<string>;
  /** The results that are not a step's, by their keys. */
  held: Map<string, string | Promise<string>>;
}

/**
 * The calls that the unfinished nodes of a run have made. They are stored only when it pauses. A person may then have
 * judged what one of them gave, so the same call gets the same result afterwards, even if its words have changed.
 */
export class CallLog {
  readonly #calls = new Map<Scope, Calls>();
  #step: number | undefined;

  constructor(private readonly run: Run) {}

  /** The key of the call's result. */
  async keyOf(config: LangGraphRunnableConfig, { kind, name, gist }: CallName): Promise<string> {
    const { journal, questions } = this.run;
    const scope = journal.scopeOf(config);
    const calls = this.#at(config);
    const made = { kind, gist, key: journal.nextKey(config, `step ${name}`), after: questions.answersTaken(config) };
    if (calls.standIns.has(made.key)) await this.#giveUp(scope);
    calls.now.push(made);
    if (calls.earlier.length === 0 || calls.earlier.some(({ key }) => key === made.key)) return made.key;
    if (questions.isPastAnswer(config)) return made.key;

    // Calls beside this one whose words are unchanged take their own results first.
    await nextTurn();
    const free = calls.earlier.filter(
      (other) => other.kind === kind && other.after === made.after && !calls.now.some(({ key }) => key === other.key),
    );
    const alike = marksOf(gist).flatMap((mark) => free.filter((other) => other.marks?.includes(mark)));
    const same = alike[0] ?? free[0];
    if (same && journal.read(made.key) === undefined) {
      made.key = same.key;
      calls.standIns.add(same.key);
    }
    return made.key;
  }

  /** Keeps a result that is not a step's, in case the run pauses. */
  hold(config: LangGraphRunnableConfig, key: string, record: string | Promise<string>): void {
    this.#at(config).held.set(key, record);
  }

  /** Notes work that leaves no record, such as a call of a plain tool, and which a replay therefore does again. */
  noteUnrecorded(config: LangGraphRunnableConfig, kind: string): void {
    this.#at(config).now.push({ kind, key: "", after: 0 });
  }

  /** Whether the next such work is one that came before the pause, rather than something new. */
  isRepeat(config: LangGraphRunnableConfig, kind: string): boolean {
    if (!this.run.job.resume) return false;
    const { earlier, now } = this.#at(config);
    const count = (calls: Made[]) => calls.filter((call) => call.kind === kind).length;
    return count(now) < count(earlier);
  }

  /** A node of the root graph starts. The calls of its earlier steps will not be made again. */
  startStep(step: number): void {
    if (step === this.#step) return;
    this.#step = step;
    this.#calls.clear();
  }

  async store(): Promise<void> {
    const { journal } = this.run;
    const isFinished = ({ place }: Scope) => stepsAround(place).some((key) => journal.read(key));
    const open = [...this.#calls].filter(([scope, { now }]) => now.length > 0 && !isFinished(scope));
    await Promise.all(
      open.flatMap(([scope, { now, held }]) => [
        ...[...held].map(async ([key, record]) => journal.write(key, await record)),
        journal.writePlain(
          logKey(scope),
          now.map(({ gist, ...made }) => ({ ...made, marks: marksOf(gist) })),
        ),
      ]),
    );
  }

  #at(config: LangGraphRunnableConfig): Calls {
    const { journal } = this.run;
    const scope = journal.scopeOf(config);
    const calls = this.#calls.get(scope) ?? {
      earlier: journal.readPlain<Made[]>(logKey(scope))?.value ?? [],
      now: [],
      standIns: new Set(),
      held: new Map(),
    };
    this.#calls.set(scope, calls);
    return calls;
  }

  /** Another call was given this one's result. From now on the node's calls go by their words alone. */
  async #giveUp(scope: Scope): Promise<never> {
    await this.run.journal.writePlain(logKey(scope), []);
    this.run.stop(graphChanged("it calls its models or agents in another order", "answer again to go on as it is now"));
    throw this.run.signal.reason;
  }
}

/** What a gist is known by, best first: all its words, and those without a digit, since times and ids change. */
function marksOf(gist: string | undefined): string[] {
  return gist ? [digest(gist), digest(gist.split(/\s+/).filter((word) => !/\d/.test(word)))] : [];
}

function logKey({ place, generation }: Scope): string {
  return `calls ${digest(place, generation)}`;
}

/** Makes a call of a model or an agent as a step, which a change of its words during a pause does not repeat. */
export async function recordedCall<T>(call: CallName, work: () => Promise<T>): Promise<T> {
  const active = activeRun();
  return active ? stepAt(active, await active.run.calls.keyOf(active.config, call), call.kind, work) : work();
}

/** As `recordedCall`, for a call that is stored only if its node pauses. Otherwise its result is in the state. */
export async function heldCall<T>({ run, config }: ActiveRun, call: CallName, work: () => Promise<T>): Promise<T> {
  const key = await run.calls.keyOf(config, call);
  const recorded = run.journal.read(key);
  throwIfFailure(recorded);
  if (recorded !== undefined) return deserialize(recorded);
  run.questions.throwIfPaused(config);
  try {
    const result = await work();
    await hold({ run, config }, key, result);
    return result;
  } catch (error) {
    holdFailure({ run, config }, key, error);
    throw error;
  }
}

/** As `heldCall`, for a reply that comes in chunks. A replay gives it as one. */
export async function* heldStream<Chunk extends { concat(next: Chunk): Chunk }>(
  { run, config }: ActiveRun,
  call: CallName,
  chunks: AsyncIterable<Chunk>,
): AsyncGenerator<Chunk> {
  const key = await run.calls.keyOf(config, call);
  const recorded = run.journal.read(key);
  throwIfFailure(recorded);
  if (recorded !== undefined) return yield await deserialize<Chunk>(recorded);
  run.questions.throwIfPaused(config);
  let whole: Chunk | undefined;
  try {
    for await (const chunk of chunks) {
      whole = whole?.concat(chunk) ?? chunk;
      yield chunk;
    }
  } catch (error) {
    whole = undefined;
    holdFailure({ run, config }, key, error);
    throw error;
  } finally {
    if (whole) await hold({ run, config }, key, whole);
  }
}

/** The result is copied before its caller can change it. One that cannot be stored matters only at a pause. */
async function hold({ run, config }: ActiveRun, key: string, result: unknown): Promise<void> {
  const record = serialize(result);
  run.calls.hold(config, key, record);
  await record.catch(() => {});
}

/** Otherwise a replay could succeed, and never come to the fallback or the retry whose reply was judged. */
function holdFailure({ run, config }: ActiveRun, key: string, error: unknown): void {
  if (isRecordable({ run, config }, error)) run.calls.hold(config, key, serializeFailure(redactorOf(run).error(error)));
}
