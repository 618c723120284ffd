import { z } from "zod";
import { BradkError } from "../errors.js";
import { type Part, resumeValue } from "../parts.js";
import type { Submission } from "./admission.js";

/** A task, context or message id. Stores index these, so they are bounded and plain. */
export const idText = z
  .string()
  .max(256, "is longer than 256 characters")
  .regex(/^[^\p{Cc}\p{Cs}]*$/u, "holds a control character");

const DEFAULT_TYPES = { text: "text/plain", data: "application/json", file: "application/octet-stream" };
const essence = (type: string) => type.split(";")[0]?.trim().toLowerCase() ?? "";

/** A mode is a media type, a pattern such as `image/*`, or a bare word such as `text`, `file` or `image`. */
function accepts(mode: string, part: Part, type: string): boolean {
  const family = type.split("/")[0];
  if (part.kind === "text" && family === "text" && mode.startsWith("text")) return true;
  return ["*", "*/*", type, `${family}/*`, part.kind === "text" ? family : part.kind, family].includes(mode);
}

/** Refuses a message with a bad id, too many parts, or a part that `modes` leave out. A `resume` part always passes. */
export function checkMessage({ message, contextId, taskId }: Submission, maxParts: number, modes: readonly string[]) {
  const { messageId, parts } = message;
  if ([messageId, contextId, taskId].some((id) => id !== undefined && !idText.safeParse(id).success))
    throw new BradkError("invalid_input", "An id has at most 256 characters, and no control character.");
  if (parts.length > maxParts)
    throw new BradkError("invalid_input", `The message has more than ${maxParts} parts (limits.max-parts).`);
  for (const part of parts) {
    const type = essence(part.mediaType ?? DEFAULT_TYPES[part.kind]);
    const isPlainReply = resumeValue(part).length > 0;
    if (isPlainReply || modes.some((mode) => accepts(essence(mode), part, type))) continue;
    throw new BradkError("unsupported_part", `This agent takes ${modes.join(", ")}, and not ${type.slice(0, 100)}.`);
  }
}
