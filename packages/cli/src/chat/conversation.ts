import type { A2AConnection, A2AUpdate } from "@bradk/a2a-client";
import { type Bill, BradkError } from "@bradk/core";
import { addUsage, NO_USAGE } from "@bradk/core/spi";

/** Where to pick a conversation up. */
export interface Place {
  contextId?: string;
  /** The task that the next message answers. */
  waiting?: { taskId?: string; questionId?: string };
}

/** The state that a message left its task in. `bill` is the whole task's, if the agent reports any usage. */
export type Outcome = Omit<A2AUpdate, "usage" | "chunk">;

const CANCEL_TIMEOUT_MS = 10_000;

/** Whether the task waits for a reply. */
export const waits = ({ state }: Outcome): boolean => state === "input-required" || state === "auth-required";

/** One conversation with an agent. A message answers the open question, if there is one, and else starts a task. */
export class Conversation {
  #contextId: string | undefined;
  #waiting: Place["waiting"];
  #taskId: string | undefined;
  #bill: Bill | undefined;

  constructor(
    private readonly agent: A2AConnection,
    { contextId, waiting }: Place = {},
  ) {
    this.#contextId = contextId;
    this.#waiting = waiting;
    this.#taskId = waiting?.taskId;
  }

  get isWaiting(): boolean {
    return this.#waiting !== undefined;
  }

  /** Sends `text`, and resolves when the task ends or asks. `interrupt` cancels the task. */
  async send(text: string, onProgress: (update: A2AUpdate) => void, interrupt: AbortSignal): Promise<Outcome> {
    const replyTo = this.#waiting;
    this.#waiting = undefined;
    if (!replyTo) [this.#taskId, this.#bill] = [undefined, undefined];
    const message = { parts: [{ kind: "text" as const, text }], contextId: this.#contextId, replyTo };
    try {
      for await (const update of this.agent.send(message, { live: true, signal: interrupt })) {
        const outcome = this.#note(update);
        if (update.state !== "working") return outcome;
        onProgress(update);
      }
    } catch (error) {
      if (!interrupt.aborted) {
        // The reply may have arrived. Sent again with no question named, it would answer the next one.
        if (!BradkError.is(error, "not_found")) this.#waiting = replyTo;
        throw error;
      }
    }
    return this.cancel();
  }

  /** Follows the task in hand until it ends or asks, and returns the question if it asks one. */
  async openQuestion(interrupt: AbortSignal): Promise<Outcome | undefined> {
    if (!this.#taskId) return undefined;
    try {
      for await (const update of this.agent.follow(this.#taskId, { signal: interrupt })) {
        if (waits(update)) return this.#note({ ...update, usage: undefined });
      }
    } catch (error) {
      if (!interrupt.aborted) throw error;
    }
    return undefined;
  }

  /** Cancels the task in hand, and returns the state that the agent says it is in. */
  async cancel(): Promise<Outcome> {
    this.#waiting = undefined;
    const signal = AbortSignal.timeout(CANCEL_TIMEOUT_MS);
    const last =
      this.#taskId && (await this.agent.cancel(this.#taskId, { signal }).catch((cause) => unconfirmed(cause)));
    return last && last.state !== "working" && !waits(last) ? this.#note({ ...last, usage: undefined }) : unconfirmed();
  }

  #note({ usage, chunk: _chunk, ...update }: A2AUpdate): Outcome {
    this.#taskId = update.taskId ?? this.#taskId;
    this.#contextId = update.contextId ?? this.#contextId;
    if (update.bill) this.#bill = update.bill;
    else if (usage) {
      this.#bill = { total: addUsage(this.#bill?.total ?? NO_USAGE, usage), byAgent: {}, byModel: {}, toolCalls: 0 };
    }
    if (waits(update)) this.#waiting = { taskId: this.#taskId, questionId: update.question?.id };
    return { ...update, bill: this.#bill };
  }
}

function unconfirmed(cause?: unknown): never {
  throw new BradkError("not_cancelable", "The agent did not confirm the cancel, so the task may go on.", { cause });
}
