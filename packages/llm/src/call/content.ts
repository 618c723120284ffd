import { decodeText, isTextType } from "@bradk/core/spi";
import type { BaseMessage, ContentBlock } from "@langchain/core/messages";

/** A file in a message: its bytes in base64, or where the provider finds it. */
export interface FilePart {
  type: "file";
  /** In lower case, with no parameters. An image of unknown format is `image/*`. */
  mediaType: string;
  name?: string;
  data?: string;
  url?: string;
  fileId?: string;
  /** OpenAI's level of detail for an image. */
  detail?: string;
}

/** A piece of a message, in whichever of LangChain's forms it was written. */
export type ContentPart =
  | { type: "text"; text: string; cacheControl?: unknown }
  | FilePart
  /** A block in one provider's own form, which is sent as it is. */
  | { type: "native"; block: ContentBlock };

const FILE_BLOCKS = ["image", "audio", "video", "file", "media", "text-plain"];
const ALIASES: Record<string, string> = {
  "image/jpg": "image/jpeg",
  "audio/mp3": "audio/mpeg",
  "audio/x-wav": "audio/wav",
  "audio/wave": "audio/wav",
  "application/x-pdf": "application/pdf",
};

/** A message's content. A text file becomes text under its name, unless its bytes are not text. */
export function partsOf({ content }: BaseMessage): ContentPart[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : content.map(partOf);
}

/** A file or a block, as an error or a note names it. */
export function describePart(part: Exclude<ContentPart, { type: "text" }>): string {
  if (part.type === "native") return part.block.type;
  const what = part.name ? `${part.name} (${part.mediaType})` : part.mediaType;
  return part.url ? `${what} at ${part.url}` : what;
}

function partOf(block: ContentBlock): ContentPart {
  const text = textIn(block.text);
  if (text !== undefined && (block.type === "text" || block.type === "text-plain" || block.source_type === "text")) {
    return { type: "text", text, cacheControl: block.cache_control };
  }
  if (block.type === "image_url") {
    const { url, detail } = typeof block.image_url === "string" ? { url: block.image_url } : Object(block.image_url);
    return fileOf({ mediaType: "image/*", url: textIn(url), detail: textIn(detail) }) ?? { type: "native", block };
  }
  if (!FILE_BLOCKS.includes(block.type)) return { type: "native", block };
  const { filename, name, detail } = Object(block.metadata);
  const fallback = { image: "image/*", "text-plain": "text/plain" }[block.type] ?? "application/octet-stream";
  const file = fileOf({
    mediaType: textIn(block.mimeType ?? block.mime_type) ?? fallback,
    name: textIn(filename ?? name ?? block.filename ?? block.title),
    data: block.data instanceof Uint8Array ? Buffer.from(block.data).toString("base64") : textIn(block.data),
    url: textIn(block.url ?? block.fileUri),
    fileId: textIn(block.source_type === "id" ? block.id : block.fileId),
    detail: textIn(detail),
  });
  return file ?? { type: "native", block };
}

function fileOf(given: Omit<FilePart, "type">): ContentPart | undefined {
  const [head, written] = /^data:([^,]*);base64,/.exec(given.url ?? "") ?? [];
  const file = head
    ? { ...given, mediaType: written || given.mediaType, data: given.url?.slice(head.length), url: undefined }
    : given;
  if (file.data === undefined && !file.url && !file.fileId) return undefined;
  const essence = file.mediaType.replace(/;.*/s, "").trim().toLowerCase();
  const isText = file.data !== undefined && isTextType(file.mediaType);
  const text = isText ? decodeText(Buffer.from(file.data ?? "", "base64"), file.mediaType) : undefined;
  if (text !== undefined) return { type: "text", text: `[File ${file.name ?? essence}]\n${text}` };
  return { ...file, type: "file", mediaType: ALIASES[essence] ?? essence };
}

function textIn(value: unknown): string | undefined {
  return typeof value === "string" ? value : undefined;
}
