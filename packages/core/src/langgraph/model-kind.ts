import type { BaseChatModel } from "@langchain/core/language_models/chat_models";

/** What kind of model this is, as in "anthropic". The public `ls_provider` will not do: a subclass may inherit it. */
export function modelKind(model: BaseChatModel): string {
  return model._llmType();
}
