import { type AnswerWriter, currentRun } from "@bradk/core";
import type { InvokeOptions } from "./client-options.js";

/** The text of one `invoke` on its way to `onToken` and to the task's live answer, over any number of attempts. */
export class LiveText {
  readonly #options: InvokeOptions;
  readonly #openAnswer: (() => AnswerWriter | undefined) | undefined;
  #answer: AnswerWriter | undefined;
  #written = "";

  constructor(options: InvokeOptions) {
    this.#options = options;
    this.#openAnswer = options.answer === false || options.outputSchema ? undefined : currentRun()?.openAnswer;
    this.#answer = this.#openAnswer?.();
  }

  /** Whether anyone is listening. */
  get isWanted(): boolean {
    return Boolean(this.#answer ?? this.#options.onToken);
  }

  /** Whether the caller's own code is listening. A task's live answer goes out only on each beat. */
  get isWantedAtOnce(): boolean {
    return Boolean(this.#options.onToken);
  }

  /** Whether all who have had text can be told that it must be discarded. */
  get canRestart(): boolean {
    return !this.#written || !this.#options.onToken || Boolean(this.#options.onRestart);
  }

  write(text: string): void {
    this.#written += text;
    this.#answer?.write(text);
    this.#options.onToken?.(text);
  }

  /** Takes back what has been written. */
  restart(): void {
    if (!this.#written) return;
    this.#written = "";
    this.#answer?.close();
    this.#answer &&= this.#openAnswer?.();
    this.#options.onRestart?.();
  }

  /** Writes what is missing of the final text: all of it for a recorded reply, or one that middleware held back. */
  finish(text: string): void {
    if (!text.startsWith(this.#written)) {
      if (!this.canRestart) return;
      this.restart();
    }
    if (text.length > this.#written.length) this.write(text.slice(this.#written.length));
  }

  close(): void {
    this.#answer?.close();
  }
}
