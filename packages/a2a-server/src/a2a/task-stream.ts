import { randomUUID } from "node:crypto";
import { StreamResponse } from "@a2a-js/sdk";
import type { Bill, Part, Usage } from "@bradk/core";
import { usageToWire } from "@bradk/core/runtime";
import { addUsage } from "@bradk/core/spi";
import type { Watched } from "../tasks/lifecycle.js";
import { taskMetadata } from "../tasks/report.js";
import { billOf, type Task } from "../tasks/task.js";
import type { Update } from "../tasks/watcher.js";
import { encodeArtifact, encodeBareMessage, encodeStatus, encodeTask, partsOf } from "./codec.js";

const asJson = (event: StreamResponse) => JSON.stringify(StreamResponse.toJSON(event));

/** Makes the events of one stream. It remembers what it has sent, because text and usage both go as differences. */
class Frames {
  #reported: Usage;
  #streamed = "";
  #statusText: string;
  /** The JSON before and after the text of a chunk that reports no usage. */
  #aroundChunk: string[] | undefined;

  constructor(private readonly first: Task) {
    this.#reported = billOf(first).total;
    this.#statusText = first.status.text;
  }

  opening(historyLength: number | undefined): StreamResponse {
    const task = encodeTask(this.first, historyLength);
    return {
      payload: {
        $case: "task",
        value: { ...task, metadata: { ...task.metadata, ...this.#usage(billOf(this.first)) } },
      },
    };
  }

  of(update: Update): StreamResponse[] {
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
    return [this.#status({ ...update.task, state: "working", status, updatedAt: Date.now() }, update.bill, more)];
  }

  /** The JSON of an update that only adds text, as nearly all do. It is spliced, so that a token makes no objects. */
  chunkJson(update: Update): string | undefined {
    if (update.type !== "token" || !update.append || update.bill.total !== this.#reported) return undefined;
    if (!this.#aroundChunk) {
      const mark = randomUUID();
      const sample = this.#artifact([{ kind: "text", text: mark }], update.bill, { append: true, lastChunk: false });
      this.#aroundChunk = asJson(sample).split(`"${mark}"`);
    }
    this.#streamed += update.text;
    return this.#aroundChunk.join(JSON.stringify(update.text));
  }

  /** The last artifact event makes what was streamed equal to what is stored. All usage is reported by then. */
  *#closing(task: Task, bill: Bill): Generator<StreamResponse> {
    const { answer } = task;
    const streamed = this.#streamed;
    if (streamed && answer?.text.startsWith(streamed) && !answer.parts?.length) {
      yield this.#artifact([{ kind: "text", text: answer.text.slice(streamed.length) }], bill, {
        append: true,
        lastChunk: true,
      });
    } else if (answer || streamed) {
      yield this.#artifact(partsOf(answer ?? { text: "" }), bill, { append: false, lastChunk: true });
    }
    yield this.#status(task, bill);
  }

  #artifact(parts: Part[], bill: Bill, flags: { append: boolean; lastChunk: boolean }): StreamResponse {
    const { id: taskId, contextId } = this.first;
    const value = {
      taskId,
      contextId,
      artifact: encodeArtifact(this.first, parts),
      ...flags,
      metadata: this.#usage(bill),
    };
    return { payload: { $case: "artifactUpdate", value } };
  }

  #status(task: Task, bill: Bill, more: object = {}): StreamResponse {
    const metadata = { ...this.#usage(bill), ...taskMetadata(task, bill), ...more };
    return {
      payload: {
        $case: "statusUpdate",
        value: { taskId: task.id, contextId: task.contextId, status: encodeStatus(task), metadata },
      },
    };
  }

  #usage({ total }: Bill) {
    const usage = usageToWire(addUsage(total, this.#reported, -1));
    this.#reported = total;
    return { usage };
  }
}

/** A stream that has been agreed to. With `bare`, it is only a message if it can be. */
export interface OpenStream extends Watched {
  historyLength?: number;
  bare?: boolean;
}

/** A task's stream: the task, its updates, and a status that is final or waits. */
export function streamTask(stream: OpenStream): AsyncGenerator<StreamResponse, void, undefined> {
  return encodedStream(
    stream,
    (event) => event,
    () => undefined,
  );
}

/**
 * The same as the JSON text of 1.0. A generator that waits holds what it last yielded, and with thousands of streams V8
 * would take such objects for long-lived, and make every token's in the old heap.
 */
export function streamTaskJson(stream: OpenStream): AsyncGenerator<string, void, undefined> {
  return encodedStream(stream, asJson, (frames, update) => frames.chunkJson(update));
}

async function* encodedStream<Event>(
  { task, watcher, historyLength, bare }: OpenStream,
  encode: (event: StreamResponse) => Event,
  shortcut: (frames: Frames, update: Update) => Event | undefined,
): AsyncGenerator<Event, void, undefined> {
  const frames = new Frames(task);
  const eventsOf = (update: Update) => frames.of(update).map(encode);
  try {
    const last = bare ? await watcher.settled() : undefined;
    const message = last && encodeBareMessage(last);
    if (message) return yield encode({ payload: { $case: "message", value: message } });
    yield encode(frames.opening(historyLength));
    if (last) yield* eventsOf({ type: "settled", task: last, bill: billOf(last) });
    for await (const update of watcher) {
      const short = shortcut(frames, update);
      if (short) yield short;
      else for (const event of eventsOf(update)) yield event;
    }
  } finally {
    watcher.close();
  }
}
