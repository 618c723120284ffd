import { BradkError } from "@bradk/core";
import { tool as langChainTool } from "@langchain/core/tools";
import { isInteropZodSchema } from "@langchain/core/utils/types";

const FORM =
  'tool(({ city }) => …, { name: "get_weather", description: "Gives the weather.", schema: z.object({ city: z.string() }) })';

/** What other kits call `schema`. LangChain would pass over it, and make a tool that takes one text. */
const OTHER_SCHEMA_KEYS = ["parameters", "inputSchema", "argsSchema", "args_schema"];

function mistakeIn(run: unknown, options: unknown): string | undefined {
  if (typeof run !== "function") return "takes the function first";
  const given = Object(options);
  if (typeof given.name !== "string" || !given.name) return "needs options with a name, after the function";
  if (Object.values(Object(given.schema)).some(isInteropZodSchema) && !isInteropZodSchema(given.schema))
    return "needs z.object() around the fields of its schema";
  const misnamed = given.schema ? undefined : OTHER_SCHEMA_KEYS.find((key) => key in given);
  return misnamed && `takes the arguments as "schema", and not as "${misnamed}"`;
}

/**
 * LangChain's `tool`, which makes a tool of a function. This one says so when it is called in another kit's way.
 *
 * @example
 * const double = tool(({ n }) => n * 2, { name: "double", description: "Doubles.", schema: z.object({ n: z.number() }) });
 */
export const tool: typeof langChainTool = (run: unknown, options: unknown) => {
  const mistake = mistakeIn(run, options);
  if (mistake) throw new BradkError("invalid_graph", `tool() ${mistake}. Write: ${FORM}.`);
  return Reflect.apply(langChainTool, undefined, [run, options]);
};
