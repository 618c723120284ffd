import type { ContentPart } from "../../call/content.js";
import { type Fields, plainLayout } from "../../call/reply-layout.js";
import type { Adjustments } from "./adjustments.js";
import { completionReader } from "./chat-completions-reader.js";
import { UNSIGNED } from "./gemini.js";
import {
  hashedCallId,
  nonEmpty,
  replyText,
  type Turn,
  textOf,
  urlOf,
  WEB_IMAGE,
  type WireFormat,
  type WireRequest,
} from "./wire-format.js";

const AUDIO_FORMATS: Record<string, string> = { "audio/wav": "wav", "audio/mpeg": "mp3" };

/** OpenAI's Chat Completions, which most other servers speak too. */
export const chatCompletions: WireFormat = {
  name: "chat-completions",
  reader: completionReader,

  takes({ mediaType, url, fileId }, place, { provider }) {
    if (place === "tool" || provider === "deepseek") return false;
    if (WEB_IMAGE.test(mediaType)) return !fileId;
    return !url && (fileId !== undefined || mediaType === "application/pdf" || Object.hasOwn(AUDIO_FORMATS, mediaType));
  },

  write(call) {
    const { turns, tools, toolChoice, replyFormat, config, adjustments } = call;
    const stream = !adjustments.noStream;
    const body = {
      model: config.model,
      messages: turns.flatMap((turn, index) => messagesOf(turn, turns[index - 1], adjustments)),
      tools: openAiTools(tools),
      tool_choice: toolChoice === "any" ? "required" : toolChoice,
      response_format: replyFormat && { type: "json_schema", json_schema: { name: "answer", ...replyFormat } },
      temperature: config.temperature,
      [limitField(call)]: config.maxOutputTokens,
      reasoning_effort: config.reasoningEffort,
      service_tier: config.serviceTier,
      stream,
      stream_options: stream && !adjustments.noStreamOptions ? { include_usage: true } : undefined,
    };
    return { path: "/chat/completions", body };
  },

  langChainLayout(message, { provider, model }) {
    const { model_provider, model_name } = message.response_metadata;
    const isOwn =
      provider === "deepseek" ? model_provider === provider : model_provider === "openai" && model_name === model;
    return isOwn ? plainLayout(message) : undefined;
  },
};

/** The tools as Chat Completions and Ollama take them. */
export function openAiTools(tools: WireRequest["tools"]): object[] | undefined {
  return nonEmpty(tools.map((tool) => ("native" in tool ? tool.native : { type: "function", ...tool })));
}

/** OpenAI's reasoning models refuse the older name, and many other servers ignore the newer one. */
function limitField({ config: { provider, model, baseUrl }, adjustments }: WireRequest): string {
  const isOpenAi = provider === "azure" || (provider === "openai" && (!baseUrl || /\b(o\d|gpt-[5-9])/.test(model)));
  return isOpenAi === Boolean(adjustments.otherLimitField) ? "max_tokens" : "max_completion_tokens";
}

function messagesOf(turn: Turn, before: Turn | undefined, adjustments: Adjustments): Fields[] {
  switch (turn.role) {
    case "system":
      return [{ role: "system", content: turn.text }];
    case "assistant":
      return [assistantMessage(turn, adjustments)];
    case "tool":
      return turn.results.map(({ call, parts }) => {
        return { role: "tool", tool_call_id: callId(call.id, adjustments), content: textOf(parts) };
      });
    case "user": {
      const { parts, name } = turn;
      // Servers for models that read only text may take nothing but a string.
      const content = parts.every(({ type }) => type === "text") ? textOf(parts) : parts.map(partOf);
      const between = adjustments.replyAfterTool && before?.role === "tool";
      return [...(between ? [{ role: "assistant", content: "(No reply.)" }] : []), { role: "user", name, content }];
    }
  }
}

function assistantMessage(turn: Extract<Turn, { role: "assistant" }>, adjustments: Adjustments): Fields {
  const { placeholders, omittedFields = [] } = adjustments;
  const echoed = (fields: Fields = {}) =>
    Object.fromEntries(Object.entries(fields).filter(([name]) => !omittedFields.includes(name)));
  const calls = turn.pieces
    .filter((piece) => piece.type === "call")
    .map(({ id, name, args, fields }, index) => ({
      ...(placeholders === "signature" &&
        index === 0 && { extra_content: { google: { thought_signature: UNSIGNED } } }),
      ...echoed(fields),
      id: callId(id, adjustments),
      type: "function",
      function: { name, arguments: JSON.stringify(args) },
    }));
  const text = replyText(turn);
  const chunks = turn.pieces.flatMap((piece) => (piece.type === "item" ? [piece.item] : []));
  // Some servers count an empty string as missing.
  const reasoning_content = placeholders === "reasoning" ? turn.reasoning || " " : turn.reasoning;
  return {
    ...echoed({ ...turn.fields, reasoning_content }),
    role: "assistant",
    content: chunks.length > 0 ? [...chunks, ...(text ? [{ type: "text", text }] : [])] : text,
    tool_calls: nonEmpty(calls),
  };
}

/** Mistral takes only ids of nine letters and digits, and OpenAI none of more than 40 characters. */
function callId(id = "", { idLength }: Adjustments): string {
  const isTaken = idLength === undefined || (idLength === 9 ? /^[a-z0-9]{9}$/i.test(id) : id.length <= idLength);
  return isTaken ? id : hashedCallId(id, idLength);
}

function partOf(part: ContentPart): object {
  if (part.type !== "file") return part.type === "text" ? { type: "text", text: part.text } : part.block;
  const { mediaType, data, fileId, detail, name: filename = "file.pdf" } = part;
  if (fileId) return { type: "file", file: { file_id: fileId } };
  if (mediaType.startsWith("image/")) return { type: "image_url", image_url: { url: urlOf(part), detail } };
  const format = AUDIO_FORMATS[mediaType];
  if (format) return { type: "input_audio", input_audio: { data, format } };
  return { type: "file", file: { filename, file_data: urlOf(part) } };
}
