/** A block of content. Which fields it has depends on its `type`. */
export interface AnthropicBlock {
  type: string;
  text?: string;
  id?: string;
  name?: string;
  input?: Record<string, unknown>;
  tool_use_id?: string;
  content?: string | AnthropicBlock[];
  source?: { type: string; media_type?: string; data?: string };
  title?: string | null;
  thinking?: string;
  signature?: string;
  cache_control?: { type?: string } | null;
}

/** A Messages request. */
export interface AnthropicBody {
  model?: string;
  max_tokens?: number;
  system?: string | AnthropicBlock[];
  messages: { role: "user" | "assistant" | "system"; content: string | AnthropicBlock[] }[];
  tools?: {
    name: string;
    description?: string;
    input_schema?: Record<string, unknown>;
    defer_loading?: boolean;
    cache_control?: AnthropicBlock["cache_control"];
  }[];
  tool_choice?: { type: string; name?: string };
  thinking?: {
    type: string;
    budget_tokens?: number;
    display?: string | null;
    block_binding?: { prefix_mismatch_behavior?: string | null } | null;
  };
  cache_control?: AnthropicBlock["cache_control"];
  output_config?: { effort?: string | null; format?: { schema?: unknown } };
  service_tier?: string;
  temperature?: number;
  top_p?: number;
  top_k?: number;
  stream?: boolean;
}

/** Content as blocks: a string is short for one text block. */
export function blocksOf(content: string | AnthropicBlock[] | undefined): AnthropicBlock[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []);
}
