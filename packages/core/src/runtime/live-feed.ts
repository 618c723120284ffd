import { onNextBeat } from "../net/beat.js";
import type { LiveEvent } from "../run/events.js";
import type { LiveState, TaskEventBus } from "./task-event-bus.js";

/** Passes one run's events to the bus, with tokens gathered between beats. The first token goes at once. */
export class LiveFeed {
  readonly #state: LiveState = { answer: "" };
  #batch: { text: string; offset: number } | undefined;
  #awaitsBeat = false;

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
      if (!this.#awaitsBeat) this.#tick();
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
    this.#batch = undefined;
    this.bus.live.delete(this.taskId);
  }

  readonly #tick = (): void => {
    this.#awaitsBeat = this.#flush();
    if (this.#awaitsBeat) onNextBeat("send", this.#tick);
  };

  #flush(): boolean {
    const batch = this.#batch;
    if (!batch) return false;
    this.#batch = undefined;
    this.#state.answer = batch.offset === 0 ? batch.text : this.#state.answer + batch.text;
    this.bus.publish(this.taskId, { type: "token", ...batch });
    return true;
  }
}
