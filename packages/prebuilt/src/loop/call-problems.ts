import { isGuarded } from "@bradk/core/calls";
import { messageOf } from "@bradk/core/spi";
import type { StructuredToolInterface } from "@langchain/core/tools";
import { toJsonSchema, Validator } from "@langchain/core/utils/json_schema";
import { interopSafeParseAsync, isInteropZodSchema } from "@langchain/core/utils/types";
import type { RepairedCall } from "./tool-calls.js";
import { truncate } from "./tool-result.js";
import type { Toolset } from "./toolset.js";

const ECHOED_CHARS = 200;

/** What the model is told about a tool that does not exist. */
export function unknownTool(name: string, tools: Toolset): string {
  const fix = tools.size > 0 ? `The tools are: ${[...tools.keys()].join(", ")}.` : "Answer without tools.";
  return `There is no tool named ${JSON.stringify(truncate(name, ECHOED_CHARS))}. ${fix}`;
}

async function schemaIssues({ schema }: StructuredToolInterface, args: object): Promise<string[]> {
  if (isInteropZodSchema(schema)) {
    const { error } = await interopSafeParseAsync(schema, args);
    const issues: { path: PropertyKey[]; message: string }[] = error?.issues ?? [];
    return issues.map(({ path, message }) => (path.length > 0 ? `${path.join(".")}: ${message}` : message));
  }
  // The validator writes into the schema that it is given.
  const { errors } = new Validator(JSON.parse(JSON.stringify(schema)), "2019-09", false).validate(args);
  return errors.map(({ instanceLocation: at, error }) => (at === "#" ? error : `${at.slice(2)}: ${error}`));
}

/** Why the arguments do not fit the tool's schema, if they do not. */
export async function schemaProblem(tool: StructuredToolInterface, args: object): Promise<string | undefined> {
  const found = await schemaIssues(tool, args).catch((error) => [messageOf(error)]);
  if (found.length === 0) return undefined;
  return `The arguments do not fit ${tool.name} (${found.slice(0, 10).join("; ")}). Correct them and call it again.`;
}

/** Why a call must not be run, or be put to a person, in words that the model can act on. */
export async function problemWith({ call, original, broken }: RepairedCall, tools: Toolset) {
  const tool = tools.get(original.name ?? "");
  if (!tool) return unknownTool(original.name ?? "", tools);
  if (original.error?.startsWith("The integer ")) return `${tool.name} was not run. ${original.error}`;
  if (broken) {
    const written = truncate(String(original.args), ECHOED_CHARS);
    const schema = JSON.stringify(toJsonSchema(tool.schema));
    return `The arguments were not a JSON object: ${written}\nCall ${tool.name} again with JSON that fits ${schema}`;
  }
  try {
    // Any other tool checks its own arguments when it is called.
    return isGuarded(tool, call.args) ? await schemaProblem(tool, call.args) : undefined;
  } catch (error) {
    // The guard's `when` sees arguments that nothing has checked. If it cannot tell, the tool must not run.
    return (await schemaProblem(tool, call.args)) ?? `${tool.name} was not run: ${messageOf(error)}`;
  }
}
