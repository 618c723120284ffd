import type { TurnEvent } from "./events.js";

/** Turns an answer that may start afresh into text that only grows, or is discarded whole. */
export class Draft {
  #text = "";
  #sent = "";

  /** While a new draft repeats the last one, as a retried model call often does, nothing is sent or discarded. */
  write(text: string, append: boolean): TurnEvent[] {
    this.#text = append ? this.#text + text : text;
    return this.#sent.startsWith(this.#text) ? [] : this.settle(this.#text);
  }

  /** Makes what was sent equal to `text`. */
  settle(text: string): TurnEvent[] {
    const goesOn = text.startsWith(this.#sent);
    const delta = goesOn ? text.slice(this.#sent.length) : text;
    this.#sent = text;
    const events: TurnEvent[] = goesOn ? [] : [{ type: "discard" }];
    return delta ? [...events, { type: "text", delta }] : events;
  }
}
