import { type A2AConnection, type A2AUpdate, connectA2A } from "@bradk/a2a-client";
import { BradkError, type Part } from "@bradk/core";
import { isWaiting, messageOf, publishedSchemas } from "@bradk/core/spi";
import { Conversation, type Outcome } from "../conversation.js";
import { withCredentialFix } from "../credential-fix.js";
import { EXIT } from "../exit-codes.js";
import { invalidInput } from "../invalid-input.js";
import { oneLine, paint, printableJson, shellWord } from "../terminal.js";
import { readData } from "./data-option.js";
import { Display, writeJson } from "./display.js";
import { mayAnswer } from "./may-answer.js";
import { UserLines } from "./user-lines.js";

/** Options of `bradk chat`. */
export interface ChatOptions {
  json?: boolean;
  /** JSON, or `@FILE`. */
  data?: string;
  /** Replies to the questions that the one message leads to, in order. */
  answer?: string[];
  context?: string;
  task?: string;
  question?: string;
  /** Seconds. */
  timeout: number;
  headers: Record<string, string>;
}

/** The codes of a reply that came too late, or from the wrong caller. */
const REFUSED_REPLY: (string | undefined)[] = ["not_waiting", "not_allowed"];

/** `bradk chat`: sends `message` and `--data`, or else each line of the input. Returns the exit code. */
export async function runChat(url: string, message: string | undefined, options: ChatOptions): Promise<number> {
  const display = new Display();
  try {
    // An unset shell variable must not turn an answer to one question into an answer to any.
    const empty = (["context", "task", "question"] as const).find((name) => options[name]?.trim() === "");
    if (empty) throw invalidInput(`--${empty} is empty. Give the id, or leave the option out.`);
    const parts: Part[] = message === undefined ? [] : [{ kind: "text", text: message }];
    if (options.data !== undefined) parts.push({ kind: "data", data: await readData(options.data) });
    if (options.answer && parts.length === 0) throw invalidInput("--answer needs a message to go with it.");
    if (options.question && !options.task) throw invalidInput("--question needs --task to go with it.");
    if (message?.trim() === "") throw invalidInput("The message is empty. Send some text.");
    const agent = await connectA2A(url, { headers: options.headers, timeoutMs: options.timeout * 1000 }).catch(
      withCredentialFix,
    );
    const session = new ChatSession(agent, display, options);
    return await (parts.length === 0 ? session.converse() : session.sendOnce(parts));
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
  readonly #onProgress = (update: A2AUpdate) => this.options.json || this.display.progress(update);

  constructor(
    private readonly agent: A2AConnection,
    private readonly display: Display,
    private readonly options: ChatOptions,
  ) {
    const { context: contextId, task: taskId, question: questionId } = options;
    this.#conversation = new Conversation(agent, { contextId, waiting: taskId ? { taskId, questionId } : undefined });
    process.on("SIGINT", this.#onInterrupt).on("SIGTERM", this.#onInterrupt);
  }

  async sendOnce(message: Part[]): Promise<number> {
    let outcome = await this.#send(message);
    for (const answer of this.options.answer ?? []) {
      if (!isWaiting(outcome.state) || (await this.#awaitedRole(outcome))) break;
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
          if (REFUSED_REPLY.includes(last.errorCode)) last = (await this.#showOpenQuestion()) ?? last;
          if (lines.isTyped) last = await this.#waitForOthers(last, lines);
          // A script's next line would be taken for an answer.
          else if (await this.#awaitedRole(last)) break;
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
    const code = await this.#leave(last);
    if (lines.isTyped) return code === EXIT.waiting ? code : EXIT.ok;
    return failed && code === EXIT.ok ? EXIT.failed : code;
  }

  /** The role that the open question is for, unless this caller may answer it. */
  async #awaitedRole({ state, taskId, question }: Outcome): Promise<string | undefined> {
    if (!isWaiting(state) || !question?.by || !taskId) return undefined;
    // Without --task this chat started the task, and whoever asks never answers for a role.
    const isAllowed = taskId === this.options.task && (await mayAnswer(this.agent, taskId, this.options.headers));
    return isAllowed ? undefined : question.by;
  }

  /** Follows the task for as long as its questions are for others. Ctrl-C cancels it, and Ctrl-D leaves it running. */
  async #waitForOthers(asked: Outcome, lines: UserLines): Promise<Outcome> {
    const role = await this.#awaitedRole(asked);
    if (!role) return asked;
    this.display.note(`${this.#whoAnswers(role, asked)}\nCtrl-C cancels the task, and Ctrl-D leaves it open.`);
    const { signal } = this.#interrupt;
    const next = await this.#conversation
      .followPastQuestion(this.#onProgress, AbortSignal.any([signal, lines.ended]))
      .finally(() => lines.dropTypedAhead());
    if (!next && !signal.aborted) return { ...asked, state: "working" };
    const outcome = next ?? (await this.#conversation.cancel());
    this.#show(outcome);
    return this.#waitForOthers(outcome, lines);
  }

  #whoAnswers(role: string, { taskId = "" }: Outcome): string {
    const { origin, pathname } = this.agent.endpoint;
    const inbox = `bradk inbox ${shellWord(origin + pathname.replace(/\/$/, ""))}`;
    return `Task ${oneLine(taskId)} waits for someone else, with the role "${oneLine(role)}". They find it with: ${inbox}`;
  }

  /** A reply was refused. If the task has asked again, the next line would answer that question unread. */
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
    const { $schema: _dialect, ...schema } = publishedSchemas(this.agent.card).inputSchema ?? {};
    if (Object.keys(schema).length > 0) this.display.note(`A message must fit ${printableJson(schema)}`);
    if (example) this.display.note(`Try: ${oneLine(example)}`);
    this.display.note("Ctrl-C cancels a task, and Ctrl-D leaves.");
  }

  #prompt(last: Outcome | undefined): string {
    if (!this.#conversation.isWaiting) return paint(process.stderr, "cyan", "> ");
    return paint(process.stderr, "yellow", last?.question?.approval ? "Approve? (yes/no) " : "Your answer: ");
  }

  #send(said: string | Part[]): Promise<Outcome> {
    return this.#conversation.send(said, this.#onProgress, this.#interrupt.signal);
  }

  #show(outcome: Outcome): void {
    if (this.options.json) writeJson(outcome);
    else this.display.outcome(outcome);
  }

  /** The exit code for the last outcome. If its task waits, this says how to come back to it. */
  async #leave(last: Outcome | undefined): Promise<number> {
    // It was left while it was followed.
    if (last?.state === "working") return EXIT.waiting;
    if (last && isWaiting(last.state)) {
      const ids = Object.entries({ context: last.contextId, task: last.taskId, question: last.question?.id });
      const flags = ids.flatMap(([name, id]) => (id ? [`--${name}=${shellWord(id)}`] : []));
      const role = await this.#awaitedRole(last);
      const yours = `The task waits. To answer it, chat again with ${flags.join(" ")}`;
      if (!this.options.json) this.display.note(role ? this.#whoAnswers(role, last) : yours);
      return EXIT.waiting;
    }
    if (this.#interrupt.signal.aborted) return EXIT.interrupted;
    return !last || last.state === "completed" ? EXIT.ok : EXIT.failed;
  }
}
