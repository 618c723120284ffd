import { legalToolName, type RawToolCall, repairCall, type ValidToolCall, withCalls } from "@bradk/core/calls";
import type { AIMessage } from "@langchain/core/messages";
import { TOOL_NAME } from "./toolset.js";

/** One of a reply's calls, before and after repair. */
export interface RepairedCall {
  call: ValidToolCall;
  original: RawToolCall & { error?: string };
  /** Whether the model's arguments were not a JSON object. The repaired call then has none. */
  broken: boolean;
}

/** Gives each call a legal name, an object of arguments, and an id that is not among `usedIds`, to which it is added. */
export function repairCalls(message: AIMessage, usedIds: Set<string>): { message: AIMessage; calls: RepairedCall[] } {
  const calls = [...(message.tool_calls ?? []), ...(message.invalid_tool_calls ?? [])].map((original): RepairedCall => {
    // Small models number their calls afresh in each reply, and Anthropic wants ids unique over the whole history.
    const call = repairCall(original, usedIds);
    if (!TOOL_NAME.test(call.name)) call.name = legalToolName(call.name);
    return { call, original, broken: call.args !== original.args };
  });
  if (calls.every(({ call, original, broken }) => !broken && call.id === original.id && call.name === original.name)) {
    return { message, calls };
  }
  const repaired = calls.map(({ call }) => call);
  return { message: withCalls(message, repaired), calls };
}

/** The calls of a message that `repairCalls` returned. */
export function callsOf(message: AIMessage): ValidToolCall[] {
  return (message.tool_calls ?? []).map(({ id = "", name, args }) => ({ type: "tool_call", id, name, args }));
}
