import type { A2AUpdate } from "@bradk/a2a-client";
import { z } from "zod";

/** A LangChain message as it is serialised, cut down to what a person wants to read. */
const modelMessage = z
  .object({
    lc: z.number(),
    id: z.array(z.string()),
    kwargs: z.object({ content: z.unknown().optional(), tool_calls: z.array(z.unknown()).optional() }),
  })
  .transform(({ id, kwargs }) => ({
    role: (id.at(-1) ?? "").replace(/Message(Chunk)?$/, "").toLowerCase(),
    content: kwargs.content || undefined,
    tool_calls: kwargs.tool_calls?.length ? kwargs.tool_calls : undefined,
  }));
const detail = z.union([modelMessage, z.array(modelMessage), z.unknown()]).optional();

const activity = z.object({
  // A later release may add types, so any is let through.
  type: z.string(),
  phase: z.enum(["start", "end"]),
  id: z.string(),
  parentId: z.string().optional(),
  name: z.string(),
  at: z.number(),
  input: detail,
  output: detail,
  error: z.string().optional(),
  paused: z.boolean().optional(),
});
const event = z.object({ statusUpdate: z.object({ metadata: z.object({ activity }) }) });

/** The start or end of a node, or of a call to a model, a tool or a remote agent. */
export type Activity = z.output<typeof activity>;

/** The activity that an agent in dev mode reports with an inspected update. */
export function activityOf({ inspection }: Pick<A2AUpdate, "inspection">): Activity | undefined {
  return event.safeParse(inspection?.event).data?.statusUpdate.metadata.activity;
}
