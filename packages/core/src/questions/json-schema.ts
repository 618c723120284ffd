import type { StructuredToolInterface } from "@langchain/core/tools";
import { toJsonSchema } from "@langchain/core/utils/json_schema";
import { z } from "zod";
import { inputSchemaOf } from "../data/input-schema.js";

/** The JSON Schema that an edit must fit. zod would drop a misspelt field, and run the call without it. */
export function editSchemaOf({ schema }: StructuredToolInterface): Record<string, unknown> {
  if (!(schema instanceof z.core.$ZodType)) return { ...toJsonSchema(schema) };
  const json = inputSchemaOf(schema);
  return json.properties ? { additionalProperties: false, ...json } : json;
}
