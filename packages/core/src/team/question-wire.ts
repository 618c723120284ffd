// Questions, verdicts and waits, as they are in metadata. docs/teams.md specifies it.
import { z } from "zod";
import { lenient } from "../json.js";
import type { Action, Approval } from "../questions/actions.js";
import type { Question } from "../questions/question.js";
import type { Waiting } from "../questions/wait.js";
import { plainName } from "../settings/auth-settings.js";

const iso = (at: number | undefined) => (at === undefined ? undefined : new Date(at).toISOString());
const time = z.iso.datetime().transform(Date.parse);
const jsonSchema = lenient(z.record(z.string(), z.unknown()));

/** A question as the `interrupt` in a status message's metadata. */
export function questionToWire({ id, schema, by, approval, value, needsAuth, problem }: Question, expiresAt: number) {
  return {
    id,
    response_schema: schema,
    by,
    approval,
    value,
    needs_auth: needsAuth,
    problem,
    expires_at: iso(expiresAt),
  };
}

/** Parses what `questionToWire` made. */
export const wireQuestion = z
  .object({
    id: lenient(z.string()),
    response_schema: jsonSchema,
    by: lenient(plainName),
    approval: lenient(
      z.object({ tool: z.string(), arguments: z.unknown(), editable: lenient(z.boolean()), schema: jsonSchema }),
    ),
    value: z.unknown().optional(),
    needs_auth: lenient(z.boolean()),
    expires_at: lenient(time),
  })
  .transform(
    ({ response_schema: schema, needs_auth: needsAuth, expires_at: expiresAt, ...asked }): Partial<Question> => ({
      ...asked,
      schema,
      ...(needsAuth && { needsAuth }),
      expiresInMs: expiresAt === undefined ? undefined : Math.max(0, expiresAt - Date.now()),
    }),
  );

/** A verdict as an entry of `approvals`. */
export function approvalToWire(approval: Approval, outcome: Action["outcome"] | undefined, requester: string | null) {
  const { questionId, proposedArguments, askedAt, at, ...rest } = approval;
  const times = { asked_at: iso(askedAt), at: iso(at) };
  return { question_id: questionId, ...rest, proposed_arguments: proposedArguments, requester, outcome, ...times };
}

/** Parses what `approvalToWire` made. */
export const wireApproval = z
  .object({
    question_id: z.string(),
    tool: z.string(),
    arguments: z.unknown(),
    proposed_arguments: z.unknown().optional(),
    verdict: z.enum(["approved", "refused", "expired", "canceled"]),
    by: z.string().nullable(),
    role: lenient(z.string()),
    reason: lenient(z.string()),
    asked_at: lenient(time),
    at: time,
    outcome: lenient(z.enum(["succeeded", "failed", "unknown", "not-run"])),
  })
  .transform(({ question_id: questionId, proposed_arguments: proposedArguments, asked_at: askedAt, ...rest }) => ({
    ...rest,
    questionId,
    proposedArguments,
    askedAt,
  }));

/** What a task waits for, as its `waiting` metadata. */
export function waitingToWire({ until, events, agents, isTimer }: Waiting) {
  return { kind: isTimer ? "timer" : events ? "event" : "agent", until: iso(until), events, agents };
}

/** Parses what `waitingToWire` made. */
export const wireWaiting = z
  .object({
    kind: z.string(),
    until: lenient(time),
    events: lenient(z.array(z.object({ name: z.string(), schema: jsonSchema, problem: lenient(z.string()) }))),
  })
  .transform(({ kind, ...rest }): Waiting => ({ ...rest, isTimer: kind === "timer" }));
