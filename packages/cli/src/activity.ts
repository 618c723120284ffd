import type { ActivityEvent } from "@bradk/core";
import { z } from "zod";

/** `metadata.activity` of an agent in dev mode. A later release may add types, so any is let through. */
export const activityEvent = z.object({
  type: z.string(),
  phase: z.enum(["start", "end"]),
  id: z.string(),
  parentId: z.string().optional(),
  name: z.string(),
  at: z.number(),
  input: z.unknown().optional(),
  output: z.unknown().optional(),
  error: z.string().optional(),
  paused: z.boolean().optional(),
} satisfies { [Field in Exclude<keyof ActivityEvent, "provider" | "usage">]: z.ZodType<unknown> });
