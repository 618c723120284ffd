import { randomUUID } from "node:crypto";
import type { Bill } from "@bradk/core";
import { billOf, type Task } from "@bradk/core/runtime";
import { z } from "zod";
import { type Call, type CallResult, callOf, failureOf, summaryOf, type TurnEvent } from "../turn/events.js";
import { linkTo } from "../turn/files.js";
import { interruptOf } from "./interrupt.js";
import type { ClientMessage } from "./run-input.js";
import { usageBetween } from "./usage.js";

type RunEvent = { type: string } & Record<string, unknown>;

const oneCall = z.tuple([z.object({ function: z.object({ arguments: z.string() }) })]);

/**
 * Makes the AG-UI events of one run. It keeps the list of messages as the client will have it, because the only way
 * to take a draft back is a snapshot of all the others.
 */
export class RunEncoder {
  readonly #ids: { threadId: string; runId: string };
  readonly #messages: Map<string, ClientMessage>;
  #taskId = "";
  #billAtStart: Bill | undefined;
  #draft: ClientMessage | undefined;

  constructor({ messages, ...ids }: { threadId: string; runId: string; messages: ClientMessage[] }) {
    this.#ids = ids;
    this.#messages = new Map(messages.map((message) => [message.id, message]));
  }

  *of(event: TurnEvent): Generator<RunEvent> {
    switch (event.type) {
      case "start":
        return yield* this.#start(event.task);
      case "status":
        return yield { type: "CUSTOM", name: "status", value: { text: event.text, waiting: event.waiting } };
      case "text":
        return yield* this.#write(event.delta);
      case "discard":
        yield* this.#endDraft();
        return yield* this.#dropDrafts();
      case "call":
        return yield* this.#call(event.call, event.result);
      case "part": {
        const { id, part } = event;
        const content = part.kind === "file" ? linkTo(part) : { data: part.data };
        yield* this.#endDraft();
        return yield { type: "ACTIVITY_SNAPSHOT", messageId: id, activityType: part.kind, content };
      }
      case "end":
        return yield* this.#end(event);
      case "error":
        return yield { type: "RUN_ERROR", code: event.code, message: event.message };
    }
  }

  *#start(task: Task): Generator<RunEvent> {
    this.#taskId = task.id;
    this.#billAtStart = billOf(task);
    yield { type: "RUN_STARTED", ...this.#ids, protocolVersion: "1.0", metadata: { task_id: task.id } };
    // A client that comes back may have some of the answer, and is now sent all of it.
    yield* this.#dropDrafts();
  }

  *#write(delta: string): Generator<RunEvent> {
    if (!this.#draft) {
      this.#draft = { id: `${this.#taskId}:answer:${randomUUID()}`, role: "assistant" };
      this.#messages.set(this.#draft.id, this.#draft);
      yield { type: "TEXT_MESSAGE_START", messageId: this.#draft.id, role: "assistant" };
    }
    yield { type: "TEXT_MESSAGE_CONTENT", messageId: this.#draft.id, delta };
  }

  *#endDraft(): Generator<RunEvent> {
    if (this.#draft) yield { type: "TEXT_MESSAGE_END", messageId: this.#draft.id };
    this.#draft = undefined;
  }

  *#dropDrafts(): Generator<RunEvent> {
    const drafts = [...this.#messages.keys()].filter((id) => id.startsWith(`${this.#taskId}:answer:`));
    for (const id of drafts) this.#messages.delete(id);
    if (drafts.length > 0) yield { type: "MESSAGES_SNAPSHOT", messages: [...this.#messages.values()] };
  }

  /** What the client has already is not sent again, unless an approver has changed the arguments. */
  *#call({ id, name, input }: Call, result?: CallResult): Generator<RunEvent> {
    const [messageId, resultId, json] = [`${id}:call`, `${id}:result`, JSON.stringify(input)];
    if (oneCall.safeParse(this.#messages.get(messageId)?.toolCalls).data?.[0].function.arguments !== json) {
      const toolCalls = [{ id, type: "function", function: { name, arguments: json } }];
      this.#messages.set(messageId, { id: messageId, role: "assistant", toolCalls });
      yield { type: "TOOL_CALL_START", toolCallId: id, toolCallName: name, parentMessageId: messageId };
      yield { type: "TOOL_CALL_ARGS", toolCallId: id, delta: json };
      yield { type: "TOOL_CALL_END", toolCallId: id };
    }
    if (!result) return;
    const { outcome, output } = result;
    const content = typeof output === "string" ? output : JSON.stringify(output);
    if (this.#messages.get(resultId)?.content === content) return;
    const fields = { role: "tool", toolCallId: id, content, metadata: { outcome } };
    this.#messages.set(resultId, { id: resultId, ...fields });
    yield { type: "TOOL_CALL_RESULT", messageId: resultId, ...fields };
  }

  *#end({ task, bill, question }: Extract<TurnEvent, { type: "end" }>): Generator<RunEvent> {
    yield* this.#endDraft();
    const totals = { usage: usageBetween(this.#billAtStart ?? bill, bill), metadata: summaryOf(task, bill) };
    const failure = failureOf(task);
    if (failure) return yield { type: "RUN_ERROR", ...failure, ...totals };

    const finished = { type: "RUN_FINISHED", ...this.#ids, ...totals };
    if (question) {
      const call = callOf(task, question);
      const messageId = `${question.key}:${task.status.messageId}`;
      yield* call ? this.#call(call) : this.#say({ messageId, text: question.text });
      return yield { ...finished, outcome: { type: "interrupt", interrupts: [interruptOf(task, question)] } };
    }
    if (task.state === "canceled") {
      // It says which approved calls had run.
      yield* this.#say(task.status);
      return yield { ...finished, outcome: { type: "cancelled" } };
    }
    const result = task.answer?.parts?.find((part) => part.kind === "data")?.data ?? undefined;
    yield { ...finished, outcome: { type: "success" }, result };
  }

  *#say({ messageId, text }: Task["status"]): Generator<RunEvent> {
    if (this.#messages.has(messageId)) return;
    yield { type: "TEXT_MESSAGE_START", messageId, role: "assistant" };
    yield { type: "TEXT_MESSAGE_CONTENT", messageId, delta: text };
    yield { type: "TEXT_MESSAGE_END", messageId };
  }
}
