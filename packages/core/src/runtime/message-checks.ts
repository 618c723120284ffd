import { z } from "zod";
import { BradkError } from "../errors.js";
import { takesPart, typeOf } from "../media-types.js";
import { resumeValue } from "../parts.js";
import type { Submission } from "./admission.js";

/** A task, context or message id. Stores index these, so they are bounded and plain. */
export const idText = z
  .string()
  .max(256, "is longer than 256 characters")
  .regex(/^[^\p{Cc}\p{Cs}]*$/u, "holds a control character");

/** Refuses a message with a bad id, too many parts, or a part that `modes` leave out. A `resume` part always passes. */
export function checkMessage({ message, contextId, taskId }: Submission, maxParts: number, modes: readonly string[]) {
  const { messageId, parts } = message;
  if ([messageId, contextId, taskId].some((id) => id !== undefined && !idText.safeParse(id).success))
    throw new BradkError("invalid_input", "An id has at most 256 characters, and no control character.");
  if (parts.length > maxParts)
    throw new BradkError("invalid_input", `The message has more than ${maxParts} parts (limits.max-parts).`);
  for (const part of parts) {
    if (resumeValue(part).length > 0 || takesPart(modes, part)) continue;
    throw new BradkError(
      "unsupported_part",
      `This agent takes ${modes.join(", ")}, and not ${typeOf(part).slice(0, 100)}.`,
    );
  }
}
