import type { ContentPart } from "../../call/content.js";
import { type CallPiece, type Fields, plainLayout, type ReplyPiece } from "../../call/reply-layout.js";
import { candidateReader } from "./gemini-reader.js";
import { type Turn, textOf, type WireFormat, type WireRequest } from "./wire-format.js";

/** What Google's docs say to send as the signature of a call that Gemini did not make. */
export const UNSIGNED = "skip_thought_signature_validator";

const MEDIA =
  /^(image\/(png|jpeg|webp|hei[cf])|audio\/(wav|mpeg|aiff|aac|ogg|flac|mp4|webm)|video\/.+|application\/pdf)$/;

/** Gemini's own API. */
export const gemini: WireFormat = {
  name: "gemini",
  reader: candidateReader,
  takes: ({ mediaType }, place) => place === "user" && MEDIA.test(mediaType),

  write(call) {
    const { turns, replyFormat, config, adjustments } = call;
    const system = turns.flatMap((turn) => (turn.role === "system" ? turn.text : [])).join("\n\n");
    const body = {
      systemInstruction: system ? { parts: [{ text: system }] } : undefined,
      contents: turns.flatMap((turn) => contentOf(turn, adjustments.placeholders === "signature")),
      ...toolsOf(call),
      generationConfig: {
        temperature: config.temperature,
        maxOutputTokens: config.maxOutputTokens,
        ...(replyFormat && { responseMimeType: "application/json", responseJsonSchema: replyFormat.schema }),
      },
    };
    const model = config.model.includes("/") ? config.model : `models/${config.model}`;
    const method = adjustments.noStream ? "generateContent" : "streamGenerateContent?alt=sse";
    const path = `/v1beta/${model.split("/").map(encodeURIComponent).join("/")}:${method}`;
    return { path, body };
  },

  langChainLayout(message) {
    const signatures = message.additional_kwargs.__gemini_function_call_thought_signatures__;
    if (!signatures) return undefined;
    const signed = (piece: ReplyPiece): ReplyPiece => {
      return piece.type === "call"
        ? { ...piece, fields: { thoughtSignature: Object(signatures)[piece.id ?? ""] } }
        : piece;
    };
    return { pieces: plainLayout(message).pieces.map(signed) };
  },
};

function toolsOf({ tools, toolChoice }: WireRequest): Fields {
  const functionDeclarations = tools.flatMap((tool) => {
    if ("native" in tool) return [];
    // `parameters` takes only a subset of OpenAPI, without `const` or `exclusiveMinimum`, for example.
    const { name, description, parameters: parametersJsonSchema } = tool.function;
    return { name, description, parametersJsonSchema };
  });
  const native = tools.flatMap((tool) => ("native" in tool ? tool.native : []));
  if (functionDeclarations.length === 0) return native.length > 0 ? { tools: native } : {};
  const mode = toolChoice?.toUpperCase();
  return { tools: [{ functionDeclarations }, ...native], toolConfig: mode && { functionCallingConfig: { mode } } };
}

function contentOf(turn: Turn, signsAll: boolean): Fields[] {
  if (turn.role === "system") return [];
  if (turn.role === "user") return [{ role: "user", parts: turn.parts.map(partOf) }];
  if (turn.role === "tool") {
    const parts = turn.results.map(({ call, parts, isError }) => {
      return { functionResponse: { ...named(call), response: { [isError ? "error" : "output"]: textOf(parts) } } };
    });
    return [{ role: "user", parts }];
  }
  // Of the calls in one reply, only the first has a signature.
  const first = turn.pieces.find(({ type }) => type === "call");
  const parts = turn.pieces.flatMap((piece): Fields[] => {
    if (piece.type === "item") return [piece.item];
    if (piece.type === "text") return piece.text || piece.fields ? [{ text: piece.text, ...piece.fields }] : [];
    const thoughtSignature = piece.fields?.thoughtSignature ?? (signsAll && piece === first ? UNSIGNED : undefined);
    return [{ functionCall: { ...named(piece), args: piece.args }, ...piece.fields, thoughtSignature }];
  });
  return parts.length > 0 ? [{ role: "model", parts }] : [];
}

function named({ id, name, unnumbered }: CallPiece): Fields {
  return { id: unnumbered ? undefined : id, name };
}

function partOf(part: ContentPart): object {
  if (part.type === "text") return { text: part.text };
  if (part.type === "native") return { ...part.block, type: undefined };
  const { mediaType: mimeType, data, url, fileId } = part;
  return data === undefined ? { fileData: { mimeType, fileUri: url ?? fileId } } : { inlineData: { mimeType, data } };
}
