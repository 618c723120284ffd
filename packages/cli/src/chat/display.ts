import type { A2AUpdate } from "@bradk/a2a-client";
import type { Bill, Part } from "@bradk/core";
import { isWaiting } from "@bradk/core/spi";
import { stringify } from "yaml";
import { isRefusal, type Outcome } from "../conversation.js";
import { oneLine, paint, printable, printableJson } from "../terminal.js";

const { stdout, stderr } = process;
const count = (tokens: number) => tokens.toLocaleString("en");

/** Shows a conversation to a person: answers and questions on standard output, and all else on standard error. */
export class Display {
  /** The part of the answer that has been written. */
  #written = "";
  #midLine = false;
  #status = "";

  progress({ text, chunk }: A2AUpdate): void {
    if (text && text !== this.#status) this.note(`· ${oneLine(text)}`);
    this.#status = text ?? this.#status;
    // A draft may be withdrawn, and a file or a pipe must hold only the answer.
    if (!chunk || !stdout.isTTY) return;
    if (chunk.offset === 0) this.#show(chunk.text);
    else this.#write(chunk.text);
  }

  outcome(outcome: Outcome): void {
    const { state, text = "", parts = [], question, errorCode, bill } = outcome;
    if (state === "completed" || isWaiting(state)) {
      this.#show(text);
      this.#endLine();
      for (const part of parts) stdout.write(`${describePart(part)}\n`);
    } else if (isRefusal(outcome)) {
      this.note(`The agent refused that (${errorCode}).\n${text}`, "red");
    } else {
      this.note(`The task ${state === "failed" ? "" : "was "}${state}${errorCode ? ` (${errorCode})` : ""}.`, "red");
      if (state !== "canceled") this.note(text, "red");
    }
    if (question?.schema && !question.approval) this.note(`The answer must fit ${printableJson(question.schema)}`);
    if (bill && !isWaiting(state) && !isRefusal(outcome)) this.note(describeBill(bill));
    [this.#written, this.#status] = ["", ""];
  }

  error(message: string): void {
    this.note(message, "red");
    [this.#written, this.#status] = ["", ""];
  }

  note(text: string, style: "dim" | "red" | "bold" = "dim"): void {
    this.#endLine();
    stderr.write(`${paint(stderr, style, printable(text))}\n`);
  }

  /** Brings what has been written to `answer`. */
  #show(answer: string): void {
    if (!answer.startsWith(this.#written)) {
      this.note("(That was a draft.)");
      this.#written = "";
    }
    this.#write(answer.slice(this.#written.length));
  }

  #write(text: string): void {
    if (!text) return;
    this.#written += text;
    this.#midLine = !text.endsWith("\n");
    stdout.write(printable(text));
  }

  #endLine(): void {
    if (this.#midLine) stdout.write("\n");
    this.#midLine = false;
  }
}

function describePart(part: Part): string {
  if (part.kind === "text") return printable(part.text);
  if (part.kind === "data") return describeData(part.data ?? null);
  const where = part.url ?? `${Buffer.byteLength(part.bytes ?? "", "base64")} bytes; --json gives them`;
  return `[${oneLine(["file", part.filename, part.mediaType].filter(Boolean).join(" "))}: ${oneLine(where, 2000)}]`;
}

/** YAML for a person, and one line of JSON for a program. */
function describeData(data: unknown): string {
  return stdout.isTTY ? printable(stringify(data, { lineWidth: 0 }).trimEnd()) : printableJson(data);
}

function describeBill({ total, byAgent, cost, unpriced }: Bill): string {
  const shares = Object.entries(byAgent).map(
    ([name, usage]) => `  ${oneLine(name)}: ${usage ? `${count(usage.totalTokens)} tokens` : "not reported"}`,
  );
  const sum = [
    `${count(total.totalTokens)} tokens (${count(total.inputTokens)} in, ${count(total.outputTokens)} out)`,
    `${total.inferenceTime.toFixed(1)} s in models`,
    ...(cost === undefined ? [] : [`cost ${Number(cost.toPrecision(4))}`]),
  ];
  const missing = unpriced && [...unpriced.models, ...unpriced.agents].map((name) => oneLine(name)).join(", ");
  const partial = cost !== undefined && missing ? ` (partial: no price for ${missing})` : "";
  return [`Usage: ${sum.join(", ")}${partial}`, ...(shares.length > 1 ? shares : [])].join("\n");
}

/** Writes an outcome as one line of JSON. */
export function writeJson(outcome: Outcome): void {
  const { state, text = "", parts = [], taskId, contextId, question, errorCode, bill } = outcome;
  const partial = bill?.unpriced && { costPartial: true, costUnpriced: bill.unpriced };
  const usage = { usage: bill?.total, usageByAgent: bill?.byAgent, cost: bill?.cost, ...partial };
  stdout.write(`${printableJson({ state, text, parts, taskId, contextId, question, errorCode, ...usage })}\n`);
}
