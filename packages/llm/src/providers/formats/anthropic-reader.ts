import type Anthropic from "@anthropic-ai/sdk";
import { parseExact } from "@bradk/core/spi";
import type { Fields, ReplyPiece } from "../../call/reply-layout.js";
import { replyText, type WireFormat } from "./wire-format.js";

type Block = Fields & { type: string; text?: string; id?: string; name?: string; input?: unknown };

type Message = Partial<Omit<Anthropic.Message, "type" | "content">> & { content?: Block[] };

/** An event of a stream, or a whole message. */
interface MessageEvent extends Message {
  type: string;
  index: number;
  message?: Message;
  content_block?: Block;
  delta?: Message & { text?: string; thinking?: string; signature?: string; partial_json?: string };
}

const COUNTS = ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"] as const;

/** Gathers a reply, block by block. */
export const messageReader: WireFormat["reader"] = (draft) => {
  const counts = { input_tokens: 0, output_tokens: 0, cache_read_input_tokens: 0, cache_creation_input_tokens: 0 };
  const blocks = new Map<number, { piece: ReplyPiece; json: string }>();

  function readStopAndUsage({ stop_reason, stop_details }: Message, usage: Message["usage"]): void {
    draft.finishReason = stop_reason ?? draft.finishReason;
    if (stop_reason === "refusal") draft.refusal = stop_details?.explanation ?? undefined;
    if (!usage) return;
    // Each count is the total so far, and `input_tokens` leaves out what the cache read and wrote.
    // Gateways write 0 for a count that they have given before.
    for (const name of COUNTS) counts[name] = usage[name] || counts[name];
    const { cache_read_input_tokens: cache_read, cache_creation_input_tokens: cache_creation, output_tokens } = counts;
    const input_tokens = counts.input_tokens + cache_read + cache_creation;
    draft.usage = { input_tokens, output_tokens, input_token_details: { cache_read, cache_creation } };
  }

  function begin(message: Message): string {
    Object.assign(draft, { id: message.id, model: message.model, pieces: (message.content ?? []).map(pieceOf) });
    readStopAndUsage(message, message.usage);
    return replyText(draft);
  }

  return (event: MessageEvent) => {
    const { type, index, message, content_block, delta } = event;
    if (type === "message" || message) return begin(message ?? event);
    if (type === "message_delta") readStopAndUsage(delta ?? {}, event.usage);
    if (content_block) {
      const piece = pieceOf(content_block);
      blocks.set(index, { piece, json: "" });
      draft.pieces.push(piece);
      return content_block.text ?? "";
    }
    const block = blocks.get(index);
    if (!block) return "";
    const { piece } = block;
    block.json += delta?.partial_json ?? "";
    if (piece.type === "text") piece.text += delta?.text ?? "";
    else if (piece.type === "call") piece.args = block.json || piece.args;
    else if (delta?.thinking) piece.item.thinking = `${piece.item.thinking ?? ""}${delta.thinking}`;
    else if (delta?.signature) piece.item.signature = `${piece.item.signature ?? ""}${delta.signature}`;
    // The input of a tool that Anthropic runs itself.
    else if (type === "content_block_stop" && block.json) piece.item.input = parseExact(block.json);
    return delta?.text ?? "";
  };
};

function pieceOf(block: Block): ReplyPiece {
  if (block.type === "text") return { type: "text", text: block.text ?? "" };
  if (block.type !== "tool_use") return { type: "item", item: block };
  const { type: _type, id, name, input: args, ...fields } = block;
  return { type: "call", id, name, args, fields: Object.keys(fields).length > 0 ? fields : undefined };
}
