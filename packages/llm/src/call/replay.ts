// Providers want a reply back as they sent it, with its reasoning, signatures and ids. Those are kept on the message.
import { AIMessage, type BaseMessage } from "@langchain/core/messages";

/** Fields in a provider's own form. */
export type Fields = Record<string, unknown>;

/** A tool call in a reply. `args` is JSON text while it arrives, and an object once it is in a message. */
export interface CallPiece {
  type: "call";
  id?: string;
  name?: string;
  args?: unknown;
  fields?: Fields;
  /** The model gave no id, so `id` is ours. */
  unnumbered?: boolean;
}

/** A piece of a reply, in the order that the model wrote them. An `item` is one that only its provider can read. */
export type Piece = { type: "text"; text: string; fields?: Fields } | CallPiece | { type: "item"; item: Fields };

/** A reply's pieces, and the fields that its provider put on the message as a whole. */
export interface Layout {
  pieces: Piece[];
  fields?: Fields;
}

/** Part of the stored format. Text and arguments are taken from the message, which a program may edit. */
interface Replay {
  origin: string;
  fields?: Fields;
  pieces: (Exclude<Piece, { type: "text" }> | { type: "text"; length: number; fields?: Fields })[];
}

const KEY = "bradk_replay";

/** What to put in a reply's `additional_kwargs`. It is one string, so that no store reads anything into it. */
export function recordLayout(origin: string, { pieces, fields }: Layout): Fields {
  const stored = pieces.map((piece) => {
    if (piece.type === "text") return { type: piece.type, length: piece.text.length, fields: piece.fields };
    if (piece.type === "item") return piece;
    const { type, id, name, fields, unnumbered } = piece;
    return { type, id, name, fields, unnumbered };
  });
  return { [KEY]: JSON.stringify({ origin, fields, pieces: stored } satisfies Replay) };
}

/** Whether the message has a layout, from whichever model. */
export function hasLayout(message: BaseMessage): boolean {
  return KEY in message.additional_kwargs;
}

/** A reply as text and calls alone. */
export function plainLayout({ text, tool_calls = [] }: AIMessage): Layout {
  const calls = tool_calls.map(({ id, name, args }): Piece => ({ type: "call", id, name, args }));
  return { pieces: [{ type: "text", text }, ...calls] };
}

/** A reply as the model at `origin` sent it, with the text and calls that it has now. Undefined for another's reply. */
export function restoreLayout(origin: string, message: AIMessage): Layout | undefined {
  const record = message.additional_kwargs[KEY];
  const replay: Replay | undefined = typeof record === "string" ? JSON.parse(record) : undefined;
  if (replay?.origin !== origin) return undefined;

  const calls = new Set(message.tool_calls);
  const slots = replay.pieces.filter((piece) => piece.type === "call");
  const filled = new Map<CallPiece, Piece>();
  // A tool loop gives a call another id if the model has used that one before, and another name if it is not legal.
  for (const key of ["id", "name", undefined] as const) {
    for (const slot of slots.filter((slot) => !filled.has(slot))) {
      const call = [...calls].find((call) => !key || call[key] === slot[key]);
      if (call && calls.delete(call)) filled.set(slot, { ...slot, id: call.id, name: call.name, args: call.args });
    }
  }

  let { text } = message;
  const lastText = replay.pieces.findLast((piece) => piece.type === "text");
  const pieces = replay.pieces.flatMap((piece): Piece | Piece[] => {
    if (piece.type !== "text") return piece.type === "item" ? piece : (filled.get(piece) ?? []);
    const own = piece === lastText ? text : text.slice(0, piece.length).replace(/[\ud800-\udbff]$/, "");
    text = text.slice(own.length);
    return { type: "text", text: own, fields: piece.fields };
  });
  const added = plainLayout(new AIMessage({ content: text, tool_calls: [...calls] }));
  return { pieces: [...pieces, ...added.pieces.slice(text ? 0 : 1)], fields: replay.fields };
}

/** The message without the reasoning of the configured provider that wrote it. */
export function withoutReplay(message: BaseMessage): BaseMessage {
  if (!AIMessage.isInstance(message) || !hasLayout(message)) return message;
  const { id, name, content, tool_calls } = message;
  return new AIMessage({ id, name, content, tool_calls });
}
