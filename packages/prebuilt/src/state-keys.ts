import { type AgentState, BradkError } from "@bradk/core";
import { BinaryOperatorAggregate, Overwrite } from "@langchain/langgraph";
import { schemaMetaRegistry } from "@langchain/langgraph/zod";
import { z } from "zod";

/** The fields of `S` whose value, when there is one, is a `Value`. */
export type ReadableKey<S, Value> = {
  [K in keyof S]-?: NonNullable<S[K]> extends Value ? K : never;
}[keyof S] &
  string;

/** The fields of `S` that can hold any `Value`. */
export type WritableKey<S, Value> = { [K in keyof S]-?: [Value] extends [S[K]] ? K : never }[keyof S] & string;

const SAMPLES = { text: "text", "a boolean": true, "a list of messages": [], "a list": [], "an object": {} };

/** An option that names a state field, with what a workflow writes there. */
interface KeyOption {
  key: string | undefined;
  writes?: keyof typeof SAMPLES | "a value";
  optional?: boolean;
}

/** Checks for callers without types what the compiler checks for the rest. */
export function checkKeys<S extends object>(owner: string, state: AgentState<S>, options: Record<string, KeyOption>) {
  const fail = (problem: string) => new BradkError("invalid_graph", `${owner}: ${problem}`);
  const shape = state?.schema?.shape;
  if (!shape) throw fail("state is missing. Give the one that AgentState.define returned.");
  const written = new Map<string, string>();
  for (const [option, { key, writes, optional }] of Object.entries(options)) {
    if (key === undefined && optional) continue;
    if (key === undefined || !Object.hasOwn(shape, key)) {
      const cause = key === undefined ? "is missing" : `is "${key}", which is not a field of the state`;
      throw fail(`${option} ${cause}. Use one of: ${Object.keys(shape).join(", ")}.`);
    }
    if (!writes) continue;
    const issues = writes === "a value" ? [] : (z.safeParse(shape[key], SAMPLES[writes]).error?.issues ?? []);
    if (issues.some(({ code, path }) => code === "invalid_type" && path.length === 0)) {
      throw fail(`${option} is "${key}", which cannot hold ${writes}. Name another field, or change its schema.`);
    }
    if (written.has(key)) throw fail(`${written.get(key)} and ${option} are both "${key}". Give each its own field.`);
    written.set(key, option);
  }
}

/** Returns a function that makes an update that replaces a field's value, whether or not the field has a reducer. */
export function replacerFor<S extends object>(state: AgentState<S>, key: keyof S & string) {
  const channels = schemaMetaRegistry.getChannelsForSchema(z.object(state.schema.shape));
  const reduced = state.reducers?.[key] !== undefined || channels[key] instanceof BinaryOperatorAggregate;
  return (value: unknown): unknown => (reduced ? new Overwrite(value) : value);
}

/** An update of the named fields. A key that was not given is skipped. */
export function updateOf<S>(...entries: [key: (keyof S & string) | undefined, value: unknown][]): Partial<S> {
  // The options' types have matched each key to its value, which TypeScript cannot follow through a computed key.
  return Object.fromEntries(entries.filter(([key]) => key !== undefined)) as Partial<S>;
}
