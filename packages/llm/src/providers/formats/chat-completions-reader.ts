import type { UsageMetadata } from "@langchain/core/messages";
import type { ChatCompletion, CompletionUsage } from "openai/resources";
import { addFragment, type StreamedCall } from "../../call/call-fragments.js";
import { ProviderError, unreadableReply } from "../../call/failure.js";
import type { Fields } from "../../call/reply-layout.js";
import { mergeFields, mergeList } from "./merge-delta.js";
import type { WireFormat } from "./wire-format.js";

/** A whole message, or a piece of one. Compatible servers leave out whatever they like, and add fields of their own. */
interface ChoiceMessage extends Fields {
  content?: string | (Fields & { text?: string })[] | null;
  reasoning_content?: string | null;
  refusal?: string | null;
  tool_calls?:
    | { id?: string; index?: number; type?: string; function?: { name?: string; arguments?: unknown } }[]
    | null;
}

/** A whole response, or one chunk of a stream. */
interface Completion extends Partial<Omit<ChatCompletion, "choices">> {
  choices?: { message?: ChoiceMessage; delta?: ChoiceMessage; finish_reason?: string | null; error?: unknown }[];
}

/** The fields of the standard, which are not echoed back to the server. Any other field is. */
const STANDARD = new Set([
  "role",
  "content",
  "reasoning_content",
  "tool_calls",
  "function_call",
  "refusal",
  "annotations",
  "audio",
  "index",
]);

/** Gathers a reply, with no object per token. */
export const completionReader: WireFormat["reader"] = (draft) => {
  const text = { type: "text" as const, text: "" };
  const chunks: Fields[] = [];
  const calls: StreamedCall[] = [];

  function readContent(content: ChoiceMessage["content"]): string {
    if (typeof content === "string" || !content) return content ?? "";
    if (!Array.isArray(content)) throw unreadableReply();
    // Mistral's reasoning comes as chunks of the content.
    const known = chunks.length;
    const others = content.filter(({ type }) => type !== "text");
    mergeList(chunks, others);
    draft.pieces.push(...chunks.slice(known).map((item) => ({ type: "item" as const, item })));
    return content.map((chunk) => (chunk.type === "text" ? (chunk.text ?? "") : "")).join("");
  }

  function readCalls(fragments: NonNullable<ChoiceMessage["tool_calls"]>, isWhole: boolean): void {
    fragments.forEach(({ id, index, type: _type, function: call, ...fields }, position) => {
      const written = call?.arguments ?? undefined;
      const args = typeof written === "string" ? written : JSON.stringify(written);
      const piece = addFragment(calls, { id, name: call?.name, args, index: isWhole ? position : index });
      if (!draft.pieces.includes(piece)) draft.pieces.push(piece);
      if (Object.values(fields).some((value) => value !== null)) piece.fields = mergeFields(piece.fields ?? {}, fields);
    });
  }

  return ({ id, model, system_fingerprint, service_tier, choices, usage }: Completion) => {
    if (usage) {
      draft.usage = usageOf(usage);
      draft.metadata.usage = usage;
    }
    const choice = choices?.[0];
    if (!choice) return "";
    if (choice.error) throw ProviderError.inBody(choice.error);
    if (!draft.model && model) {
      Object.assign(draft, { id, model });
      if (system_fingerprint) draft.metadata.system_fingerprint = system_fingerprint;
      if (service_tier) draft.metadata.service_tier = service_tier;
    }
    // Azure's filter may stop a reply after the model has ended it.
    if (!draft.finishReason || choice.finish_reason === "content_filter") {
      draft.finishReason = choice.finish_reason ?? undefined;
    }
    const message = choice.delta ?? choice.message;
    if (!message) return "";
    const added = readContent(message.content);
    if (added && !text.text) draft.pieces.push(text);
    text.text += added;
    if (message.tool_calls) readCalls(message.tool_calls, !choice.delta);
    if (typeof message.reasoning_content === "string")
      draft.reasoning = (draft.reasoning ?? "") + message.reasoning_content;
    if (message.refusal) draft.refusal = (draft.refusal ?? "") + message.refusal;
    for (const name in message) {
      if (!STANDARD.has(name) && message[name] !== null)
        draft.fields = mergeFields(draft.fields ?? {}, { [name]: message[name] });
    }
    // A body that parsed has arrived whole, though its server may not say so.
    if (!choice.delta && (draft.pieces.length > 0 || draft.refusal)) draft.finishReason ||= "stop";
    return added;
  };
};

/** `prompt_cache_hit_tokens` is DeepSeek's name for the cached tokens. */
function usageOf(usage: CompletionUsage & { prompt_cache_hit_tokens?: number }): UsageMetadata {
  const { prompt_tokens_details: input, completion_tokens_details: output } = usage;
  return {
    input_tokens: usage.prompt_tokens,
    output_tokens: usage.completion_tokens,
    total_tokens: usage.total_tokens,
    input_token_details: {
      audio: input?.audio_tokens,
      cache_read: input?.cached_tokens ?? usage.prompt_cache_hit_tokens,
      cache_creation: input?.cache_write_tokens,
    },
    output_token_details: { audio: output?.audio_tokens, reasoning: output?.reasoning_tokens },
  };
}
