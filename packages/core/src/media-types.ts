import type { Part } from "./parts.js";

const DEFAULT_TYPES = { text: "text/plain", data: "application/json", file: "application/octet-stream" };
const essence = (type: string) => type.split(";")[0]?.trim().toLowerCase() ?? "";

/** A mode is a media type, a pattern such as `image/*`, or a bare word such as `text`, `file` or `image`. */
function accepts(mode: string, part: Part, type: string): boolean {
  const family = type.split("/")[0];
  if (part.kind === "text" && family === "text" && mode.startsWith("text")) return true;
  return ["*", "*/*", type, `${family}/*`, part.kind === "text" ? family : part.kind, family].includes(mode);
}

/** A part's media type, in lower case and without parameters. */
export const typeOf = (part: Part): string => essence(part.mediaType ?? DEFAULT_TYPES[part.kind]);

/** Whether one of a card's input modes covers the part. */
export const takesPart = (modes: readonly string[], part: Part): boolean =>
  modes.some((mode) => accepts(essence(mode), part, typeOf(part)));
