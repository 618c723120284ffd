import { randomUUID } from "node:crypto";
import type { StreamResponse } from "@a2a-js/sdk";
import type { Bill, Part, Usage } from "@bradk/core";
import { billOf, type Task, type TaskUpdate, type TaskView, usageToWire, type Watched } from "@bradk/core/runtime";
import { addUsage } from "@bradk/core/spi";
import { taskMetadata } from "../task-metadata.js";
import { encodeArtifact, encodeBareMessage, encodeStatus, encodeTask, partsOf, spokenStatus } from "./codec.js";

/** Makes the events of one stream. It remembers what it has sent, because text and usage both go as differences. */
class StreamEncoder {
  readonly #ids: { taskId: string; contextId: string };
  #reported: Usage;
  #streamed = "";
  #statusText = "";

  constructor(
    private readonly first: Task,
    private readonly options: StreamOptions,
  ) {
    this.#ids = { taskId: first.id, contextId: first.contextId };
    this.#reported = billOf(first).total;
  }

  opening(view: TaskView): StreamResponse {
    this.#statusText = view.status.text;
    const task = encodeTask(view);
    const metadata = { ...task.metadata, ...this.#usage(billOf(this.first)) };
    // Google's ADK adds the opening task's text to the answer.
    const isReceipt = this.options.answersMessage && ["submitted", "working"].includes(view.state);
    const status = isReceipt ? { ...encodeStatus(view), message: undefined } : task.status;
    return { payload: { $case: "task", value: { ...task, status, metadata } } };
  }

  of(update: TaskUpdate): StreamResponse[] {
    if (update.type === "settled") return [...this.#closing(update.task, update.bill)];
    if (update.type === "token") {
      const { text, append, bill } = update;
      this.#streamed = append ? this.#streamed + text : text;
      return [this.#artifact([{ kind: "text", text }], bill, { append, lastChunk: false })];
    }
    if (update.type === "status") this.#statusText = update.text;
    const status = { messageId: randomUUID(), text: this.#statusText };
    const more =
      update.type === "status"
        ? {}
        : { usage_only: true, ...(update.type === "activity" && { activity: update.activity }) };
    const state = update.task.state === "sleeping" ? "sleeping" : "working";
    return [this.#status({ ...update.task, state, status, updatedAt: Date.now() }, update.bill, more)];
  }

  /**
   * The last artifact event makes what was streamed equal to what is stored. All usage is reported by then. Some callers
   * keep only a stream's last text, so if that event is only a chunk, the status has the whole answer.
   */
  *#closing(task: Task, bill: Bill): Generator<StreamResponse> {
    const { answer } = task;
    const streamed = this.#streamed;
    const endsInChunk = answer && streamed && answer.text.startsWith(streamed) && !answer.parts?.length;
    if (endsInChunk) {
      const rest = answer.text.slice(streamed.length);
      yield this.#artifact([{ kind: "text", text: rest }], bill, { append: true, lastChunk: true });
    } else if (answer || streamed) {
      yield this.#artifact(partsOf(answer ?? { text: "" }), bill, { append: false, lastChunk: true });
    }
    const repeats = answer && (endsInChunk || this.options.repeatsAnswer);
    yield this.#status(task, bill, {}, repeats ? spokenStatus(task, answer.text) : encodeStatus(task));
  }

  #artifact(parts: Part[], bill: Bill, flags: { append: boolean; lastChunk: boolean }): StreamResponse {
    const artifact = encodeArtifact(this.first, parts);
    const value = { ...this.#ids, artifact, ...flags, metadata: this.#usage(bill) };
    return { payload: { $case: "artifactUpdate", value } };
  }

  #status(task: Task, bill: Bill, more: object, status = encodeStatus(task)): StreamResponse {
    const metadata = { ...this.#usage(bill), ...taskMetadata(task, bill), ...more };
    return { payload: { $case: "statusUpdate", value: { ...this.#ids, status, metadata } } };
  }

  #usage({ total }: Bill) {
    const usage = usageToWire(addUsage(total, this.#reported, -1));
    this.#reported = total;
    return { usage };
  }
}

interface StreamOptions {
  /** Whether it is the response to a message, rather than a subscription. */
  answersMessage?: boolean;
  /** Sends only a message, if the answer can be one. */
  bare?: boolean;
  /** Puts the answer's text in the last status, even if the event before has all of it. */
  repeatsAnswer?: boolean;
}

/** A task's stream: the task, its updates, and a status that is final or waits. */
export async function* streamTask(
  { task, watcher }: Watched,
  view: (task: Task) => Promise<TaskView>,
  options: StreamOptions = {},
): AsyncGenerator<StreamResponse, void, undefined> {
  const encoder = new StreamEncoder(task, options);
  try {
    const last = options.bare ? await watcher.settled() : undefined;
    const message = last && encodeBareMessage(last);
    if (message) return yield { payload: { $case: "message", value: message } };
    yield encoder.opening(await view(task));
    if (last) yield* encoder.of({ type: "settled", task: last, bill: billOf(last) });
    for await (const update of watcher) for (const event of encoder.of(update)) yield event;
  } finally {
    watcher.close();
  }
}
