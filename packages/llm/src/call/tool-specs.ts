import type { FunctionDefinition } from "@langchain/core/language_models/base";
import type { BindToolsInput } from "@langchain/core/language_models/chat_models";
import { AIMessage } from "@langchain/core/messages";
import { convertToOpenAITool } from "@langchain/core/utils/function_calling";
import type { ModelCallRequest } from "./request.js";

/** A function, or a tool in one provider's own form, such as its web search, which is sent as it is. */
export type ToolSpec = { function: FunctionDefinition } | { native: object };

/** The tools to offer. With no choice the model decides, which is every provider's default. */
export type ToolUse = Pick<ModelCallRequest, "tools"> & { toolChoice?: "none" | "any" };

/** Models that can always be made to call a tool. Anthropic's, DeepSeek's and NVIDIA's refuse that while they reason. */
const CAN_FORCE_TOOLS = ["openai", "azure", "google", "googlegenerativeai", "scripted"];

const specs = new WeakMap<object, { schema: unknown; spec: ToolSpec }>();

/** The tools and the choice in a form that the model accepts. `kind` is a provider, or a LangChain model's kind. */
export function toolUseFor(kind: string, { messages, tools, toolChoice }: ModelCallRequest): ToolUse {
  // Ollama has no tool choice.
  if (kind === "ollama") return { tools: toolChoice === "none" ? [] : tools };
  if (kind === "anthropic" && tools.length === 0) {
    // Anthropic wants tools declared whenever the history holds calls.
    const calls = messages.flatMap((message) => (AIMessage.isInstance(message) ? (message.tool_calls ?? []) : []));
    const names = [...new Set(calls.map((call) => call.name))];
    if (names.length === 0) return { tools };
    return { tools: names.map((name) => ({ name, input_schema: { type: "object" } })), toolChoice: "none" };
  }
  const isSent = toolChoice === "none" || (toolChoice === "any" && CAN_FORCE_TOOLS.includes(kind));
  return { tools, toolChoice: isSent && tools.length > 0 ? toolChoice : undefined };
}

/** A tool as providers are told of it. Each is converted once, unless it gets another schema. */
export function toolSpec(tool: BindToolsInput): ToolSpec {
  const schema: unknown = Reflect.get(tool, "schema");
  const known = specs.get(tool);
  const spec = known && known.schema === schema ? known.spec : convert(tool);
  specs.set(tool, { schema, spec });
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
export function withItems(schema: unknown): unknown {
  if (Array.isArray(schema)) return schema.map(withItems);
  if (typeof schema !== "object" || schema === null) return schema;
  const isList = "type" in schema && [schema.type].flat().includes("array");
  const fields = Object.entries(schema).map(([key, value]) => {
    const isData = "type" in schema && ["const", "default", "enum", "examples"].includes(key);
    return [key, isData ? value : withItems(value)];
  });
  return { ...(isList && { items: {} }), ...Object.fromEntries(fields) };
}
