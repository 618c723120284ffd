// How a card says what its agent takes and returns. docs/typed.md specifies it.
import { z } from "zod";
import { lenient } from "../json.js";
import type { JsonSchema } from "../state/typed-value.js";

/** The URI of the A2A extension whose `params` hold the two schemas. */
export const SCHEMAS_EXTENSION = "urn:bradk:schemas:v1";

/** An agent's schemas, as its card has them. */
export interface PublishedSchemas {
  inputSchema?: JsonSchema;
  outputSchema?: JsonSchema;
  /** The agent is still starting, and does not know yet whether it has any. */
  pending?: boolean;
}

const schema = lenient(z.record(z.string(), z.unknown()));
const extension = z.object({
  uri: z.literal(SCHEMAS_EXTENSION),
  params: z.object({ input_schema: schema, output_schema: schema, pending: lenient(z.boolean()) }),
});
const card = z.object({ capabilities: z.object({ extensions: z.array(lenient(extension)) }) });

/** The schemas that a card publishes. */
export function publishedSchemas(published: unknown): PublishedSchemas {
  const params = card.safeParse(published).data?.capabilities.extensions.find(Boolean)?.params;
  return params
    ? { inputSchema: params.input_schema, outputSchema: params.output_schema, pending: params.pending }
    : {};
}

/** The card's extension for these schemas, in a list of one; an empty list where there is nothing to say. */
export function schemasExtension({ inputSchema, outputSchema, pending }: PublishedSchemas) {
  if (!inputSchema && !outputSchema && !pending) return [];
  const description = "The JSON Schemas of the data part that this agent takes, and of the one that it returns.";
  const params = { input_schema: inputSchema, output_schema: outputSchema, pending };
  return [{ uri: SCHEMAS_EXTENSION, description, required: false, params }];
}

/** A schema as the property `name` of an object's, with its references following it there. */
export function asProperty(name: string, { $schema: _dialect, $id: _id, ...json }: JsonSchema): JsonSchema {
  return JSON.parse(JSON.stringify(json), (key, item) =>
    key === "$ref" && typeof item === "string" ? item.replace(/^#/, `#/properties/${name}`) : item,
  );
}
