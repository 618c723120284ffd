import { ChatModelClientConfig } from "@bradk/llm";
import { RulesModel } from "../rules/rules-model.js";

/** The model that `MODEL` names, or the built-in rules if it names none. One that cannot be used stops the start. */
export function chooseModel(clientName: string) {
  return ChatModelClientConfig.isConfigured()
    ? { chatModelConfig: ChatModelClientConfig.fromEnv({ clientName }) }
    : { chatModel: new RulesModel({}) };
}
