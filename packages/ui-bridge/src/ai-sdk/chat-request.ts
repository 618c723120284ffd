import { BradkError, type Part } from "@bradk/core";
import { digest } from "@bradk/core/spi";
import { z } from "zod";
import { fileAt } from "../turn/files.js";
import { type Answer, id, key, lastUserMessage, onDisconnect, parse, type TurnRequest } from "../turn/request.js";

const uiPart = z.looseObject({ type: z.string() });
const uiMessage = z.looseObject({ id: z.string(), role: z.string(), parts: z.array(uiPart) });
type UiMessage = z.output<typeof uiMessage>;

const chatRequest = z.object({
  id,
  messages: z.array(uiMessage),
  trigger: z.enum(["submit-message", "regenerate-message"]).optional(),
  messageId: z.string().nullish(),
  /** An approver's arguments, by the id of the approval. */
  edits: z.record(z.string(), z.unknown()).optional(),
  onDisconnect,
});

const userPart = z.discriminatedUnion(
  "type",
  [
    z.object({ type: z.literal("text"), text: z.string() }),
    z.object({
      type: z.literal("file"),
      url: z.url("must be a URL"),
      mediaType: z.string().optional(),
      filename: z.string().optional(),
    }),
    z.object({ type: z.literal("data"), data: z.unknown() }),
  ],
  { error: 'must be "text", "file" or "data-NAME"' },
);

const response = z.object({
  input: z.unknown().optional(),
  approval: z.object({ id: key, approved: z.boolean(), reason: z.string().optional() }),
});

const withApproval = z.object({ approval: z.object({ id: z.string() }) });
const approvalIdIn = (part: unknown) => withApproval.safeParse(part).data?.approval.id;

/** The client gives a response to the first part with its id, so a question has another id in each message. */
export const approvalIdOf = (key: string, messageId: string) => `${key}~${digest(messageId).slice(0, 12)}`;
const keyOf = (approvalId: string) => approvalId.replace(/~[^~]{12}$/, "");

/** Which tool calls a client has. It decides what is sent to that client, and nothing else. */
export interface ClientHistory {
  /** The calls that have ended. */
  ended: Set<unknown>;
  /** Set when the stream adds to a message: its id, its calls, and those of its last step. */
  continued?: { id: string; calls: Set<unknown>; lastStep: Set<unknown> };
}

/** Reads a chat request. Of its history, only the last user message or a response to an approval is for the agent. */
export async function readChatRequest(body: unknown): Promise<{ request: TurnRequest; history: ClientHistory }> {
  const { id: threadId, messages, trigger, messageId, edits = {}, onDisconnect } = parse(chatRequest, body);
  const again = trigger === "regenerate-message";
  // The client adds what it is sent to this message, if it is the assistant's.
  const target = messages.find(({ id }) => id === messageId) ?? messages.at(-1);
  const continued = !again && target?.role === "assistant" ? target : undefined;
  const answer = continued && answerIn(continued, messages.indexOf(continued), edits);
  const { index, hasReply } = lastUserMessage(messages);
  const last = answer ? undefined : messages[index];
  const message = last && {
    id: parse(id, last.id, "messages", index, "id"),
    parts: await Promise.all(last.parts.map((part, at) => partOf(part, "messages", index, "parts", at))),
    hasReply,
    follows: questionIn(messages.slice(0, index).findLast(({ role }) => role === "assistant")),
    isReused: again || messageId === last.id,
  };
  return { request: { threadId, message, answer, again, onDisconnect }, history: historyOf(messages, continued) };
}

async function partOf(given: z.output<typeof uiPart>, ...path: (string | number)[]): Promise<Part> {
  const part = parse(userPart, given.type.startsWith("data-") ? { ...given, type: "data" } : given, ...path);
  if (part.type === "file") return fileAt(part.url, part.mediaType, part.filename);
  return part.type === "text" ? { kind: "text", text: part.text } : { kind: "data", data: part.data };
}

/** The key of the question that a message leaves open. */
function questionIn(message: UiMessage | undefined): string | undefined {
  const part = message?.parts.findLast(({ type, state }) => type === "data-question" || state === "approval-requested");
  const approvalId = approvalIdIn(part);
  return key.safeParse(approvalId ? keyOf(approvalId) : part?.id).data;
}

function answerIn({ parts }: UiMessage, index: number, edits: Record<string, unknown>): Answer | undefined {
  const at = parts.findLastIndex(({ state }) => state === "approval-responded");
  if (at < 0) return undefined;
  const { input, approval } = parse(response, parts[at], "messages", index, "parts", at);
  const { id: approvalId, ...verdict } = approval;
  const key = keyOf(approvalId);
  if (!verdict.approved) return { key, value: verdict };
  // A mistyped id would let the call run without its edit.
  if (Object.keys(edits).some((id) => !parts.some((part) => approvalIdIn(part) === id)))
    throw new BradkError("invalid_input", "edits has a key that is not the id of an approval in this message.");
  const edit = edits[approvalId];
  return edit === undefined
    ? { key, value: verdict, shownArguments: input }
    : { key, value: { ...verdict, arguments: edit } };
}

function historyOf(messages: UiMessage[], continued: UiMessage | undefined): ClientHistory {
  const idsOf = (parts: UiMessage["parts"]) => new Set(parts.map(({ toolCallId }) => toolCallId));
  const ended = messages.flatMap(({ parts }) => parts.filter(({ state }) => String(state).startsWith("output-")));
  const parts = continued?.parts ?? [];
  const lastStep = parts.slice(parts.findLastIndex(({ type }) => type === "step-start") + 1);
  return {
    ended: idsOf(ended),
    continued: continued && { id: continued.id, calls: idsOf(parts), lastStep: idsOf(lastStep) },
  };
}
