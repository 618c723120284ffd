import { z } from "zod";

/** The JSON Schema of what `schema` takes. It refuses nothing that zod would take, and may let more through. */
export function inputSchemaOf(schema: z.core.$ZodType): Record<string, unknown> {
  return z.toJSONSchema(schema, { io: "input", unrepresentable: "any", override: dropInexactRules });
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
