import { setImmediate as nextTurn } from "node:timers/promises";
import type { LangGraphRunnableConfig } from "@langchain/langgraph";
import { digest } from "../digest.js";
import { graphChanged } from "../errors.js";
import type { RunControl } from "./control.js";
import type { Journal, Scope } from "./journal.js";
import { stepsAround } from "./places.js";
import type { Questions } from "./questions.js";

/** What a call of a model or an agent is recognised by when its node runs again. */
export interface CallIdentity {
  /** It can take the recorded result only of a call of the same kind. */
  kind: string;
  /** The name of its step, which is made from all that it asks. */
  name: string;
  /** The text that an edit of the instructions leaves as it was, or a digest of it. */
  gist?: string;
}

/** A call that was made before a pause, and how many answers its node or step had taken by then. */
interface LoggedCall extends Pick<CallIdentity, "kind" | "gist"> {
  /** What is stored of the gist. */
  marks?: string[];
  key: string;
  after: number;
}

interface ScopeCalls {
  earlier: LoggedCall[];
  now: LoggedCall[];
  /** The keys whose result went to a call with other words. */
  reassigned: Set<string>;
  /** The results that are not a step's, by their keys. */
  kept: Map<string, Promise<string>>;
}

/**
 * The calls that the unfinished nodes of a run have made. They are stored only when it pauses or fails. A person or a
 * worker may have seen what one of them gave, so the same call gets the same result afterwards, even if its words have changed.
 */
export class CallLog {
  readonly #calls = new Map<Scope, ScopeCalls>();
  #step: number | undefined;

  constructor(
    private readonly journal: Journal,
    private readonly questions: Questions,
    private readonly control: RunControl,
  ) {}

  /** The key of the call's result. */
  async keyOf(config: LangGraphRunnableConfig, { kind, name, gist }: CallIdentity): Promise<string> {
    const { journal, questions } = this;
    const calls = this.#at(config);
    const made = { kind, gist, key: journal.nextKey(config, `step ${name}`), after: questions.answersTaken(config) };
    if (calls.reassigned.has(made.key)) {
      // Another call was given this one's result. From now on the node's calls are matched by their exact words only.
      await journal.writePlain(logKey(journal.scopeOf(config)), []);
      const problem = "it calls its models or agents in another order";
      throw this.control.stop(graphChanged(problem, "answer again to go on as it is now"));
    }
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
      calls.reassigned.add(same.key);
    }
    return made.key;
  }

  /** Keeps a result that is not a step's, in case the run pauses or fails. It is copied now, before its caller can change it. */
  keep(config: LangGraphRunnableConfig, key: string, copy: () => string): void {
    const record = new Promise<string>((resolve) => resolve(copy()));
    record.catch(() => {}); // a result that cannot be stored matters only then
    this.#at(config).kept.set(key, record);
  }

  /** Notes work that leaves no record, such as a call of a plain tool, and which a replay therefore does again. */
  noteUnrecorded(config: LangGraphRunnableConfig, kind: string): void {
    this.#at(config).now.push({ kind, key: "", after: 0 });
  }

  /** Whether the next such work is one that came before the pause, rather than something new. */
  isRepeat(config: LangGraphRunnableConfig, kind: string): boolean {
    const { earlier, now } = this.#at(config);
    const count = (calls: LoggedCall[]) => calls.filter((call) => call.kind === kind).length;
    return count(now) < count(earlier);
  }

  /** A node of the root graph starts. The calls of its earlier steps will not be made again. */
  startStep(step: number): void {
    if (step === this.#step) return;
    this.#step = step;
    this.#calls.clear();
  }

  async store(): Promise<void> {
    const { journal } = this;
    const isFinished = ({ place }: Scope) => stepsAround(place).some((key) => journal.read(key));
    const open = [...this.#calls].filter(([scope, { now }]) => now.length > 0 && !isFinished(scope));
    await Promise.all(
      open.flatMap(([scope, { now, kept }]) => [
        ...[...kept].map(async ([key, record]) => journal.write(key, await record)),
        journal.writePlain(
          logKey(scope),
          now.map(({ gist, ...made }) => ({ ...made, marks: marksOf(gist) })),
        ),
      ]),
    );
  }

  #at(config: LangGraphRunnableConfig): ScopeCalls {
    const { journal } = this;
    const scope = journal.scopeOf(config);
    const calls = this.#calls.get(scope) ?? {
      earlier: journal.readPlain<LoggedCall[]>(logKey(scope))?.value ?? [],
      now: [],
      reassigned: new Set(),
      kept: new Map(),
    };
    this.#calls.set(scope, calls);
    return calls;
  }
}

/** The digests that a gist is matched by, best first: all its words, and those without a digit, since times and ids change. */
function marksOf(gist: string | undefined): string[] {
  return gist ? [digest(gist), digest(gist.split(/\s+/).filter((word) => !/\d/.test(word)))] : [];
}

function logKey({ place, generation }: Scope): string {
  return `calls ${digest(place, generation)}`;
}
