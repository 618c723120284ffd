import type { JsonSchema } from "@bradk/core";
import { typedValue } from "@bradk/core/calls";
import { asProperty, portableSchema, publishedSchemas } from "@bradk/core/spi";
import { typedAgentSchemas } from "../loop/turn-files.js";
import type { AnyRemoteAgent } from "./call-with-files.js";

/** The arguments of the tool that calls a typed agent. */
export interface TypedArguments {
  schema: JsonSchema;
  /** Whether the agent's value is the arguments as a whole, or their one field. */
  form: "object" | "value";
}

function argumentsFor(input: JsonSchema): TypedArguments {
  const isObject = input.type === "object";
  // A tool's arguments are an object, so any other value is its one field.
  const wrapped = { type: "object", properties: { value: asProperty("value", input) }, required: ["value"] };
  const schema = portableSchema(isObject ? input : wrapped);
  typedAgentSchemas.add(schema);
  return { schema, form: isObject ? "object" : "value" };
}

const known = new WeakMap<object, TypedArguments | undefined>();

/** By the schema that the program gave, or else by that on the agent's card. Undefined for an agent that takes text. */
export function typedArguments({ inputSchema, card }: AnyRemoteAgent): TypedArguments | undefined {
  const source = inputSchema ?? card;
  if (source && !known.has(source)) {
    const input = inputSchema ? typedValue("inputSchema", inputSchema).json : publishedSchemas(card).inputSchema;
    known.set(source, input && argumentsFor(input));
  }
  return source && known.get(source);
}
