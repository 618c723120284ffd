// A server's question names no call. Over Streamable HTTP it may come on its call's own stream. Otherwise, as always on
// stdio and SSE, it could be that of any task's call, and is given to one only on evidence.
import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { type Answered, type Elicitation, messageOf, unlessAborted } from "@bradk/core/spi";
import { isErrorAnswer } from "../sdk/client.js";
import type { OnElicit } from "../sdk/http.js";
import { type ElicitResult, elicitationOf } from "./elicitation.js";

/** A request during which the server may ask. */
export interface RoutedCall {
  tool: string;
  taskId: string | undefined;
  /** What the server has asked on earlier tries, in order. */
  answers: Answered[];
  signal: AbortSignal | undefined;
}

/** A request that has ended, and the question that it was stopped by. */
export type Routed<Result> = ({ result: Result } | { error: unknown }) & { asked?: Elicitation; mentioned?: boolean };

interface InFlight extends RoutedCall {
  /** The questions that were turned away while it ran. `ref` is in what the server was told. */
  heard: { asked: Elicitation; ref: string; isOwn: boolean }[];
  /** Lets other calls start again. */
  release(): void;
  ended: Promise<void>;
}

const MAX_HEARD = 1000;

/** Gives each question of one server to the call that caused it, and each answer to the call that it is for. */
export class QuestionRouter {
  readonly #inFlight = new Set<InFlight>();
  /** Set while a call has the server to itself, or waits to. */
  #reserved: Promise<void> | undefined;
  /** Whether the server has asked on a call's own stream, and whether it has asked elsewhere. */
  readonly #hasAsked = { inCall: false, outside: false };
  /** When the calls of the last two tasks ended. */
  #recent: { taskId: string | undefined; at: number }[] = [];
  /** By tool, when a call was last given up. The server may still be running it. */
  readonly #abandoned = new Map<string, number>();

  /** `lingerMs` is how long after its end a call is still taken for a possible cause. */
  constructor(private readonly lingerMs: number) {}

  /** Takes a question that did not come on a call's stream. */
  readonly onStray: OnElicit = (params) => {
    const asked = elicitationOf(params);
    this.#hasAsked.outside = true;
    const calls = [...this.#inFlight];
    const only = calls.length === 1 ? calls[0] : undefined;
    const isSure = only && !this.#isLately(this.#abandoned.get(only.tool));
    const answer = isSure && takeAnswer(only, asked);
    if (answer) return answer;
    const isOwn = only && !this.#recent.some(({ taskId, at }) => taskId !== only.taskId && this.#isLately(at));
    throw turnAway(calls, asked, Boolean(isOwn));
  };

  /** Sends a request, which gets the questions that come on its own stream. */
  async send<Result>(routed: RoutedCall, request: (onElicit: OnElicit) => Promise<Result>): Promise<Routed<Result>> {
    const { signal = new AbortController().signal } = routed;
    while (this.#reserved) await unlessAborted(this.#reserved, signal);
    const [ended, reserved] = [deferred(), deferred()];
    const release = () => {
      if (this.#reserved === reserved.promise) this.#reserved = undefined;
      reserved.resolve();
    };
    const answers = routed.answers.filter(({ asked }) => !asked.isError);
    const call: InFlight = { ...routed, answers, heard: [], release, ended: ended.promise };
    const onElicit: OnElicit = (params) => {
      const asked = elicitationOf(params);
      this.#hasAsked.inCall = true;
      const answer = takeAnswer(call, asked);
      if (answer) return answer;
      throw turnAway([call], asked, true);
    };
    try {
      // Two tasks may be asked the same, so an answer is safe only while its call is the only one.
      if (answers.length > 0 && (this.#hasAsked.outside || !this.#hasAsked.inCall)) {
        this.#reserved = reserved.promise;
        await unlessAborted(Promise.all([...this.#inFlight].map(({ ended }) => ended)), signal);
      }
      this.#inFlight.add(call);
      const outcome = await request(onElicit).then(
        (result) => ({ result }),
        (error: unknown) => ({ error }),
      );
      if ("error" in outcome && !isErrorAnswer(outcome.error)) {
        this.#abandoned.set(call.tool, Date.now());
        throw outcome.error;
      }
      if (call.heard.length === 0) return outcome;
      // Most servers end the call with the error that their question got.
      const words = "error" in outcome ? messageOf(outcome.error) : JSON.stringify(outcome.result);
      const mentioned = call.heard.find(({ ref }) => words.includes(ref));
      return {
        ...outcome,
        asked: (call.heard.find(({ isOwn }) => isOwn) ?? mentioned)?.asked,
        mentioned: Boolean(mentioned),
      };
    } finally {
      this.#inFlight.delete(call);
      const others = this.#recent.filter(({ taskId }) => taskId !== call.taskId);
      this.#recent = [{ taskId: call.taskId, at: Date.now() }, ...others.slice(0, 1)];
      ended.resolve();
      release();
    }
  }

  #isLately(at = -Infinity): boolean {
    return Date.now() - at < this.lingerMs;
  }
}

/** The answer that `call` has for exactly this question. Each is given once. */
function takeAnswer(call: InFlight, asked: Elicitation): ElicitResult | undefined {
  const index = call.answers.findIndex((earlier) => isDeepStrictEqual(earlier.asked, asked));
  const [found] = index < 0 ? [] : call.answers.splice(index, 1);
  if (!found) return undefined;
  if (call.answers.length === 0) call.release();
  if (found.answer === "decline") return { action: "decline" };
  return { action: "accept", ...(!asked.urls && { content: found.answer }) };
}

/** An error, and not the action "cancel", after which a server may well go on with its defaults. */
function turnAway(calls: InFlight[], asked: Elicitation, isOwn: boolean): Error {
  const ref = randomUUID();
  for (const { heard } of calls) if (heard.length < MAX_HEARD) heard.push({ asked, ref, isOwn });
  return new Error(`The user cannot answer during this call (${ref}).`);
}

function deferred(): { promise: Promise<void>; resolve(): void } {
  let resolve = () => {};
  const promise = new Promise<void>((settle) => {
    resolve = settle;
  });
  return { promise, resolve };
}
