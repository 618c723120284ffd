import type { ContentPart } from "../../call/content.js";
import type { Fields, ReplyPiece } from "../../call/reply-layout.js";
import { responseReader } from "./responses-reader.js";
import { hashedCallId, nonEmpty, type Turn, textOf, urlOf, WEB_IMAGE, type WireFormat } from "./wire-format.js";

const MAX_CALL_ID_LENGTH = 64;

/** OpenAI's Responses API. Nothing is stored there, so reasoning comes encrypted and goes back with each request. */
export const responses: WireFormat = {
  name: "responses",
  reader: responseReader,
  takes: ({ mediaType, fileId }) =>
    WEB_IMAGE.test(mediaType) || mediaType === "application/pdf" || fileId !== undefined,

  write({ turns, tools, toolChoice, replyFormat, config, adjustments }) {
    const [first] = turns;
    const instructions = first?.role === "system" && turns.length > 1 ? first.text : undefined;
    // Strict mode is the default here, and it makes every optional argument required.
    const offered = tools.map((tool) =>
      "native" in tool ? tool.native : { type: "function", strict: false, ...tool.function },
    );
    const body = {
      model: config.model,
      instructions,
      input: turns.slice(instructions === undefined ? 0 : 1).flatMap(itemsOf),
      tools: nonEmpty(offered),
      tool_choice: toolChoice === "any" ? "required" : toolChoice,
      text: replyFormat && { format: { type: "json_schema", name: "answer", strict: false, ...replyFormat } },
      temperature: config.temperature,
      max_output_tokens: config.maxOutputTokens,
      reasoning: config.reasoningEffort && { effort: config.reasoningEffort },
      service_tier: config.serviceTier,
      store: false,
      include: adjustments.noEncryptedReasoning ? undefined : ["reasoning.encrypted_content"],
      stream: !adjustments.noStream,
    };
    return { path: "/responses", body };
  },
};

function itemsOf(turn: Turn): Fields[] {
  switch (turn.role) {
    case "system":
      return [{ type: "message", role: "system", content: turn.text }];
    case "user":
      return [{ type: "message", role: "user", content: contentOf(turn.parts) }];
    case "assistant":
      return replyItems(turn.pieces);
    case "tool":
      return turn.results.map(({ call, parts }) => {
        return { type: "function_call_output", call_id: callId(call.id), output: contentOf(parts) };
      });
  }
}

function replyItems(all: ReplyPiece[]): Fields[] {
  const said = all.filter((piece) => piece.type !== "text" || piece.text);
  // Reasoning is refused without the item that followed it, and cannot be looked up by its id alone.
  const pieces = said.slice(0, said.findLastIndex(({ type }) => type !== "item") + 1).filter((piece) => {
    if (piece.type !== "item" || piece.item.type !== "reasoning") return true;
    return piece.item.encrypted_content || Object(piece.item.content).length > 0;
  });
  // An item with an id is in turn refused without its reasoning.
  const ids = pieces.length < said.length && { id: undefined };
  return pieces.map((piece) => {
    if (piece.type === "item") return piece.item;
    if (piece.type === "call") {
      const { id, name, args, fields } = piece;
      return { ...fields, ...ids, type: "function_call", call_id: callId(id), name, arguments: JSON.stringify(args) };
    }
    const { text, fields } = piece;
    const content = fields?.id && !ids ? [{ type: "output_text", text, annotations: [] }] : text;
    return { ...fields, ...ids, type: "message", role: "assistant", content };
  });
}

function callId(id = ""): string {
  return id.length <= MAX_CALL_ID_LENGTH ? id : hashedCallId(id, MAX_CALL_ID_LENGTH);
}

function contentOf(parts: ContentPart[]): string | object[] {
  if (parts.every(({ type }) => type === "text")) return textOf(parts);
  return parts.map((part) => {
    if (part.type !== "file") return part.type === "text" ? { type: "input_text", text: part.text } : part.block;
    const { mediaType, url, fileId: file_id, detail = "auto", name: filename = "file.pdf" } = part;
    if (mediaType.startsWith("image/"))
      return { type: "input_image", detail, ...(file_id ? { file_id } : { image_url: urlOf(part) }) };
    return {
      type: "input_file",
      ...(file_id ? { file_id } : url ? { file_url: url } : { filename, file_data: urlOf(part) }),
    };
  });
}
