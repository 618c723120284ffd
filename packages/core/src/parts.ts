import { jsonReady } from "./json-ready.js";

/** A piece of a message or of a result. A file holds base64 `bytes` or a `url`, which bradk never fetches. */
export type Part = (
  | { kind: "text"; text: string }
  | { kind: "data"; data: unknown }
  | { kind: "file"; bytes?: string; url?: string }
) & { mediaType?: string; filename?: string; metadata?: Record<string, unknown> };

/** A part that is a file. */
export type FilePart = Extract<Part, { kind: "file" }>;

/** The file parts. */
export const filesIn = (parts: readonly Part[] = []): FilePart[] => parts.filter((part) => part.kind === "file");

/** A caller's whole message. */
export interface AgentInput {
  parts: Part[];
  messageId?: string;
  metadata?: Record<string, unknown>;
}

/** The text parts, one to a line. */
export function textOf(parts: readonly Part[]): string {
  return parts.flatMap((part) => (part.kind === "text" ? [part.text] : [])).join("\n");
}

/** The value of a `{"resume": value}` data part, in a list of one; an empty list for any other part. */
export function resumeValue(part: Part): [unknown] | [] {
  const data = part.kind === "data" ? part.data : undefined;
  return typeof data === "object" && data !== null && "resume" in data ? [data.resume] : [];
}

/** What a graph gets as its query: the text, or else a reply's `resume` value or the data parts, as JSON. */
export function queryOf({ parts }: AgentInput): string {
  const [resume] = textOf(parts) ? [] : parts.flatMap(resumeValue);
  if (resume !== undefined) return typeof resume === "string" ? resume : JSON.stringify(jsonReady(resume));
  return (
    textOf(parts) ||
    parts.flatMap((part) => (part.kind === "data" ? [JSON.stringify(jsonReady(part.data))] : [])).join("\n")
  );
}

/** Brings the short forms of a message to the full one. */
export function toInput(input: string | Part[] | AgentInput): AgentInput {
  if (typeof input === "string") return { parts: [{ kind: "text", text: input }] };
  return Array.isArray(input) ? { parts: input } : input;
}
