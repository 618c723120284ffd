import { randomUUID } from "node:crypto";
import type { Task } from "@bradk/core/runtime";
import { digest } from "@bradk/core/spi";
import {
  type Call,
  type CallResult,
  callOf,
  detailsOf,
  failureOf,
  type OpenQuestion,
  summaryOf,
  type TurnEvent,
} from "../turn/events.js";
import { linkTo } from "../turn/files.js";
import { TYPED } from "../turn/request.js";
import { approvalIdOf, type ClientHistory } from "./chat-request.js";

type Chunk = { type: string } & Record<string, unknown>;

/** The page knows no tool of the agent's, and must not try to run one. */
const ON_SERVER = { dynamic: true, providerExecuted: true };

/** Makes the chunks of one UI message stream. */
export class ChunkEncoder {
  /** The calls in the message that is being written. */
  readonly #calls: Set<unknown>;
  /** Those in its last step. Only their input can be sent again: the client would take another's for a new call. */
  readonly #lastStep: Set<unknown>;
  #messageId = "";
  #textId: string | undefined;

  constructor(private readonly history: ClientHistory = { ended: new Set() }) {
    this.#calls = new Set(history.continued?.calls);
    this.#lastStep = new Set(history.continued?.lastStep);
  }

  *of(event: TurnEvent): Generator<Chunk> {
    switch (event.type) {
      case "start": {
        const { continued } = this.history;
        this.#messageId = continued?.id ?? messageIdOf(event.task, event.unread);
        const messageId = continued ? undefined : this.#messageId;
        yield { type: "start", messageId, messageMetadata: { task_id: event.task.id } };
        if (!continued) yield { type: "start-step" };
        return;
      }
      case "status":
        return yield { type: "data-status", data: { text: event.text, waiting: event.waiting }, transient: true };
      case "text":
        return yield* this.#write(event.delta);
      case "discard":
        // The protocol cannot take text back.
        return yield* this.#endText({ bradk: { discarded: true } });
      case "call":
        return yield* this.#call(event.call, event.result);
      case "part": {
        const { id, part } = event;
        if (part.kind === "data") return yield { type: "data-result", id, data: part.data };
        const { filename, ...file } = linkTo(part);
        return yield { type: "file", ...file, ...(filename && { providerMetadata: { bradk: { filename } } }) };
      }
      case "end":
        return yield* this.#end(event);
      case "error":
        return yield* errorChunks(event);
    }
  }

  *#write(delta: string): Generator<Chunk> {
    if (!this.#textId) {
      this.#textId = randomUUID();
      yield { type: "text-start", id: this.#textId };
    }
    yield { type: "text-delta", id: this.#textId, delta };
  }

  *#endText(providerMetadata?: object): Generator<Chunk> {
    if (this.#textId) yield { type: "text-end", id: this.#textId, providerMetadata };
    this.#textId = undefined;
  }

  *#call({ id: toolCallId, name, input }: Call, result?: CallResult): Generator<Chunk> {
    if (result && this.history.ended.has(toolCallId)) return;
    if (!this.#calls.has(toolCallId) || this.#lastStep.has(toolCallId)) {
      this.#calls.add(toolCallId);
      this.#lastStep.add(toolCallId);
      yield { type: "tool-input-available", toolCallId, toolName: name, input, ...ON_SERVER };
    }
    if (result?.outcome === "succeeded") yield { type: "tool-output-available", toolCallId, output: result.output };
    if (result?.outcome === "failed") yield { type: "tool-output-error", toolCallId, errorText: result.output };
    if (result?.outcome === "refused") yield { type: "tool-output-denied", toolCallId };
  }

  *#end({ task, bill, question }: Extract<TurnEvent, { type: "end" }>): Generator<Chunk> {
    yield* this.#endText();
    const messageMetadata = summaryOf(task, bill);
    const failure = failureOf(task);
    if (failure) return yield* errorChunks(failure, messageMetadata);
    if (question) yield* this.#ask(task, question);
    // It says which approved calls had run.
    if (task.state === "canceled") yield* this.#say(task.status.text);
    const finishReason = task.state === "completed" ? "stop" : question?.approval ? "tool-calls" : "other";
    yield { type: "finish-step" };
    yield { type: "finish", finishReason, messageMetadata };
  }

  *#ask(task: Task, question: OpenQuestion): Generator<Chunk> {
    const call = callOf(task, question);
    const details = detailsOf(question);
    if (call && question.canAnswer) {
      // The client sends a response only when every call of the last step has one, or has ended.
      if (!this.#lastStep.has(call.id)) {
        this.#lastStep.clear();
        yield { type: "finish-step" };
        yield { type: "start-step" };
      }
      yield* this.#call(call);
      const approvalId = approvalIdOf(call.id, this.#messageId);
      yield { type: "tool-approval-request", approvalId, toolCallId: call.id, approvalDescriptor: details };
      return;
    }
    if (call) yield* this.#call(call);
    const waiting = `Waiting for someone with the role "${question.by}" to answer: ${question.text}`;
    yield* this.#say(question.canAnswer || !question.by ? question.text : waiting);
    yield { type: "data-question", id: question.key, data: details };
  }

  *#say(text: string): Generator<Chunk> {
    yield* this.#write(text);
    yield* this.#endText();
  }
}

/** The client reads nothing after an error, which has no field for a code. */
function* errorChunks({ code, message }: { code: string; message: string }, metadata?: object): Generator<Chunk> {
  yield { type: "message-metadata", messageMetadata: { ...metadata, error: { code } } };
  yield { type: "error", errorText: message };
}

/** One for each message that the user wrote, so that a resumed stream replaces the message that it repeats. */
function messageIdOf({ id, messages }: Task, unread: string | undefined): string {
  const written = messages.findLast(({ messageId }) => messageId.startsWith(TYPED));
  return digest(id, unread ?? written?.messageId);
}
