import { z } from "zod";
import { lenient } from "../json.js";

const entry = z.object({
  id: z.string(),
  parent_id: z.string().nullable(),
  /** The official name of the agent that did it, and its task there. */
  agent: z.string(),
  task_id: z.string(),
  kind: z.enum(["node", "model", "tool", "agent", "step", "question", "wait"]),
  name: z.string(),
  status: z.enum(["running", "waiting", "succeeded", "failed", "refused", "stopped", "expired"]),
  started_at: z.iso.datetime(),
  ended_at: z.iso.datetime().nullable(),
  /** Of a node: the names of the nodes from the root graph down to it. */
  path: z.array(z.string()).optional(),
  provider: z.string().optional(),
  usage: z.record(z.string(), z.number().optional()).optional(),
  /** Of a model call, where content is shown: the names of the tools that it was offered. */
  tools: z.array(z.string()).optional(),
  /** Who answered a question, and the role that it was for. */
  by: z.string().optional(),
  role: z.string().optional(),
  /** Of a tool call that ran: the approvals of exactly that call, each with who gave it and the role that it was for. */
  approvals: z.array(z.object({ by: z.string().optional(), role: z.string().optional() })).optional(),
  /** Of a call to an agent that keeps a timeline: its task there. */
  remote_task_id: z.string().optional(),
  until: z.iso.datetime().optional(),
  /** Why a call did not run, or why a worker's entries are missing. */
  reason: z.string().optional(),
  error: z.object({ message: z.string(), stack: z.string().optional() }).optional(),
  input: z.unknown().optional(),
  output: z.unknown().optional(),
  content_omitted: z.boolean().optional(),
});

/** One thing that a task did. docs/timeline.md describes it. */
export type TimelineEntry = z.output<typeof entry>;

/** Parses a worker's timeline. An entry that a later release has added a kind for is left out. */
export const wireTimeline = z
  .object({ entries: z.array(lenient(entry)) })
  .transform(({ entries }) => entries.filter((each) => each !== undefined));
