import { createHash } from "node:crypto";
import type { AIMessage, ContentBlock, UsageMetadata } from "@langchain/core/messages";
import type { ContentPart, FilePart } from "../../call/content.js";
import type { CallPiece, Fields, ReplyLayout } from "../../call/reply-layout.js";
import type { ToolSpec, ToolUse } from "../../call/tool-specs.js";
import type { ChatModelClientConfig } from "../../config/chat-model-client-config.js";
import type { Adjustments } from "./adjustments.js";

/** A tool's result, and the call that it answers. */
export interface ToolResult {
  call: CallPiece;
  parts: ContentPart[];
  isError: boolean;
}

/** A step of a conversation. It holds only what the receiving model may be sent. */
export type Turn =
  | { role: "system"; text: string; parts: ContentPart[] }
  | { role: "user"; parts: ContentPart[]; name?: string }
  | ({ role: "assistant"; reasoning?: string } & ReplyLayout)
  /** All the results of one reply's calls, in the order of the calls. */
  | { role: "tool"; results: ToolResult[] };

/** The schema that the provider is to hold a reply's text to. `strict` is OpenAI's word for enforcing it. */
export interface ReplyFormat {
  schema: Fields;
  strict?: boolean;
}

/** All that a request is written from. */
export interface WireRequest {
  turns: Turn[];
  tools: ToolSpec[];
  /** False when the caller gave no tools, even if some are declared for the calls in the history. */
  offersTools: boolean;
  toolChoice: ToolUse["toolChoice"];
  replyFormat: ReplyFormat | undefined;
  config: ChatModelClientConfig;
  adjustments: Adjustments;
}

/** A reply while it arrives. */
export interface ReplyDraft extends ReplyLayout {
  id?: string;
  /** The name that the server gives its model. */
  model?: string;
  /** Reasoning that comes as plain text. */
  reasoning?: string;
  /** Files that the model made. */
  files?: ContentBlock[];
  /** The provider's word for why the reply ended. A reply without one was cut short. */
  finishReason?: string;
  refusal?: string;
  usage?: Partial<UsageMetadata>;
  /** More for the reply's `response_metadata`. */
  metadata: Fields;
}

/** One way of talking to a model over HTTP. */
export interface WireFormat {
  readonly name: "chat-completions" | "responses" | "anthropic" | "gemini" | "ollama";
  /** How a streamed reply is divided: into lines of JSON, or by default into server-sent events. */
  readonly framing?: "lines";
  /** Whether a user's message, or a tool's result, can carry this file. */
  takes(file: FilePart, place: "user" | "tool", config: ChatModelClientConfig): boolean;
  /** The request. `path` follows the base URL. `options`, by default the config's, are then laid over `body`. */
  write(call: WireRequest): { path: string; headers?: Record<string, string>; body: Fields; options?: Fields };
  /** Returns a function that adds an event, or a whole response, to `draft`, and returns the text that it added. */
  reader(draft: ReplyDraft, config: ChatModelClientConfig): (json: never) => string;
  /** The layout of a reply that this provider's LangChain package made. Undefined for any other. */
  langChainLayout?(message: AIMessage, config: ChatModelClientConfig): ReplyLayout | undefined;
}

/** The image formats that most providers take. */
export const WEB_IMAGE = /^image\/(png|jpeg|webp|gif|\*)$/;

/** Undefined for an empty list, which leaves its field out of a request. */
export function nonEmpty<Item>(list: Item[]): Item[] | undefined {
  return list.length > 0 ? list : undefined;
}

/** A file's bytes or address as one URL. */
export function urlOf({ url, mediaType, data }: FilePart): string {
  return url ?? `data:${mediaType};base64,${data}`;
}

/** The text among some parts. */
export function textOf(parts: ContentPart[]): string {
  return parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
}

/** A reply's text. */
export function replyText({ pieces }: ReplyLayout): string {
  return pieces.map((piece) => (piece.type === "text" ? piece.text : "")).join("");
}

/** Stands in for a call id that the provider would refuse. A call and its result get the same one. */
export function hashedCallId(id: string, length: number): string {
  return createHash("sha256").update(id).digest("hex").slice(0, length);
}
