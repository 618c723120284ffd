import { EventEmitter, once } from "node:events";
import { createInterface, type Interface } from "node:readline";

/** The lines that the user types or pipes in. Blank ones are skipped. */
export class UserLines {
  readonly isTyped = Boolean(process.stdin.isTTY && process.stderr.isTTY);
  readonly #reader: Interface;
  readonly #lines: string[] = [];
  readonly #end = new AbortController();
  /** Aborts at the end of the input, which on a terminal is Ctrl-D. */
  readonly ended: AbortSignal = this.#end.signal;
  readonly #changes = new EventEmitter();

  /** A terminal in raw mode sends no signal for Ctrl-C, so `onInterrupt` gets it. */
  constructor(onInterrupt: () => void) {
    const output = this.isTyped ? process.stderr : undefined;
    this.#reader = createInterface({ input: process.stdin, output, terminal: this.isTyped, crlfDelay: Infinity });
    this.#reader.on("SIGINT", onInterrupt);
    this.#reader.on("line", (line) => {
      if (line.trim()) this.#lines.push(line.replace(/^\uFEFF/, ""));
      this.#changes.emit("change");
    });
    this.#reader.on("close", () => {
      this.#end.abort();
      this.#changes.emit("change");
    });
  }

  /** Forgets what has been typed ahead, so that a stray "yes" cannot answer a question that nobody has read. */
  dropTypedAhead(): void {
    if (!this.isTyped) return;
    this.#lines.length = 0;
    if (this.ended.aborted) return;
    this.#reader.write(null, { ctrl: true, name: "e" });
    this.#reader.write(null, { ctrl: true, name: "u" });
  }

  /** The next line, or undefined at the end of the input or when `interrupt` aborts. */
  async next(prompt: string, interrupt: AbortSignal): Promise<string | undefined> {
    while (this.#lines.length === 0 && !this.ended.aborted && !interrupt.aborted) {
      this.#reader.setPrompt(prompt);
      if (this.isTyped) this.#reader.prompt(true);
      await once(this.#changes, "change", { signal: interrupt }).catch(() => {});
    }
    this.#reader.setPrompt("");
    const line = interrupt.aborted ? undefined : this.#lines.shift();
    if (line === undefined && this.isTyped) process.stderr.write("\n");
    return line;
  }

  close(): void {
    this.#reader.close();
  }
}
