import { z } from "zod";
import { BradkError } from "../errors.js";
import { jsonReady } from "../json-ready.js";
import type { Part } from "../parts.js";
import { valueIn } from "./typed-message.js";
import type { TypedValue } from "./typed-value.js";

/** What a state means to the caller. While the graph runs only `working` is shown; its last state is the result. */
export interface AgentTaskResult<Data = unknown> {
  /** `error` is another name for `failed`. */
  taskStatus: "working" | "input-required" | "completed" | "failed" | "error" | "rejected";
  /** The progress text, question, answer or reason. */
  content: string;
  /** The typed answer, which the caller gets as one data part. With an `outputSchema` it has to fit that. */
  data?: Data;
  /** Data and files that go with the answer, the question or the reason. A text part is added to `content`, on a line of its own. */
  parts?: Part[];
  /**
   * Answers with a bare A2A message instead of a task. A stream has to know this before it opens, so a streaming
   * caller gets one only if the first state says so too.
   */
  asMessage?: boolean;
}

const part = z.discriminatedUnion("kind", [
  z.looseObject({ kind: z.literal("text"), text: z.string() }),
  // z.json() would drop a key named __proto__.
  z.looseObject({ kind: z.literal("data"), data: z.custom((data) => data !== undefined, "must be JSON") }),
  z
    .looseObject({ kind: z.literal("file"), bytes: z.base64().optional(), url: z.string().optional() })
    .refine((file) => (file.bytes === undefined) !== (file.url === undefined), "give either bytes or a url"),
]);

const taskResult = z.object({
  taskStatus: z.enum(["working", "input-required", "completed", "failed", "error", "rejected"]),
  content: z.string(),
  parts: z.array(part).optional(),
  asMessage: z.boolean().optional(),
});

/** The paths and causes of a failed parse, on one line. */
export function describeIssues(error: z.core.$ZodError): string {
  return error.issues.map(({ path, message }) => (path.length ? `${path.join(".")}: ${message}` : message)).join("; ");
}

/** An answer has one text, whichever protocol carries it. */
function withOneText(result: AgentTaskResult): AgentTaskResult {
  const { content, parts = [] } = result;
  const texts = parts.flatMap((part) => (part.kind === "text" ? [part.text] : []));
  if (texts.length === 0) return result;
  const others = parts.filter(({ kind }) => kind !== "text");
  return { ...result, content: [content, ...texts].filter(Boolean).join("\n"), parts: others };
}

/** Checks what a user's `toTaskResult` returned, or another function of theirs. */
export function checkTaskResult(result: AgentTaskResult, source = "toTaskResult"): AgentTaskResult {
  const hasData = result?.data !== undefined && result.taskStatus !== "working";
  const given = hasData ? [{ kind: "data", data: result.data }, ...(result.parts ?? [])] : result?.parts;
  const parts = given && JSON.parse(JSON.stringify(jsonReady(given)));
  const checked = taskResult.safeParse(parts ? { ...result, parts } : result);
  if (checked.success) return withOneText(checked.data);
  throw new BradkError("invalid_state", `${source} returned an invalid result (${describeIssues(checked.error)}).`);
}

/** A completed result with its value checked, as one data part. Text that was only that value's JSON goes. */
export function withTypedAnswer(result: AgentTaskResult, output: TypedValue | undefined): AgentTaskResult {
  if (!output || result.taskStatus !== "completed") return result;
  const { content, parts = [] } = result;
  const read = valueIn([{ kind: "text", text: content }, ...parts], output);
  if ("problem" in read)
    throw new BradkError("invalid_state", `The agent's answer does not fit its output schema (${read.problem}).`);
  const files = parts.filter(({ kind }) => kind !== "data");
  const text = files.length === parts.length ? "" : content;
  return { ...result, content: text, parts: [{ kind: "data", data: read.value }, ...files] };
}
