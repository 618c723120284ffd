import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { checkedReply } from "../call/reply.js";
import { ReplyCollector } from "../call/reply-collector.js";
import type { ProviderClient } from "./provider-clients.js";

/**
 * Calls the provider's own LangChain model, which `modelFor` gives for one call. It reads the model's chunks itself
 * because LangChain's `stream()` builds a new merged message for every token.
 */
export function langChainClient(
  modelFor: (signal?: AbortSignal) => BaseChatModel,
  { alwaysStreams = false } = {},
): ProviderClient {
  return async (messages, { onChunk, ...options }, watcher) => {
    const model = modelFor(options.signal);
    if (!onChunk && !alwaysStreams) {
      const [generation] = (await model._generate(messages, options, watcher)).generations;
      return checkedReply(generation?.message, generation?.generationInfo);
    }
    const collector = new ReplyCollector();
    for await (const chunk of model._streamResponseChunks(messages, options, watcher)) {
      const text = collector.add(chunk.message, chunk.generationInfo);
      onChunk?.(text);
    }
    return collector.finish();
  };
}
