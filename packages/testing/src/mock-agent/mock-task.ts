import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import type { MockAgentState, MockAgentStep } from "./script.js";

/** Writes to an open stream, or ends it. */
export type EventStream = (event: { result: object } | { error: object } | { close: "cut" | "clean" }) => void;

const KINDS = { task: "task", message: "message", statusUpdate: "status-update", artifactUpdate: "artifact-update" };

/** One task of the mock agent, in the JSON of one protocol version. */
export class MockTask {
  readonly id = randomUUID();
  readonly streams = new Set<EventStream>();
  state: MockAgentState = "working";
  #message: object | undefined;
  readonly #metadata = {};
  readonly #artifacts = new Map<string, object[]>();

  constructor(
    readonly contextId: string,
    private readonly legacy: boolean,
  ) {}

  get ended(): boolean {
    return !["working", "input-required", "auth-required"].includes(this.state);
  }

  /** A result as a stream or a send carries it. */
  tagged(kind: keyof typeof KINDS, value: object): object {
    return this.legacy ? { kind: KINDS[kind], ...value } : { [kind]: value };
  }

  snapshot(): object {
    const artifacts = [...this.#artifacts].map(([artifactId, parts]) => ({ artifactId, parts }));
    return {
      ...(this.legacy && { kind: "task" }),
      id: this.id,
      contextId: this.contextId,
      status: this.#status(),
      artifacts,
      metadata: this.#metadata,
    };
  }

  message(text: string, metadata?: object): object {
    const from = this.legacy ? { kind: "message", role: "agent" } : { role: "ROLE_AGENT" };
    return { ...from, messageId: randomUUID(), contextId: this.contextId, parts: this.#parts(text), metadata };
  }

  async play(steps: MockAgentStep[]): Promise<void> {
    for (const step of steps) {
      if (this.ended) break;
      if ("wait" in step) await (typeof step.wait === "number" ? delay(step.wait, null, { ref: false }) : step.wait);
      else this.apply(step);
    }
    this.apply({ close: "clean" });
  }

  apply(step: Exclude<MockAgentStep, { wait: unknown }>): void {
    const ids = { taskId: this.id, contextId: this.contextId };
    const emit = (kind: keyof typeof KINDS, value: object) => {
      for (const stream of this.streams) stream({ result: this.tagged(kind, value) });
    };
    if ("metadata" in step) Object.assign(this.#metadata, step.metadata);
    if ("state" in step) {
      this.state = step.state;
      this.#message = step.text === undefined ? undefined : this.message(step.text, step.messageMetadata);
      const final = this.legacy ? { final: step.state !== "working" } : {};
      emit("statusUpdate", { ...ids, status: this.#status(), metadata: step.metadata, ...final });
    } else if ("artifact" in step) {
      const { id: artifactId = "answer", append, lastChunk, metadata } = step;
      const parts = this.#parts(step.artifact);
      this.#artifacts.set(artifactId, [...((append && this.#artifacts.get(artifactId)) || []), ...parts]);
      emit("artifactUpdate", { ...ids, artifact: { artifactId, parts }, append, lastChunk, metadata });
    } else if ("message" in step) {
      emit("message", this.message(step.message));
    } else {
      for (const stream of this.streams) stream(step);
      if ("close" in step) this.streams.clear();
    }
  }

  #parts(content: string | object[]): object[] {
    return typeof content === "string" ? [{ ...(this.legacy && { kind: "text" }), text: content }] : content;
  }

  #status(): object {
    const state = this.legacy ? this.state : `TASK_STATE_${this.state.toUpperCase().replace("-", "_")}`;
    return { state, message: this.#message };
  }
}
