import { BradkError } from "@bradk/core";
import { pathText, plainWords } from "@bradk/core/spi";
import type { FastifyReply, FastifyRequest } from "fastify";
import type { z } from "zod";
import { refuse } from "../../http/refusal.js";
import type { RequestGuards } from "../../http/request-guards.js";

/** A2A fixes these at 400. Here they can say that the request was sound, and the task has moved on. */
const CONFLICTS = ["not_waiting", "not_cancelable", "not_retryable", "duplicate_message"];

/** The options of a route under /bradk: it needs a credential, and its errors are `{ error: { code, message } }`. */
export function routeOptions(guards: RequestGuards) {
  return {
    onRequest: guards.identify,
    errorHandler(error: unknown, _request: FastifyRequest, reply: FastifyReply) {
      const refusal = guards.refusalOf(error);
      const { code, message, status } = refusal;
      return refuse(reply, refusal, CONFLICTS.includes(code) ? 409 : status).send({ error: { code, message } });
    },
  };
}

/** Checks a request's query or body. */
export function parseInput<Schema extends z.ZodType>(schema: Schema, input: unknown): z.output<Schema> {
  const { success, data, error } = schema.safeParse(input, { error: plainWords });
  if (success) return data;
  const [issue] = error.issues;
  throw new BradkError("invalid_input", `${pathText(issue?.path ?? []) || "The body"} ${issue?.message}.`);
}
