// The `@bradk/a2a-client/parts` entry, which @bradk/a2a-server shares. It loads none of the SDK.
import type { Part as SdkPart } from "@a2a-js/sdk";
import type { Part } from "@bradk/core";

/** The SDK reads the data `null` as no content, so only this media type tells it from an empty part. */
export const JSON_TYPE = "application/json";

function contentOf(part: Part): SdkPart["content"] {
  if (part.kind === "text") return { $case: "text", value: part.text };
  if (part.kind === "data") return { $case: "data", value: part.data };
  if (part.bytes === undefined && part.url !== undefined) return { $case: "url", value: part.url };
  return { $case: "raw", value: Buffer.from(part.bytes ?? "", "base64") };
}

/** A part as the A2A SDK holds it. A file that has both `bytes` and a `url` goes as its bytes. */
export function encodePart(part: Part): SdkPart {
  const isNull = part.kind === "data" && part.data === null;
  const { mediaType = isNull ? JSON_TYPE : "", filename = "", metadata } = part;
  return { content: contentOf(part), mediaType, filename, metadata };
}

/** A part of the A2A SDK's as ours. One with no content is the data `null`, which is how the SDK reads that. */
export function decodePart({ content, mediaType, filename, metadata }: SdkPart): Part {
  const isMark = (content?.value ?? null) === null && mediaType === JSON_TYPE;
  const about = {
    ...(mediaType && !isMark && { mediaType }),
    ...(filename && { filename }),
    ...(metadata && { metadata }),
  };
  if (content?.$case === "text") return { kind: "text", text: content.value, ...about };
  if (content?.$case === "url") return { kind: "file", url: content.value, ...about };
  if (content?.$case === "raw") return { kind: "file", bytes: Buffer.from(content.value).toString("base64"), ...about };
  return { kind: "data", data: content?.value ?? null, ...about };
}
