import type { StructuredToolInterface } from "@langchain/core/tools";
import { toJsonSchema } from "@langchain/core/utils/json_schema";
import { z } from "zod";

/** The JSON Schema of what `schema` takes. It refuses nothing that zod would take, and may let more through. */
export function inputSchemaOf(schema: z.core.$ZodType): Record<string, unknown> {
  return z.toJSONSchema(schema, { io: "input", unrepresentable: "any", override: dropInexactRules });
}

/** The JSON Schema that an edit must fit. zod would drop a misspelt field, and run the call without it. */
export function editSchemaOf({ schema }: StructuredToolInterface): Record<string, unknown> {
  if (!(schema instanceof z.core.$ZodType)) return { ...toJsonSchema(schema) };
  const json = inputSchemaOf(schema);
  return json.properties ? { additionalProperties: false, ...json } : json;
}

/** JSON Schema knows no regex flags and no `trim()` or `toUpperCase()`, so such a text's rules are left to zod. */
const dropInexactRules: z.core.ToJSONSchemaParams["override"] = ({ zodSchema, jsonSchema }) => {
  const inexact = zodSchema._zod.def.checks?.some(
    (check) =>
      check._zod.def.check === "overwrite" ||
      (check instanceof z.core.$ZodCheckRegex && /[ims]/.test(check._zod.def.pattern.flags)),
  );
  if (!inexact || jsonSchema.type !== "string") return;
  for (const rule of ["pattern", "allOf", "format", "minLength", "maxLength"]) delete jsonSchema[rule];
};
