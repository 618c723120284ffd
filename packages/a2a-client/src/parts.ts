import type { Part as WirePart } from "@a2a-js/sdk";
import type { Part } from "@bradk/core";

function contentOf(part: Part): WirePart["content"] {
  if (part.kind === "text") return { $case: "text", value: part.text };
  if (part.kind === "data") return { $case: "data", value: part.data };
  if (part.url !== undefined) return { $case: "url", value: part.url };
  return { $case: "raw", value: Buffer.from(part.bytes ?? "", "base64") };
}

/** A part as the SDK holds it. */
export function toWirePart(part: Part): WirePart {
  const { mediaType = "", filename = "", metadata } = part;
  return { content: contentOf(part), mediaType, filename, metadata };
}

/** The SDK's parts as ours, without any that are empty. */
export function fromWireParts(parts: readonly WirePart[] = []): Part[] {
  return parts.flatMap(({ content, mediaType, filename, metadata }): Part[] => {
    const about = { ...(mediaType && { mediaType }), ...(filename && { filename }), ...(metadata && { metadata }) };
    switch (content?.$case) {
      case "text":
        return typeof content.value === "string" ? [{ kind: "text", text: content.value, ...about }] : [];
      case "data":
        return [{ kind: "data", data: content.value, ...about }];
      case "url":
        return [{ kind: "file", url: content.value, ...about }];
      case "raw":
        return [{ kind: "file", bytes: Buffer.from(content.value).toString("base64"), ...about }];
      default:
        return [];
    }
  });
}
