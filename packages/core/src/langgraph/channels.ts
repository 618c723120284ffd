// The channels that LangGraph adds to a graph, beside the fields of its state.
import { UntrackedValueChannel } from "@langchain/langgraph";

/** Starts the name of the channel that triggers a node. */
export const TRIGGER = "branch:to:";

/** Holds the `Send`s that the next step runs. */
export const SENDS = "__pregel_tasks";

/** Holds what an entrypoint saved for its next call. */
export const PREVIOUS = "__previous__";

/** Holds the structured response of an agent of `createAgent`. */
export const AGENTS_ANSWER = "structuredResponse";

/** Whether these are the channels of such an agent, with a `responseFormat` or a `wrapModelCall` that may set one. */
export function hasAgentsAnswer(channels: object): boolean {
  return Reflect.get(channels, AGENTS_ANSWER) instanceof UntrackedValueChannel;
}

/** Holds the message of a node that failed. */
export const ERROR = "__error__";

/** Where these go among a task's writes. Any other goes by its place in the list. */
export const WRITE_INDEXES = new Map(
  [ERROR, "__scheduled__", "__interrupt__", "__resume__"].map((name, at) => [name, -1 - at]),
);

/** What each channel holds that can have a user's value, in the words of an error message. */
export const CONTENTS = new Map([
  [SENDS, "A Send"],
  ["__interrupt__", "The value of interrupt()"],
  ["__resume__", "An answer"],
  ["__return__", "A task's result"],
  ["__start__", "The state"],
]);

/** Whether a channel is a field of the state, rather than one of LangGraph's own. */
export function isField(channel: string): boolean {
  return !channel.includes(":") && !channel.startsWith("__");
}

/** Whether a channel lasts from one turn to the next: a field, a state that has no fields, or what an entrypoint saved. */
export function isLasting(channel: string): boolean {
  return isField(channel) || channel === "__root__" || channel === PREVIOUS;
}

/** Whether a value is a delta channel's snapshot, whose class LangGraph does not export. */
export function isDeltaSnapshot(value: object): boolean {
  return Reflect.get(value, "lg_name") === "DeltaSnapshot";
}
