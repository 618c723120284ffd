import { BradkError, type Part } from "@bradk/core";
import { resumeValue } from "@bradk/core/spi";

const DEFAULT_TYPES = { text: "text/plain", data: "application/json", file: "application/octet-stream" };
const essence = (type: string) => type.split(";")[0]?.trim().toLowerCase() ?? "";

/** A mode is a media type, a pattern such as `image/*`, or a bare word such as `text`, `file` or `image`. */
function accepts(mode: string, part: Part, type: string): boolean {
  const family = type.split("/")[0];
  if (part.kind === "text" && family === "text" && mode.startsWith("text")) return true;
  return ["*", "*/*", type, `${family}/*`, part.kind === "text" ? family : part.kind, family].includes(mode);
}

/** Refuses a part that the card's input modes leave out. A reply's `resume` part is always taken. */
export function checkInputModes(modes: readonly string[], parts: readonly Part[]): void {
  for (const part of parts) {
    const type = essence(part.mediaType ?? DEFAULT_TYPES[part.kind]);
    const isPlainReply = resumeValue(part).length > 0;
    if (isPlainReply || modes.some((mode) => accepts(essence(mode), part, type))) continue;
    throw new BradkError("unsupported_part", `This agent takes ${modes.join(", ")}, and not ${type.slice(0, 100)}.`);
  }
}
