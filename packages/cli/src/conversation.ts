import { setTimeout as delay } from "node:timers/promises";
import type { A2AConnection, A2AUpdate } from "@bradk/a2a-client";
import { type Bill, BradkError, type Part } from "@bradk/core";
import { addUsage, isWaiting, NO_USAGE } from "@bradk/core/spi";
import { withCredentialFix } from "./credential-fix.js";

/** Options of a `Conversation`. */
export interface ConversationOptions {
  contextId?: string;
  /** The task that the first message answers. */
  waiting?: { taskId?: string; questionId?: string };
  /** Sends each message with the client's option of that name. */
  inspect?: boolean;
}

/** The state that a message left its task in. `bill` is the whole task's, if the agent reports any usage. */
export type Outcome = Omit<A2AUpdate, "usage" | "chunk">;

/** Whether the agent turned the message down. No task has failed then, and one that waited still does. */
export const isRefusal = ({ state, taskId, errorCode }: Outcome): boolean =>
  state === "failed" && taskId === undefined && errorCode !== undefined;

const CANCEL_TIMEOUT_MS = 10_000;
const POLL_MS = 1000;
const isOpen = ({ state }: A2AUpdate) => state === "working" || isWaiting(state);

/** One conversation with an agent. A message answers the open question, if there is one, and else starts a task. */
export class Conversation {
  /** Of the latest task. */
  bill: Bill | undefined;
  /** Whether the latest task was last seen running or waiting. */
  hasOpenTask = false;
  #contextId: string | undefined;
  #waiting: ConversationOptions["waiting"];
  #taskId: string | undefined;

  constructor(
    private readonly agent: Pick<A2AConnection, "send" | "follow" | "cancel">,
    private readonly options: ConversationOptions = {},
  ) {
    this.#contextId = options.contextId;
    this.#waiting = options.waiting;
    this.#taskId = options.waiting?.taskId;
  }

  get isWaiting(): boolean {
    return this.#waiting !== undefined;
  }

  /** Sends a message, and resolves when the task ends or asks. `interrupt` cancels the task. */
  async send(
    said: string | Part | Part[],
    onProgress: (update: A2AUpdate) => void,
    interrupt: AbortSignal,
  ): Promise<Outcome> {
    const replyTo = this.#waiting;
    this.#waiting = undefined;
    if (!replyTo) [this.#taskId, this.bill] = [undefined, undefined];
    const parts: Part[] = typeof said === "string" ? [{ kind: "text", text: said }] : [said].flat();
    const options = { live: true, inspect: this.options.inspect, signal: interrupt };
    const message = { parts, contextId: this.#contextId, replyTo };
    try {
      for await (const update of this.agent.send(message, options)) {
        const outcome = this.#record(update);
        if (update.state !== "working") return outcome;
        onProgress(update);
      }
    } catch (error) {
      if (!interrupt.aborted) {
        // The reply may have arrived. Sent again with no question named, it would answer the next one.
        if (!BradkError.is(error, "not_found")) this.#waiting = replyTo;
        withCredentialFix(error);
      }
    }
    return this.cancel();
  }

  /** Follows the latest task until it ends or asks, and returns the question if it asks one. */
  async openQuestion(interrupt: AbortSignal): Promise<Outcome | undefined> {
    if (!this.#taskId) return undefined;
    try {
      for await (const update of this.agent.follow(this.#taskId, { signal: interrupt })) {
        if (isWaiting(update.state)) return this.#record({ ...update, usage: undefined });
      }
    } catch (error) {
      if (!interrupt.aborted) throw error;
    }
    return undefined;
  }

  /**
   * Leaves the open question to someone else, and resolves when the task ends or asks another. Once `stop` aborts, it
   * resolves with undefined, and the task goes on.
   */
  async followPastQuestion(onProgress: (update: A2AUpdate) => void, stop: AbortSignal): Promise<Outcome | undefined> {
    const { taskId, questionId } = this.#waiting ?? {};
    this.#waiting = undefined;
    try {
      // A stream ends at a question, so the task is asked for again and again.
      while (taskId) {
        await delay(POLL_MS, undefined, { signal: stop });
        for await (const update of this.agent.follow(taskId, { live: true, signal: stop })) {
          if (isWaiting(update.state) && update.question?.id === questionId) break;
          const outcome = this.#record(update);
          if (update.state !== "working") return outcome;
          onProgress(update);
        }
      }
    } catch (error) {
      if (!stop.aborted) throw error;
    }
    return undefined;
  }

  /** Cancels the latest task, and returns the state that the agent says it is in. */
  async cancel(): Promise<Outcome> {
    this.#waiting = undefined;
    const signal = AbortSignal.timeout(CANCEL_TIMEOUT_MS);
    const last = this.#taskId && (await this.agent.cancel(this.#taskId, { signal }).catch(unconfirmed));
    return last && !isOpen(last) ? this.#record({ ...last, usage: undefined }) : unconfirmed();
  }

  #record({ usage, chunk: _chunk, ...update }: A2AUpdate): Outcome {
    this.#taskId = update.taskId ?? this.#taskId;
    this.#contextId = update.contextId ?? this.#contextId;
    this.hasOpenTask = isOpen(update);
    if (update.bill) this.bill = update.bill;
    else if (usage) {
      this.bill = { total: addUsage(this.bill?.total ?? NO_USAGE, usage), byAgent: {}, byModel: {}, toolCalls: 0 };
    }
    if (isWaiting(update.state)) this.#waiting = { taskId: this.#taskId, questionId: update.question?.id };
    return { ...update, bill: this.bill };
  }
}

function unconfirmed(cause?: unknown): never {
  const why = BradkError.is(cause) ? ` ${cause.message}` : "";
  const message = `The agent did not confirm the cancel, so the task may go on.${why}`;
  throw new BradkError("not_cancelable", message, { cause });
}
