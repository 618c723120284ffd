import { ambientConfig, OBSERVED_TAG } from "@bradk/core/calls";
import { CallbackManager } from "@langchain/core/callbacks/manager";
import { type AIMessage, AIMessageChunk } from "@langchain/core/messages";
import { type ChatGeneration, ChatGenerationChunk } from "@langchain/core/outputs";
import type { RunnableConfig } from "@langchain/core/runnables";
import type { AttemptListener, Model } from "../call/model.js";
import { allMessages, type ModelCallRequest } from "../call/request.js";

/** The model, with its calls reported to LangChain's callbacks as a LangChain model's are: LangSmith's, for one. */
export function withCallbacks(model: Model, runName: string): Model {
  const { name, provider } = model;
  const params = { ls_model_type: "chat", ls_provider: provider, ls_model_name: name };

  async function send(request: ModelCallRequest, listener: AttemptListener): Promise<AIMessage> {
    const { callbacks, tags, metadata }: RunnableConfig = ambientConfig() ?? {};
    const manager = await CallbackManager.configure(callbacks, undefined, tags, [OBSERVED_TAG], metadata, params);
    // The run's own handlers have been told already, and telling LangChain of a token costs more than reading it.
    if (!manager?.handlers.some((handler) => !handler.name.startsWith("bradk"))) return model.send(request, listener);

    const serialized = { lc: 1, type: "not_implemented" as const, id: ["bradk", "ChatModelClient"] };
    const extra = { invocation_params: { model: name } };
    const none = undefined;
    const messages = [allMessages(request)];
    const [run] = await manager.handleChatModelStart(serialized, messages, none, none, extra, none, none, runName);
    let reported = Promise.resolve();
    const report = (message: AIMessageChunk) => {
      const chunk = new ChatGenerationChunk({ text: message.text, message });
      reported = reported.then(() => run?.handleLLMNewToken(chunk.text, none, none, none, none, { chunk }));
      reported.catch(() => {}); // it is awaited below
    };
    const onText = (text: string) => {
      listener.onText?.(text);
      report(new AIMessageChunk(text));
    };
    try {
      const message = await model.send(request, { ...listener, onText, wantsEachToken: true });
      report(lastChunk(message));
      await reported;
      const generation: ChatGeneration = { text: message.text, message };
      await run?.handleLLMEnd({ generations: [[generation]] });
      return message;
    } catch (error) {
      await run?.handleLLMError(error);
      throw error;
    }
  }
  return { name, provider, send };
}

function lastChunk({ tool_calls = [], usage_metadata }: AIMessage): AIMessageChunk {
  const tool_call_chunks = tool_calls.map(({ id, name, args }, index) => {
    return { type: "tool_call_chunk" as const, id, name, index, args: JSON.stringify(args) };
  });
  return new AIMessageChunk({ content: "", tool_call_chunks, usage_metadata });
}
