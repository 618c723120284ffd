// Providers want a reply back as they sent it, with its reasoning, signatures and ids. Those are kept on the message.
import { messageText, type RawToolCall } from "@bradk/core/calls";
import { AIMessage, type BaseMessage } from "@langchain/core/messages";

/** Fields in a provider's own form. */
export type Fields = Record<string, unknown>;

/** A tool call in a reply. `args` is JSON text while it arrives, and an object once it is in a message. */
export interface CallPiece extends RawToolCall {
  type: "call";
  fields?: Fields;
  /** The model gave no id, so `id` is ours. */
  unnumbered?: boolean;
}

/** A piece of a reply, in the order that the model wrote them. An `item` is one that only its provider can read. */
export type ReplyPiece = { type: "text"; text: string; fields?: Fields } | CallPiece | { type: "item"; item: Fields };

/** A reply's pieces, and the fields that its provider put on the message as a whole. */
export interface ReplyLayout {
  pieces: ReplyPiece[];
  fields?: Fields;
}

/** Part of the stored format. Text and arguments are taken from the message, which a program may edit. */
interface StoredLayout {
  origin: string;
  fields?: Fields;
  pieces: (Exclude<ReplyPiece, { type: "text" }> | { type: "text"; length: number; fields?: Fields })[];
}

const KEY = "bradk_replay";

/** What to put in a reply's `additional_kwargs`. It is one string, so that no store revives what is inside. */
export function recordLayout(origin: string, { pieces, fields }: ReplyLayout): Fields {
  const kept = pieces.map((piece) => {
    if (piece.type === "text") return { type: piece.type, length: piece.text.length, fields: piece.fields };
    if (piece.type === "item") return piece;
    const { type, id, name, fields, unnumbered } = piece;
    return { type, id, name, fields, unnumbered };
  });
  return { [KEY]: JSON.stringify({ origin, fields, pieces: kept } satisfies StoredLayout) };
}

/** Whether the message has a layout, from whichever model. */
export function hasLayout(message: BaseMessage): boolean {
  return KEY in message.additional_kwargs;
}

/** A reply as text and calls alone. */
export function plainLayout(message: AIMessage): ReplyLayout {
  const calls = (message.tool_calls ?? []).map(({ id, name, args }): ReplyPiece => ({ type: "call", id, name, args }));
  return { pieces: [{ type: "text", text: messageText(message) }, ...calls] };
}

/** A reply as the model at `origin` sent it, with the text and calls that it has now. Undefined for another's reply. */
export function restoreLayout(origin: string, message: AIMessage): ReplyLayout | undefined {
  const record = message.additional_kwargs[KEY];
  const stored: StoredLayout | undefined = typeof record === "string" ? JSON.parse(record) : undefined;
  if (stored?.origin !== origin) return undefined;

  const calls = new Set(message.tool_calls);
  const slots = stored.pieces.filter((piece) => piece.type === "call");
  const filled = new Map<CallPiece, ReplyPiece>();
  // A tool loop gives a call another id if the model has used that one before, and another name if it is not legal.
  for (const key of ["id", "name", undefined] as const) {
    for (const slot of slots.filter((slot) => !filled.has(slot))) {
      const call = [...calls].find((call) => !key || call[key] === slot[key]);
      if (call && calls.delete(call)) filled.set(slot, { ...slot, id: call.id, name: call.name, args: call.args });
    }
  }

  let { text } = message;
  const lastText = stored.pieces.findLast((piece) => piece.type === "text");
  const pieces = stored.pieces.flatMap((piece): ReplyPiece | ReplyPiece[] => {
    if (piece.type !== "text") return piece.type === "item" ? piece : (filled.get(piece) ?? []);
    const own = piece === lastText ? text : text.slice(0, piece.length).replace(/[\ud800-\udbff]$/, "");
    text = text.slice(own.length);
    return { type: "text", text: own, fields: piece.fields };
  });
  const added = plainLayout(new AIMessage({ content: text, tool_calls: [...calls] }));
  return { pieces: [...pieces, ...added.pieces.slice(text ? 0 : 1)], fields: stored.fields };
}

/** The message without the reasoning of the configured provider that wrote it. */
export function withoutLayout(message: BaseMessage): BaseMessage {
  if (!AIMessage.isInstance(message) || !hasLayout(message)) return message;
  const { id, name, content, tool_calls } = message;
  return new AIMessage({ id, name, content, tool_calls });
}
