// What the two halves of the bridge agree on, beyond MCP itself. docs/mcp.md specifies it.
import { z } from "zod";

export const CARD_TOOL = "get_agent_card";
export const CALL_TOOL = "call_agent";

/** Cancels the task `task_id`. MCP's own cancel names a request, and a task that waits for a reply has none. */
export const CANCEL_METHOD = "bradk/cancel";

/** Gives the `state` of the task `task_id`, with its metadata as `_meta`. */
export const STATUS_METHOD = "bradk/status";

/** The `_meta` key for a message's or an answer's parts, where text alone cannot carry them. */
export const PARTS_KEY = "bradk/parts";

const about = {
  mediaType: z.string().optional(),
  filename: z.string().optional(),
  metadata: z.record(z.string(), z.unknown()).optional(),
};

/** The value under `PARTS_KEY`. */
export const wireParts = z.array(
  z.union([
    z.object({ kind: z.literal("text"), text: z.string(), ...about }),
    z.object({ kind: z.literal("data"), data: z.unknown(), ...about }),
    z.object({ kind: z.literal("file"), bytes: z.base64(), ...about }),
    z.object({ kind: z.literal("file"), url: z.string(), ...about }),
  ]),
);
