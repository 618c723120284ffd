import { isJsonObject } from "@bradk/core/spi";
import type { ContentPart } from "../../call/content.js";
import { type Fields, plainLayout, type ReplyPiece } from "../../call/reply-layout.js";
import type { ToolSpec } from "../../call/tool-specs.js";
import { messageReader } from "./anthropic-reader.js";
import { hashedCallId, nonEmpty, type Turn, WEB_IMAGE, type WireFormat } from "./wire-format.js";

/** The API needs a limit. Current models take this one, and an older model's refusal gives its own. */
const MAX_OUTPUT_TOKENS = 64_000;
const CACHE = { type: "ephemeral" };
const DROP_UNBOUND = { block_binding: { prefix_mismatch_behavior: "drop_block" } };

/** Anthropic's Messages API. */
export const anthropic: WireFormat = {
  name: "anthropic",
  reader: messageReader,
  takes: ({ mediaType, fileId }) =>
    WEB_IMAGE.test(mediaType) || mediaType === "application/pdf" || fileId !== undefined,

  write({ turns, tools, offersTools, toolChoice, replyFormat, config, adjustments }) {
    const { maxOutputTokens = Infinity, roomLeft = Infinity } = adjustments;
    // Caching pays in a tool loop, which resends the same prefix. A single call would only pay for the cache write.
    const caches = offersTools && !adjustments.noCaching && config.options?.cache_control === undefined;
    const system = turns.flatMap((turn) => (turn.role === "system" ? blocksOf(turn.parts) : []));
    // This cache mark covers the tools and instructions. The one in the body covers the conversation so far.
    if (caches && system.length > 0) system.push({ ...system.pop(), cache_control: CACHE });
    const effort = config.reasoningEffort;
    const format = replyFormat && { type: "json_schema", schema: replyFormat.schema };
    const body = {
      model: config.model,
      max_tokens: Math.min(config.maxOutputTokens ?? MAX_OUTPUT_TOKENS, maxOutputTokens, roomLeft),
      system: nonEmpty(system),
      cache_control: caches ? CACHE : undefined,
      messages: turns.flatMap(messageOf),
      tools: nonEmpty(tools.map(toolOf)),
      tool_choice: toolChoice && { type: toolChoice },
      temperature: config.temperature,
      output_config: (effort ?? format) && { effort, format },
      service_tier: config.serviceTier,
      stream: !adjustments.noStream,
    };
    const headers: Record<string, string> = { "anthropic-version": "2023-06-01" };
    const options = { ...config.options };
    if (adjustments.noThinking) options.thinking = { type: "disabled" };
    else if (adjustments.dropUnboundThinking) {
      options.thinking = { type: "adaptive", ...(isJsonObject(options.thinking) && options.thinking), ...DROP_UNBOUND };
      headers["anthropic-beta"] = "thinking-binding-controls-2026-08-01";
    }
    return { path: "/v1/messages", headers, body, options };
  },

  langChainLayout(message) {
    if (message.response_metadata.model_provider !== "anthropic" || typeof message.content === "string")
      return undefined;
    const thoughts = message.content.flatMap(({ type, thinking, signature, data }): ReplyPiece[] => {
      if (type === "thinking") return [{ type: "item", item: { type, thinking: thinking ?? "", signature } }];
      return type === "redacted_thinking" ? [{ type: "item", item: { type, data } }] : [];
    });
    return { pieces: [...thoughts, ...plainLayout(message).pieces] };
  },
};

function toolOf(tool: ToolSpec): object {
  if ("native" in tool) return tool.native;
  const { parameters: input_schema, ...rest } = tool.function;
  return { ...rest, input_schema };
}

function messageOf(turn: Turn): Fields[] {
  if (turn.role === "system") return [];
  if (turn.role === "user") return [{ role: "user", content: blocksOf(turn.parts) }];
  if (turn.role === "assistant") {
    const content = turn.pieces.flatMap(replyBlock);
    return content.length > 0 ? [{ role: "assistant", content }] : [];
  }
  const results = turn.results.map(({ call, parts, isError }) => {
    return {
      type: "tool_result",
      tool_use_id: callId(call.id),
      content: blocksOf(parts),
      is_error: isError || undefined,
    };
  });
  return [{ role: "user", content: results }];
}

function replyBlock(piece: ReplyPiece): Fields[] {
  if (piece.type === "item") return [piece.item];
  if (piece.type === "text") return piece.text.trim() ? [{ ...piece.fields, type: "text", text: piece.text }] : [];
  return [{ ...piece.fields, type: "tool_use", id: callId(piece.id), name: piece.name, input: piece.args }];
}

/** Another provider's ids may hold characters that are refused here. */
function callId(id = ""): string {
  return /^[\w-]+$/.test(id) ? id : `toolu_${hashedCallId(id, 24)}`;
}

/** A text block with nothing in it is refused. */
function blocksOf(parts: ContentPart[]): object[] {
  return parts.flatMap((part): object[] => {
    if (part.type === "native") return [part.block];
    if (part.type === "text")
      return part.text.trim() ? [{ type: "text", text: part.text, cache_control: part.cacheControl }] : [];
    const { mediaType: media_type, data, url, fileId: file_id, name: title } = part;
    const given = url ? { type: "url", url } : { type: "base64", media_type, data };
    const source = file_id ? { type: "file", file_id } : given;
    return [media_type.startsWith("image/") ? { type: "image", source } : { type: "document", source, title }];
  });
}
