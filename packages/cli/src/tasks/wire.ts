// What the routes under /bradk return. Unknown fields are kept, so that --json shows all that a later agent sends.
import { z } from "zod";

const text = z.string().nullish();
const tokens = z.number().optional();
const usage = z.looseObject({ input_tokens: tokens, output_tokens: tokens, total_tokens: tokens });

const question = z.looseObject({
  id: z.string(),
  text: z.string(),
  by: text,
  expires_at: text,
  response_schema: z.unknown().optional(),
  approval: z.looseObject({ tool: z.string(), arguments: z.unknown(), editable: z.boolean().optional() }).optional(),
});

/** A question that the caller may answer. */
export const inboxItem = z.looseObject({ task_id: z.string(), requester: text, asked_at: z.string(), question });

/** A task in a list. */
export const taskSummary = z.looseObject({
  task_id: z.string(),
  state: z.string(),
  caller: text,
  requester: text,
  status: z.string(),
  created_at: z.string(),
  updated_at: z.string(),
  retry_of: text,
  retried_as: text,
  waiting: z
    .looseObject({ kind: z.string(), until: text, events: z.array(z.looseObject({ name: z.string() })).optional() })
    .optional(),
  usage_total: usage.optional(),
  cost_total: z.number().optional(),
});

/** One task whole. */
export const taskDetail = taskSummary.extend({
  query: text,
  query_data: z.array(z.unknown()).optional(),
  answer: text,
  answer_data: z.array(z.unknown()).optional(),
  question: question.optional(),
  cost_partial: z.boolean().optional(),
  may: z.looseObject({ cancel: z.boolean() }).optional(),
  approvals: z
    .array(z.looseObject({ tool: z.string(), arguments: z.unknown(), verdict: z.string(), by: text, outcome: text }))
    .optional(),
});

const entry = z.looseObject({
  id: z.string(),
  parent_id: z.string().nullable(),
  agent: z.string(),
  task_id: z.string(),
  kind: z.string(),
  name: z.string(),
  status: z.string(),
  started_at: z.string(),
  ended_at: z.string().nullable(),
  usage: usage.optional(),
  input: z.unknown().optional(),
  output: z.unknown().optional(),
  content_omitted: z.boolean().optional(),
  error: z.looseObject({ message: z.string() }).optional(),
  reason: text,
  by: text,
  role: text,
  until: text,
});

/** What a task did, in the order that it began. */
export const timeline = z.looseObject({
  entries: z.array(entry),
  content: z.boolean(),
  error: z.looseObject({ code: z.string(), message: z.string(), cause: text }).optional(),
  truncated: z.boolean().optional(),
});

/** The reply to an answer, an event or a retry. */
export const receipt = z.looseObject({ task_id: z.string() });

export type Question = z.output<typeof question>;
export type InboxItem = z.output<typeof inboxItem>;
export type TaskSummary = z.output<typeof taskSummary>;
export type TaskDetail = z.output<typeof taskDetail>;
export type Timeline = z.output<typeof timeline>;
export type Entry = z.output<typeof entry>;
