import { BradkError, type Part } from "@bradk/core";
import { idText } from "@bradk/core/runtime";
import { digest, pathText, plainWords } from "@bradk/core/spi";
import { z } from "zod";

/** What a client asks for, in no protocol's terms. Nothing else of the history that it sent is in here. */
export interface TurnRequest {
  threadId: string;
  /** The last user message. */
  message?: UserMessage;
  answer?: Answer;
  /** Whether the user wants a turn that failed or was canceled to be tried again. */
  again?: boolean;
  onDisconnect?: z.output<typeof onDisconnect>;
}

/** A user's message. Its `id` and `parts` are what a resend is known by. */
export interface UserMessage {
  id: string;
  parts: Part[];
  /** Data that came beside it. */
  data?: unknown;
  /** Whether the history has a reply after it, so that it cannot be new. */
  hasReply: boolean;
  /** The key of the question that the client showed just before it. */
  follows?: string;
  /** Whether the client says that it is edited or sent again, so that it may be older than that question. */
  isReused?: boolean;
}

/** A client's response to a question. With no `value`, it asks how the task stands. */
export interface Answer {
  /** See `questionKey`. */
  key: string;
  value?: unknown;
  /** What stands for `value` if the question is an approval. */
  verdict?: unknown;
  /** The arguments that the client has on the call which it approves. */
  shownArguments?: unknown;
  /** Whether the user gives the task up. */
  cancel?: boolean;
}

/** The id that a client knows a question by. It names the task too, so that an answer can reach no other. */
export const questionKey = (taskId: string, questionId: string) => `${taskId}:${questionId}`;

/** The inverse of `questionKey`. */
export function readQuestionKey(key: string) {
  const [taskId = "", ...rest] = key.split(":");
  return { taskId, questionId: rest.join(":") };
}

/** Starts the stored id of a message that a user wrote. A large message is read without its metadata, but has its id. */
export const TYPED = "typed:";

/** How the stored id of each version of a message starts. Clients number messages within a thread, and an edit keeps its id. */
export const idPrefixOf = (threadId: string, id: string) => `${TYPED}${digest(threadId, id)}:`;

/** The id of a thread, a message or a run. */
export const id = idText.min(1);

/** The id of a question, as a client sends it back. */
export const key = z
  .string()
  .regex(/^[\w-]{1,256}:[^\p{Cc}]{1,1024}$/u, "is not the id of one of this agent's questions");

/** What a closed connection does to the task, if not the default. */
export const onDisconnect = z.enum(["cancel", "continue"]).optional();

/** Checks what is at `path` in a request's body. */
export function parse<Schema extends z.ZodType>(schema: Schema, input: unknown, ...path: (string | number)[]) {
  const { success, data, error } = schema.safeParse(input, { error: plainWords });
  if (success) return data;
  const [issue] = error.issues;
  const where = pathText([...path, ...(issue?.path ?? [])]).slice(0, 200);
  throw new BradkError("invalid_input", `${where || "The body"} ${issue?.message}.`);
}

/** Where the last user message of a history is, or -1, and whether a reply follows it. */
export function lastUserMessage(messages: { role: string }[]) {
  const index = messages.findLastIndex(({ role }) => role === "user");
  return { index, hasReply: messages.slice(index + 1).some(({ role }) => role === "assistant" || role === "tool") };
}
