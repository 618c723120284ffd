import { StringDecoder } from "node:string_decoder";
import type { CallbackManagerForLLMRun } from "@langchain/core/callbacks/manager";
import { AIMessageChunk } from "@langchain/core/messages";
import { ChatGenerationChunk } from "@langchain/core/outputs";
import type * as LangChainOpenAI from "@langchain/openai";
import { createParser } from "eventsource-parser";
import { unreadableReply } from "../../call/failure.js";
import { MAX_TIMER_MS } from "../../config/call-limits.js";
import type { ProviderClient } from "../provider-clients.js";
import { type Completion, CompletionReader, wholeReply } from "./completion-reader.js";
import { plainFetch, readBody } from "./plain-fetch.js";

/**
 * Chat Completions on the official client. LangChain's model writes the request, but the response is read here:
 * the streams and chunk objects on its way from the socket to a message cost a third of a task's CPU.
 */
export function chatCompletionsClient(
  { OpenAIClient, convertMessagesToCompletionsMessageParams, wrapOpenAIClientError }: typeof LangChainOpenAI,
  model: LangChainOpenAI.ChatOpenAICompletions,
  options: { apiKey: string; baseURL: string },
): ProviderClient {
  const { organization } = model;
  const client = new OpenAIClient({
    ...options,
    organization,
    timeout: MAX_TIMER_MS,
    maxRetries: 0,
    fetch: plainFetch,
  });

  function parse(json: string): Completion {
    const completion: Completion | null = JSON.parse(json);
    if (!completion) throw unreadableReply();
    if (completion.error) throw new OpenAIClient.APIError(undefined, completion.error, undefined, undefined);
    return completion;
  }

  async function readStream(response: Response, onChunk: (text: string) => void, watcher?: CallbackManagerForLLMRun) {
    const reader = new CompletionReader();
    const decoder = new StringDecoder();
    let reported = Promise.resolve();
    let begun = false;
    let done = false;
    const parser = createParser({
      onEvent({ data }) {
        // The body is read to its end even after [DONE], so that the connection can be used again.
        done ||= data.startsWith("[DONE]");
        if (done) return;
        const chunk = parse(data);
        const text = reader.add(chunk);
        onChunk(text);
        if (!watcher) return;
        reported = reported.then(() => reportToken(watcher, text, chunk));
        reported.catch(() => {}); // it is awaited below
      },
    });
    try {
      await readBody(response, (bytes) => {
        const text = decoder.write(bytes);
        parser.feed(begun ? text : text.replace(/^\ufeff/, ""));
        begun ||= text !== "";
      });
    } finally {
      await reported;
    }
    return reader.finish();
  }

  return async (messages, { onChunk, ...callOptions }, watcher) => {
    const stream = onChunk !== undefined;
    // A tool choice is one of ChatRequest's few words, which every provider's type allows.
    const settings = callOptions as LangChainOpenAI.ChatOpenAICallOptions;
    const body = {
      ...model.invocationParams(settings, { streaming: stream }),
      messages: convertMessagesToCompletionsMessageParams({ messages, model: model.model }),
      stream,
    };
    const response = await client.chat.completions
      .create(body, { signal: callOptions.signal })
      .asResponse()
      .catch((error) => Promise.reject(wrapOpenAIClientError(error)));
    return stream ? readStream(response, onChunk, watcher) : wholeReply(parse(await textIn(response)));
  };
}

async function textIn(response: Response): Promise<string> {
  const chunks: Uint8Array[] = [];
  await readBody(response, (bytes) => chunks.push(bytes));
  return new TextDecoder().decode(Buffer.concat(chunks));
}

function reportToken(watcher: CallbackManagerForLLMRun, text: string, { id, choices }: Completion): Promise<void> {
  const { tool_calls: calls, reasoning_content } = choices?.[0]?.delta ?? {};
  const message = new AIMessageChunk({
    id,
    content: text,
    additional_kwargs: reasoning_content ? { reasoning_content } : {},
    tool_call_chunks: calls?.map(({ id, index, function: call }) => ({
      type: "tool_call_chunk",
      id,
      index,
      name: call?.name,
      args: call?.arguments,
    })),
  });
  const chunk = new ChatGenerationChunk({ text, message });
  return watcher.handleLLMNewToken(text, { prompt: 0, completion: 0 }, undefined, undefined, undefined, { chunk });
}
