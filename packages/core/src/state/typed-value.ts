import { z } from "zod";
import { inputSchemaOf } from "../data/input-schema.js";
import { invalidGraph, messageOf } from "../errors.js";
import { isJsonObject } from "../json.js";
import { checkerFor, type Issue, mistakesIn } from "./json-schema-check.js";

/** A JSON Schema, of draft 2020-12. */
export type JsonSchema = Record<string, unknown>;

/** What an agent takes or returns: a zod schema, or a JSON Schema. */
export type ValueSchema = z.core.$ZodType | JsonSchema;

/** The value that a schema gives. The compiler knows nothing of a JSON Schema's. */
export type ValueOf<Schema> = Schema extends z.core.$ZodType ? z.output<Schema> : unknown;

/** The value that a schema takes, in which a field with a default may be left out. */
export type ValueFor<Schema> = Schema extends z.core.$ZodType ? z.input<Schema> : unknown;

/** The two schemas of a typed agent. An `Agent` and an `AgentState` have them too. */
export interface AgentSchemas<Input = ValueSchema | undefined, Output = ValueSchema | undefined> {
  readonly inputSchema?: Input;
  readonly outputSchema?: Output;
}

/** A schema that is ready for use. */
export interface TypedValue<Value = unknown> {
  json: JsonSchema;
  /** `problem` names each field that is wrong, on one line. */
  check(value: unknown): { value: Value } | { problem: string };
}

const MAX_ISSUES = 10;

function describe(issues: readonly Issue[]): string {
  const named = issues.slice(0, MAX_ISSUES).map(({ path, message }) => {
    const field = path.map(String).join(".").slice(0, 200);
    return `${field && `${field}: `}${message.slice(0, 500)}`;
  });
  return [...named, ...(issues.length > MAX_ISSUES ? [`and ${issues.length - MAX_ISSUES} more`] : [])].join("; ");
}

const missing: z.core.$ZodErrorMap = (issue) => (issue.input === undefined ? "is missing" : undefined);

/** An answer is checked in the loop, at the task's end and by its caller, and each would convert it again. */
const refusePipes: z.core.ToJSONSchemaParams["override"] = ({ zodSchema }) => {
  if (zodSchema._zod.def.type === "pipe") throw new Error("It has a pipe, a codec or a preprocess");
};

function fromZod(owner: string, schema: z.core.$ZodType, io: "input" | "output"): TypedValue {
  let json: JsonSchema;
  try {
    json = io === "input" ? inputSchemaOf(schema) : z.toJSONSchema(schema, { io, override: refusePipes });
  } catch (error) {
    const fix = "An answer travels as JSON, so use z.iso.datetime() for a date, and no transform.";
    throw invalidGraph(`${owner}: ${messageOf(error)}. ${fix}`);
  }
  const check = (value: unknown) => {
    try {
      const parsed = z.safeParse(schema, value, { error: missing });
      return parsed.success ? { value: parsed.data } : { problem: describe(parsed.error.issues) };
    } catch (error) {
      if (error instanceof z.core.$ZodAsyncError) throw invalidGraph(`${owner} must not have an async check.`);
      // From a transform such as BigInt or JSON.parse.
      if (error instanceof SyntaxError) return { problem: describe([{ path: [], message: error.message }]) };
      throw error;
    }
  };
  return { json, check };
}

function fromJson(owner: string, given: JsonSchema): TypedValue {
  // Fields bind only objects, so with no type any text would fit, a model's apology too.
  const json = given.properties ? { type: "object", ...given } : given;
  const mistakes = mistakesIn(json);
  if (mistakes.length > 0) throw invalidGraph(`${owner} is not a valid JSON Schema (${describe(mistakes)}).`);
  const issuesOf = checkerFor(json);
  const check = (value: unknown) => {
    const issues = issuesOf(value);
    return issues.length > 0 ? { problem: describe(issues) } : { value };
  };
  return { json, check };
}

/**
 * Readies a schema, and throws for one that cannot be used. `owner` starts that error. `json` describes the values
 * that the schema takes, or with `io` of "output" those that it gives.
 */
export function typedValue<Schema extends ValueSchema>(
  owner: string,
  schema: Schema,
  io?: "input" | "output",
): TypedValue<ValueOf<Schema>>;
export function typedValue(owner: string, schema: ValueSchema, io: "input" | "output" = "input"): TypedValue {
  if (schema instanceof z.core.$ZodType) return fromZod(owner, schema, io);
  // `{ cell: z.string() }` is an object too, and as a JSON Schema would take anything.
  const isJson =
    isJsonObject(schema) &&
    !Object.values(schema).some((item) => typeof item === "function" || item instanceof z.core.$ZodType);
  if (isJson) return fromJson(owner, schema);
  throw invalidGraph(`${owner} must be a zod 4 schema, such as z.object({ cell: z.string() }), or a JSON Schema.`);
}

/** An agent's schemas, ready for use. */
export interface TypedSchemas {
  input?: TypedValue;
  output?: TypedValue;
}

/** Readies both. `owner` starts the error for one that cannot be used. */
export function typedSchemas(owner: string, { inputSchema, outputSchema }: AgentSchemas): TypedSchemas {
  return {
    input: inputSchema === undefined ? undefined : typedValue(`${owner}: inputSchema`, inputSchema),
    output: outputSchema === undefined ? undefined : typedValue(`${owner}: outputSchema`, outputSchema, "output"),
  };
}
