// Prompts, arguments and results: whether spans may show them, and their form in the GenAI conventions.
import type { ActivityEvent, AgentInput, Settings } from "@bradk/core";
import type { Variables } from "./variables.js";

/** What spans may show. Their shape, times and token counts always leave the process. */
export interface Disclosure {
  /** Prompts, arguments, results and the text of errors. */
  content: boolean;
  /** The names of each kind of activity. */
  names: Record<ActivityEvent["type"], boolean>;
}

/** `privacy` is a ceiling that neither the variable nor `capture-content` can lift. */
export function disclosureOf(telemetry: Settings["telemetry"], variables: Variables): Disclosure {
  const privacy = telemetry?.privacy;
  const variable = variables.word("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT");
  const asked = variable
    ? ["true", "span_only", "span_and_event"].includes(variable)
    : (telemetry?.captureContent ?? privacy === "none");
  return {
    content: asked && (privacy ?? "none") === "none",
    names: { model: true, agent: true, tool: privacy !== "full", node: privacy !== "names" && privacy !== "full" },
  };
}

/** The fields of a LangChain message that are recorded. */
interface Message {
  type?: string;
  text?: string;
  tool_call_id?: string;
  tool_calls?: { id?: string; name: string; args: unknown }[];
}

const MAX_TEXT_CHARS = 16_384;
const ROLES: Record<string, string> = { human: "user", ai: "assistant" };

/** The start of a text that is too long to export whole. */
export const shortened = (text: string) => (text.length > MAX_TEXT_CHARS ? `${text.slice(0, MAX_TEXT_CHARS)}…` : text);

/** Text as it is, and anything else as JSON that stays valid however long its strings were. */
export function asAttribute(value: unknown): string | undefined {
  if (typeof value === "string") return shortened(value);
  try {
    return JSON.stringify(value, (_key, item) => (typeof item === "string" ? shortened(item) : item));
  } catch {
    return "[not JSON]";
  }
}

function messageOf({ type = "ai", text = "", tool_call_id, tool_calls = [] }: Message) {
  const role = ROLES[type] ?? type;
  if (type === "tool") return { role, parts: [{ type: "tool_call_response", id: tool_call_id, response: text }] };
  const calls = tool_calls.map(({ id, name, args }) => ({ type: "tool_call", id, name, arguments: args }));
  return { role, parts: [...(text ? [{ type: "text", content: text }] : []), ...calls] };
}

/** `gen_ai.input.messages`, from LangChain messages or from one text. */
export function inputMessages(input: unknown): string | undefined {
  return asAttribute(Array.isArray(input) ? input.map(messageOf) : [messageOf({ type: "human", text: String(input) })]);
}

/** `gen_ai.output.messages`, from a LangChain message or a text. */
export function outputMessages(output: unknown): string | undefined {
  if (output === undefined || output === null) return undefined;
  const message: Message = typeof output === "object" ? output : { text: String(output) };
  return asAttribute([{ ...messageOf(message), finish_reason: message.tool_calls?.length ? "tool_call" : "stop" }]);
}

/** A caller's message as text. A file is only noted. */
export function inputText({ parts }: AgentInput): string {
  return parts
    .map((part) => (part.kind === "text" ? part.text : part.kind === "data" ? asAttribute(part.data) : "[file]"))
    .join("\n");
}
