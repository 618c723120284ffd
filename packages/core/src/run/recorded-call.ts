import { setImmediate as nextTurn } from "node:timers/promises";
import type { LangGraphRunnableConfig } from "@langchain/langgraph";
import { digest } from "../digest.js";
import { graphChanged } from "../errors.js";
import { type ActiveRun, activeRun } from "./current-run.js";
import type { Scope } from "./journal.js";
import type { Run } from "./run.js";
import { deserialize, serialize } from "./serialization.js";
import { stepAt } from "./step.js";

/** A call of a model or an agent. */
export interface CallName {
  /** Only a call of the same kind can stand for it. */
  kind: string;
  /** The name of its step, which is made from all that it asks. */
  name: string;
  /** Made from what an edit of the instructions leaves as it was. */
  gist?: string;
}

/** A call that was made before a pause, and how many answers its node had taken by then. */
interface Made extends Pick<CallName, "kind" | "gist"> {
  key: string;
  after: number;
}

interface Calls {
  earlier: Made[];
  now: Made[];
  /** The keys that a call with other words has taken. */
  standIns: Set<string>;
}

/**
 * The calls that the unfinished nodes of a run have made. They are stored only when it pauses. A person may then have
 * judged what one of them gave, so the same call gets the same result afterwards, even if its words have changed.
 */
export class CallLog {
  readonly #calls = new Map<Scope, Calls>();
  readonly #results = new Map<string, unknown>();
  #step: number | undefined;

  constructor(private readonly run: Run) {}

  /** The key of the call's result. */
  async keyOf(config: LangGraphRunnableConfig, { kind, name, gist }: CallName): Promise<string> {
    const { journal, questions } = this.run;
    const scope = journal.scopeOf(config);
    const calls = this.#calls.get(scope) ?? { earlier: this.#stored(scope), now: [], standIns: new Set() };
    this.#calls.set(scope, calls);
    const made = { kind, gist, key: journal.nextKey(config, `step ${name}`), after: questions.answersTaken(config) };
    if (calls.standIns.has(made.key)) await this.#giveUp(scope);
    calls.now.push(made);
    if (calls.earlier.length === 0 || calls.earlier.some(({ key }) => key === made.key)) return made.key;

    // Calls beside this one whose words are unchanged take their own results first.
    await nextTurn();
    const free = calls.earlier.filter(
      (other) => other.kind === kind && other.after === made.after && !calls.now.some(({ key }) => key === other.key),
    );
    const same = free.find((other) => gist && other.gist === gist) ?? free[0];
    if (same && journal.read(made.key) === undefined) {
      made.key = same.key;
      calls.standIns.add(same.key);
    }
    return made.key;
  }

  /** Keeps a result that is not a step's, in case the run pauses. */
  hold(key: string, result: unknown): void {
    this.#results.set(key, result);
  }

  /** A node of the root graph starts. The calls of its earlier steps will not be made again. */
  startStep(step: number): void {
    if (step === this.#step) return;
    this.#step = step;
    this.#calls.clear();
    this.#results.clear();
  }

  async store(): Promise<void> {
    const { journal } = this.run;
    await Promise.all([
      ...[...this.#results].map(async ([key, result]) => journal.write(key, await serialize(result))),
      ...[...this.#calls].map(([scope, { now }]) => journal.writePlain(logKey(scope), now)),
    ]);
  }

  #stored(scope: Scope): Made[] {
    return this.run.journal.readPlain<Made[]>(logKey(scope))?.value ?? [];
  }

  /** Another call was given this one's result. From now on the node's calls go by their words alone. */
  async #giveUp(scope: Scope): Promise<never> {
    await this.run.journal.writePlain(logKey(scope), []);
    this.run.stop(graphChanged("it calls its models or agents in another order", "answer again to go on as it is now"));
    throw this.run.signal.reason;
  }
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
  if (recorded !== undefined) return deserialize(recorded);
  run.questions.throwIfPaused(config);
  const result = await work();
  run.calls.hold(key, result);
  return result;
}
