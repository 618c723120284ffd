import type { Part } from "@bradk/core";
import { isJsonObject, lenient } from "@bradk/core/spi";
import { z } from "zod";
import { fileAt } from "../turn/files.js";
import { type Answer, id, key, lastUserMessage, onDisconnect, parse, type TurnRequest } from "../turn/request.js";

const message = z.looseObject({ id: z.string(), role: z.string() });

/** A message as the client has it. It is only ever given back to that client. */
export type ClientMessage = z.output<typeof message>;

const resumeEntry = z.object({
  interruptId: key,
  status: z.enum(["resolved", "cancelled"]),
  payload: z.unknown().optional(),
});

const runInput = z.object({
  threadId: id,
  runId: id,
  messages: z.array(message),
  resume: z.array(resumeEntry).max(1, "has more than one entry, and this agent asks one question at a time").nullish(),
  forwardedProps: z.preprocess(
    (props) => (isJsonObject(props) ? props : {}),
    z.object({ data: z.unknown().optional(), onDisconnect }),
  ),
});

const contentPart = z.discriminatedUnion(
  "type",
  [
    z.object({ type: z.literal("text"), text: z.string() }),
    z.object({
      type: z.literal(["image", "audio", "video", "document"]),
      source: z.discriminatedUnion(
        "type",
        [
          z.object({ type: z.literal("data"), value: z.base64("must be base64"), mimeType: z.string() }),
          z.object({ type: z.literal("url"), value: z.url("must be a URL"), mimeType: z.string().optional() }),
        ],
        { error: `must be "data" or "url": the agent cannot read a provider's file` },
      ),
      metadata: lenient(z.object({ filename: z.string() })),
    }),
  ],
  { error: 'must be "text", "image", "audio", "video" or "document"' },
);

const userMessage = z.object({
  id,
  content: z.preprocess((text) => (typeof text === "string" ? [{ type: "text", text }] : text), z.array(contentPart)),
});

/** Reads a `RunAgentInput`. Of its history, only the last user message is for the agent. */
export async function readRunInput(body: unknown) {
  const { threadId, runId, messages, resume, forwardedProps } = parse(runInput, body);
  const { index, hasReply } = lastUserMessage(messages);
  const last = index < 0 ? undefined : parse(userMessage, messages[index], "messages", index);
  const [entry] = resume ?? [];
  // The id of the message that shows a question starts with its key. An edit takes that message out of the history.
  const isShown = entry && messages.slice(0, index).some(({ id }) => id.startsWith(`${entry.interruptId}:`));
  const request: TurnRequest = {
    threadId,
    message: last && {
      id: last.id,
      parts: await Promise.all(last.content.map(partOf)),
      data: forwardedProps.data ?? undefined,
      hasReply,
      follows: isShown && entry.status === "resolved" ? entry.interruptId : undefined,
    },
    answer: entry && answerOf(entry),
    onDisconnect: forwardedProps.onDisconnect,
  };
  return { request, run: { threadId, runId, messages } };
}

async function partOf(part: z.output<typeof contentPart>): Promise<Part> {
  if (part.type === "text") return { kind: "text", text: part.text };
  const { type, value, mimeType } = part.source;
  const filename = part.metadata?.filename;
  return type === "url"
    ? fileAt(value, mimeType, filename)
    : { kind: "file", bytes: value, mediaType: mimeType, filename };
}

function answerOf({ interruptId, status, payload }: z.output<typeof resumeEntry>): Answer {
  // `editedArgs` is AG-UI's name for an approver's arguments.
  const { editedArgs, ...rest } = isJsonObject(payload) ? payload : {};
  const verdict = editedArgs === undefined ? undefined : { ...rest, arguments: editedArgs };
  return { key: interruptId, value: payload, verdict, cancel: status === "cancelled" };
}
