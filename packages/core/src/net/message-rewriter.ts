const LINE_END = /\r\n|\r|\n/;
const BLANK_LINE = /\n\r?\n|\r\r/g;

/** Rewrites a body's messages on their way to a parser that is not ours: each event's data, or else the whole body. */
export class MessageRewriter {
  /** The unfinished message, a character to a byte, since a chunk may end inside a UTF-8 sequence. */
  #held = "";
  #tail = "";

  /** `rewrite` gets each message, in which only ASCII reads as itself, and keeps its lines. */
  constructor(
    private readonly rewrite: (data: string) => string,
    private readonly isEventStream: boolean,
  ) {}

  /** How many bytes wait for the end of their message. */
  get heldBytes(): number {
    return this.#held.length;
  }

  /** Returns the events that `chunk` completes. */
  push(chunk: Buffer): Buffer {
    const text = chunk.toString("latin1");
    let events = "";
    let start = 0;
    const blanks = this.isEventStream ? (this.#tail + text).matchAll(BLANK_LINE) : [];
    for (const { index, 0: blank } of blanks) {
      const end = index + blank.length - this.#tail.length;
      events += this.#rewritten(this.#held + text.slice(start, end));
      [this.#held, start] = ["", end];
    }
    this.#held += text.slice(start);
    this.#tail = ((start > 0 ? "" : this.#tail) + text.slice(start)).slice(-2);
    return Buffer.from(events, "latin1");
  }

  /** Returns what is left when the body has ended. */
  end(): Buffer {
    return Buffer.from(this.isEventStream ? this.#rewritten(this.#held) : this.rewrite(this.#held), "latin1");
  }

  #rewritten(event: string): string {
    const lines = event.split(LINE_END);
    const places = lines.flatMap((line, index) => (/^(\xef\xbb\xbf)?data:/.test(line) ? [index] : []));
    const data = places.map((place) => lines[place]?.replace(/^.*?:/, "")).join("\n");
    const changed = this.rewrite(data);
    if (changed === data) return event;
    const pieces = changed.split("\n");
    for (const place of places) lines[place] = `data:${pieces.shift()}`;
    return lines.join("\n");
  }
}
