import { BradkError } from "@bradk/core";
import { checkToolSchema } from "@bradk/core/calls";
import type { StructuredToolInterface } from "@langchain/core/tools";

/** Tools, or a function that gives them. It is called for each run, so it can add tools that have since appeared. */
export type ToolSource =
  | readonly StructuredToolInterface[]
  | (() => readonly StructuredToolInterface[] | Promise<readonly StructuredToolInterface[]>);

/** Tools by name. */
export type Toolset = ReadonlyMap<string, StructuredToolInterface>;

/** The tool names that providers accept. */
export const TOOL_NAME = /^[\w-]{1,64}$/;

/** Gathers lists of tools, and refuses what a provider would. */
function toolsetOf(...lists: (readonly StructuredToolInterface[])[]): Toolset {
  const tools = new Map<string, StructuredToolInterface>();
  for (const tool of lists.flat()) {
    if (typeof tool?.invoke !== "function" || typeof tool.name !== "string") {
      throw new BradkError("invalid_graph", "One of the tools is not a tool. Make it with tool(), and await any list.");
    }
    if (!TOOL_NAME.test(tool.name)) {
      const fix = "Use at most 64 letters, digits, _ and -.";
      throw new BradkError("invalid_graph", `Providers refuse the tool name "${tool.name}". ${fix}`);
    }
    if ((tools.get(tool.name) ?? tool) !== tool) {
      throw new BradkError("invalid_graph", `Two tools are named "${tool.name}". Rename or remove one.`);
    }
    checkToolSchema(tool);
    tools.set(tool.name, tool);
  }
  return tools;
}

/** Returns a function that gives each run its tools. A fixed list is checked at once. */
export function toolsetLoader(own: readonly StructuredToolInterface[], source: ToolSource = []) {
  if (typeof source === "function") return async () => toolsetOf(own, await source());
  const tools = toolsetOf(own, source);
  return async () => tools;
}
