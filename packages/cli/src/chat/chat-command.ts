import { type A2AConnection, connectA2A } from "@bradk/a2a-client";
import { BradkError } from "@bradk/core";
import { isWaiting, messageOf } from "@bradk/core/spi";
import { Conversation, type Outcome } from "../conversation.js";
import { EXIT } from "../exit-codes.js";
import { invalidInput } from "../invalid-input.js";
import { oneLine, paint, printableJson, shellWord } from "../terminal.js";
import { Display, writeJson } from "./display.js";
import { UserLines } from "./user-lines.js";

/** Options of `bradk chat`. */
export interface ChatOptions {
  json?: boolean;
  /** Replies to the questions that the one message leads to, in order. */
  answer?: string[];
  context?: string;
  task?: string;
  question?: string;
  /** Seconds. */
  timeout: number;
  headers: Record<string, string>;
}

/** `bradk chat`: sends `message`, or else each line of the input. Returns the exit code. */
export async function runChat(url: string, message: string | undefined, options: ChatOptions): Promise<number> {
  const display = new Display();
  try {
    // An unset shell variable must not turn an answer to one question into an answer to any.
    const empty = (["context", "task", "question"] as const).find((name) => options[name]?.trim() === "");
    if (empty) throw invalidInput(`--${empty} is empty. Give the id, or leave the option out.`);
    if (options.answer && message === undefined) throw invalidInput("--answer needs a message to go with it.");
    if (options.question && !options.task) throw invalidInput("--question needs --task to go with it.");
    if (message?.trim() === "") throw invalidInput("The message is empty. Send some text.");
    const agent = await connectA2A(url, { headers: options.headers, timeoutMs: options.timeout * 1000 });
    const session = new ChatSession(agent, display, options);
    return await (message === undefined ? session.converse() : session.sendOnce(message));
  } catch (error) {
    const code = BradkError.is(error) ? error.code : "internal";
    if (options.json) console.log(printableJson({ error: { code, message: messageOf(error) } }));
    display.error(messageOf(error));
    return EXIT.unusable;
  }
}

class ChatSession {
  readonly #conversation: Conversation;
  #interrupt = new AbortController();
  readonly #onInterrupt = () => this.#interrupt.abort();

  constructor(
    private readonly agent: A2AConnection,
    private readonly display: Display,
    private readonly options: ChatOptions,
  ) {
    const { context: contextId, task: taskId, question: questionId } = options;
    this.#conversation = new Conversation(agent, { contextId, waiting: taskId ? { taskId, questionId } : undefined });
    process.on("SIGINT", this.#onInterrupt).on("SIGTERM", this.#onInterrupt);
  }

  async sendOnce(message: string): Promise<number> {
    let outcome = await this.#send(message);
    for (const answer of this.options.answer ?? []) {
      if (!isWaiting(outcome.state)) break;
      this.display.note(`${outcome.text}\n> ${answer}`);
      outcome = await this.#send(answer);
    }
    this.#show(outcome);
    return this.#leave(outcome);
  }

  async converse(): Promise<number> {
    const lines = new UserLines(this.#onInterrupt);
    if (lines.isTyped) this.#greet();
    // Its reader has gone, as `head` does, so further tasks would be paid for and never seen.
    process.stdout.on("error", this.#onInterrupt);
    let last: Outcome | undefined;
    let failed = false;
    try {
      for (;;) {
        if (this.#conversation.isWaiting) lines.dropTypedAhead();
        const line = await lines.next(this.#prompt(last), this.#interrupt.signal);
        if (line === undefined && !(this.#interrupt.signal.aborted && this.#conversation.isWaiting)) break;
        try {
          last = undefined;
          last = await (line === undefined ? this.#conversation.cancel() : this.#send(line));
          this.#show(last);
          failed ||= last.state !== "completed" && !isWaiting(last.state);
          if (last.errorCode === "not_waiting") last = (await this.#showOpenQuestion()) ?? last;
        } catch (error) {
          // A person can try again. The rest of a script would be out of step.
          if (!lines.isTyped) throw error;
          this.display.error(messageOf(error));
        }
        if (lines.isTyped) this.#interrupt = new AbortController();
      }
    } finally {
      process.stdout.off("error", this.#onInterrupt);
      lines.close();
    }
    const code = this.#leave(last);
    if (lines.isTyped) return code === EXIT.waiting ? code : EXIT.ok;
    return failed && code === EXIT.ok ? EXIT.failed : code;
  }

  /** Someone else answered first. If the task has asked again, the next line would answer that question unread. */
  async #showOpenQuestion(): Promise<Outcome | undefined> {
    const asked = await this.#conversation.openQuestion(this.#interrupt.signal);
    if (asked) this.#show(asked);
    return asked;
  }

  #greet(): void {
    const { name, description, skills } = this.agent.card;
    const [example] = skills.flatMap(({ examples = [] }) => examples);
    this.display.note(oneLine(name), "bold");
    if (description) this.display.note(oneLine(description));
    if (example) this.display.note(`Try: ${oneLine(example)}`);
    this.display.note("Ctrl-C cancels a task, and Ctrl-D leaves.");
  }

  #prompt(last: Outcome | undefined): string {
    if (!this.#conversation.isWaiting) return paint(process.stderr, "cyan", "> ");
    return paint(process.stderr, "yellow", last?.question?.approval ? "Approve? (yes/no) " : "Your answer: ");
  }

  #send(text: string): Promise<Outcome> {
    const { json } = this.options;
    return this.#conversation.send(text, (update) => json || this.display.progress(update), this.#interrupt.signal);
  }

  #show(outcome: Outcome): void {
    if (this.options.json) writeJson(outcome);
    else this.display.outcome(outcome);
  }

  /** The exit code for the last outcome. If its task waits, this says how to come back to it. */
  #leave(last: Outcome | undefined): number {
    if (last && isWaiting(last.state)) {
      const ids = Object.entries({ context: last.contextId, task: last.taskId, question: last.question?.id });
      const flags = ids.flatMap(([name, id]) => (id ? [`--${name}=${shellWord(id)}`] : []));
      if (!this.options.json) this.display.note(`The task waits. To answer it, chat again with ${flags.join(" ")}`);
      return EXIT.waiting;
    }
    if (this.#interrupt.signal.aborted) return EXIT.interrupted;
    return !last || last.state === "completed" ? EXIT.ok : EXIT.failed;
  }
}
