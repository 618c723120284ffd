import type { FunctionDefinition } from "@langchain/core/language_models/base";
import type { BindToolsInput } from "@langchain/core/language_models/chat_models";
import { convertToOpenAITool } from "@langchain/core/utils/function_calling";

/** A function, or a tool in one provider's own form, such as its web search, which is sent as it is. */
export type ToolSpec = { function: FunctionDefinition } | { native: object };

const specs = new WeakMap<object, ToolSpec>();

/** A tool as providers are told of it. Each is converted once. */
export function toolSpec(tool: BindToolsInput): ToolSpec {
  const spec = specs.get(tool) ?? convert(tool);
  specs.set(tool, spec);
  return spec;
}

function convert(tool: BindToolsInput): ToolSpec {
  const written: Partial<FunctionDefinition> | undefined = convertToOpenAITool(tool).function;
  if (!written?.name) return { native: tool };
  const { $schema: _dialect, ...schema } = Object(withItems(written.parameters));
  // Providers want an object's schema, and OpenAI its `properties` too, even for a tool with no arguments.
  return { function: { ...written, name: written.name, parameters: { type: "object", properties: {}, ...schema } } };
}

/** OpenAI refuses a list's schema that has no `items`, though an empty one says no more. */
function withItems(schema: unknown): unknown {
  if (Array.isArray(schema)) return schema.map(withItems);
  if (typeof schema !== "object" || schema === null) return schema;
  const isList = "type" in schema && [schema.type].flat().includes("array");
  const fields = Object.entries(schema).map(([key, value]) => {
    const isData = "type" in schema && ["const", "default", "enum", "examples"].includes(key);
    return [key, isData ? value : withItems(value)];
  });
  return { ...(isList && { items: {} }), ...Object.fromEntries(fields) };
}
