import { toJsonSchema } from "@langchain/core/utils/json_schema";
import type { Toolset } from "../loop/toolset.js";

const DEFAULT_FORMAT = "{name}: {description}\nInput schema: {input_schema}";

/** The instructions, followed by a description of each tool. */
export function withToolInfo(instructions: string | undefined, tools: Toolset, format = DEFAULT_FORMAT) {
  if (tools.size === 0) return instructions;
  const described = [...tools.values()].map((tool) =>
    // In one pass, so that braces in a description stay as they are.
    format.replace(/\{(name|description|input_schema)\}/g, (_, field: "name" | "description" | "input_schema") =>
      field === "input_schema" ? JSON.stringify(toJsonSchema(tool.schema)) : tool[field],
    ),
  );
  return [instructions, "You can call these tools:", ...described].filter(Boolean).join("\n\n");
}
