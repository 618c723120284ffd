import { toJsonSchema } from "@langchain/core/utils/json_schema";
import { isInteropZodSchema } from "@langchain/core/utils/types";
import { BradkError, messageOf } from "../errors.js";

const checked = new WeakSet<object>();

/** Throws if a tool's arguments cannot be described to a model. Each schema is converted only once. */
export function checkToolSchema(tool: object): void {
  const { name, schema }: { name?: string; schema?: unknown } = Object(tool);
  if (!isInteropZodSchema(schema) || checked.has(schema)) return;
  try {
    toJsonSchema(schema);
  } catch (cause) {
    const problem = `The schema of the tool "${name}" cannot be sent to a model (${messageOf(cause)}).`;
    const fix = "Use JSON's types, such as z.iso.datetime() for a date, and convert them in the tool.";
    throw new BradkError("invalid_graph", `${problem} ${fix}`, { cause });
  }
  checked.add(schema);
}
