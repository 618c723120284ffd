import type { LiveEvent } from "../run/events.js";
import type { LiveState, TaskEventBus } from "./task-event-bus.js";

/** Tokens are sent on at most this often. It looks live, and costs a fraction of one event per token. */
const TOKEN_INTERVAL_MS = 50;

/** Passes one run's events to the bus, with tokens gathered into batches. The first token goes at once. */
export class LiveFeed {
  readonly #state: LiveState = { answer: "" };
  #batch: { text: string; offset: number } | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly bus: TaskEventBus,
    private readonly taskId: string,
  ) {
    bus.live.set(taskId, this.#state);
  }

  push(event: LiveEvent): void {
    if (event.type === "token") {
      if (this.#batch && event.offset > 0) this.#batch.text += event.text;
      else this.#batch = { text: event.text, offset: event.offset };
      if (!this.#timer) this.#tick();
      return;
    }
    if (event.type === "status") {
      this.#flush();
      this.#state.status = event.text;
    }
    this.bus.publish(this.taskId, event);
  }

  /** What is still unsent is in the result. */
  close(): void {
    clearTimeout(this.#timer);
    this.bus.live.delete(this.taskId);
  }

  #tick(): void {
    this.#timer = this.#flush() ? setTimeout(() => this.#tick(), TOKEN_INTERVAL_MS) : undefined;
  }

  #flush(): boolean {
    const batch = this.#batch;
    if (!batch) return false;
    this.#batch = undefined;
    this.#state.answer = batch.offset === 0 ? batch.text : this.#state.answer + batch.text;
    this.bus.publish(this.taskId, { type: "token", ...batch });
    return true;
  }
}
