import { ambientConfig, modelKind, OBSERVED_TAG } from "@bradk/core/calls";
import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { withAnswerAsText, withAnswerTool } from "../call/answer-tool.js";
import type { Model } from "../call/model.js";
import { withoutLayout } from "../call/reply-layout.js";
import { allMessages } from "../call/request.js";
import { toolUseFor } from "../call/tool-specs.js";
import { fail } from "../config/field-checks.js";
import { checkedReply, collectReply } from "./reply-collector.js";

/** A user's own LangChain chat model. The ambient config supplies its callbacks. */
export function langChainModel(model: BaseChatModel): Model {
  if (typeof model?.getLsParams !== "function") {
    const fix = "Give the model itself, not its name or what bindTools() or withConfig() made of it.";
    fail(`chatModel is not a LangChain chat model. ${fix}`);
  }
  const { ls_model_name, ls_provider: provider } = model.getLsParams({});

  const call: Model["send"] = async (request, listener) => {
    const { tools, toolChoice } = toolUseFor(modelKind(model), request);
    const bound = tools.length === 0 ? model : model.bindTools?.([...tools], toolChoice && { tool_choice: toolChoice });
    if (!bound) fail(`The chat model ${model.getName()} cannot call tools. Use one that has bindTools().`);
    const messages = allMessages(request).map(withoutLayout);
    const { tags = [] } = ambientConfig() ?? {};
    const options = { signal: listener.signal, maxRetries: 0, tags: [...tags, OBSERVED_TAG] };
    // A LangChain stream skips the model's cache, and with `streamUsage: false` it reports no usage.
    if (!listener.onText && (model.cache || Reflect.get(model, "streamUsage") === false)) {
      return checkedReply(await bound.invoke(messages, options));
    }
    return collectReply(await bound.stream(messages, options), listener);
  };
  const send: Model["send"] = async (request, listener) =>
    withAnswerAsText(await call(withAnswerTool(request, modelKind(model)), listener), request);
  return { name: ls_model_name ?? model.getName(), provider, send };
}
