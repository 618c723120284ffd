import type { AIMessage, ContentBlock, UsageMetadata } from "@langchain/core/messages";
import type { FilePart } from "../call/content.js";
import type { Fields, Layout } from "../call/replay.js";
import type { ModelCallRequest } from "../call/request.js";
import type { ToolSpec } from "../call/tool-specs.js";
import type { ChatModelClientConfig } from "../config/chat-model-client-config.js";
import type { Adjustments } from "./adjustments.js";
import type { Turn } from "./conversation.js";

/** All that a request is written from. */
export interface WireCall {
  turns: Turn[];
  tools: ToolSpec[];
  toolChoice: ModelCallRequest["toolChoice"];
  config: ChatModelClientConfig;
  adjustments: Adjustments;
}

/** A reply while it arrives. */
export interface Draft extends Layout {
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
  usage?: UsageMetadata;
  /** More for the reply's `response_metadata`. */
  metadata?: Fields;
}

/** One way of talking to a model over HTTP. */
export interface WireFormat {
  readonly name: "chat-completions" | "responses" | "anthropic" | "gemini" | "ollama";
  /** How a streamed reply is divided: into server-sent events, or lines of JSON. */
  readonly framing: "events" | "lines";
  /** Whether a user's message, or a tool's result, can carry this file. */
  takes(file: FilePart, place: "user" | "tool", config: ChatModelClientConfig): boolean;
  /** The request. `path` follows the base URL. */
  write(call: WireCall): { path: string; headers?: Record<string, string>; body: Fields };
  /** Returns what takes each event, or a whole response, into `draft`. That returns the text which was added. */
  reader(draft: Draft, config: ChatModelClientConfig): (json: never) => string;
  /** The layout of a reply that this provider's LangChain package made. Undefined for any other. */
  langChainLayout?(message: AIMessage, config: ChatModelClientConfig): Layout | undefined;
}

/** The image formats that most providers take. */
export const WEB_IMAGE = /^image\/(png|jpeg|webp|gif|\*)$/;

/** A file's bytes or address as one URL. */
export function urlOf({ url, mediaType, data }: FilePart): string {
  return url ?? `data:${mediaType};base64,${data}`;
}
