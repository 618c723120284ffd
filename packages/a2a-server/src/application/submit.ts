import { randomUUID } from "node:crypto";
import { type AgentInput, BradkError, type Caller, type Part } from "@bradk/core";
import { jsonReady } from "@bradk/core/calls";
import { callerName, type Submission, toInput } from "@bradk/core/runtime";
import type { Roles } from "../http/roles.js";

/** Options of `submit`. */
export interface SubmitOptions {
  /**
   * Whose task it is. A name means the holder of the token with that name, or else the JWT issuer's caller, or else the
   * hook's. Without it the task is nobody's: with auth, only an operator sees it.
   */
  caller?: string | Caller;
  /** A second `submit` with this id, for this caller, gives the first one's task. Use your queue's id for the message. */
  messageId?: string;
  /** The conversation. The default is a new one. */
  contextId?: string;
}

/** A task that is stored, and will run. */
export interface SubmittedTask {
  taskId: string;
  contextId: string;
}

/** Starts a task from the agent's own process. It resolves once the task is stored, and rejects as a request would be refused. */
export type Submit = (input: string | Part[] | AgentInput, options?: SubmitOptions) => Promise<SubmittedTask>;

/** What `submit` hands to the runtime. */
export function submissionOf(roles: Roles, ...[input, options = {}]: Parameters<Submit>): Submission {
  const caller = typeof options.caller === "string" ? { name: options.caller } : options.caller;
  if (caller && !callerName.safeParse(caller.name).success)
    throw new BradkError(
      "invalid_input",
      'A caller\'s name has 1 to 256 characters, and does not start with "schedule:".',
    );
  // As JSON, so that every store keeps the same, and a later change of the program's own objects is not seen.
  const given: AgentInput = JSON.parse(JSON.stringify(jsonReady(toInput(input))));
  if (!Array.isArray(given?.parts) || given.parts.length === 0)
    throw new BradkError("invalid_input", "submit() needs a text, or a list of parts.");
  const messageId = options.messageId ?? given.messageId;
  return {
    sender: caller ? roles.senderFor(caller) : {},
    message: { ...given, messageId: messageId ?? randomUUID() },
    contextId: options.contextId,
    liveTokens: false,
    newTask: true,
    exactId: Boolean(messageId),
  };
}
