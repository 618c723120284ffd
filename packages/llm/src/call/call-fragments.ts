import { jsonIn } from "@bradk/core/spi";
import type { ToolCallChunk } from "@langchain/core/messages";
import type { CallPiece } from "./reply-layout.js";

type CallFragment = Omit<ToolCallChunk, "type">;

/** A tool call that is being put together from its fragments. */
export type StreamedCall = CallPiece &
  CallFragment & {
    /** Its name was sent again after the last of its arguments, which may mean that another call is starting. */
    namedAgain?: boolean;
  };

/**
 * Adds a piece to its call, and returns that call. Ollama gives every call index 0 and Google gives none, so a new id
 * starts a new call whatever its index.
 */
export function addFragment(calls: StreamedCall[], fragment: CallFragment): StreamedCall {
  const { id, name, args, index } = fragment;
  const call = calls.findLast((call) => call.index === index && (!id || !call.id || call.id === id));
  if (!call || (!call.id && startsAnother(call, fragment))) {
    const started: StreamedCall = { type: "call", id, name: name || call?.name, args: args ?? "", index };
    calls.push(started);
    return started;
  }
  call.namedAgain = !args && (call.namedAgain || Boolean(name && call.args));
  call.id ||= id;
  call.name ||= name;
  call.args += args ?? "";
  return call;
}

/** Some servers give no ids at all. Others repeat the name in every piece, so the same name alone starts nothing. */
function startsAnother(call: StreamedCall, { name, args }: CallFragment): boolean {
  if (name && call.name && name !== call.name) return true;
  if (!(name || call.namedAgain) || !args?.trimStart().startsWith("{")) return false;
  if (!call.args?.trimEnd().endsWith("}")) return false;
  return jsonIn(call.args) !== undefined;
}
