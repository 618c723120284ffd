import { BradkError } from "@bradk/core";
import { ChatModelClient } from "@bradk/llm";
import { chooseModel } from "./model.js";

/** Puts an answer into another language. */
export class TranslationClient extends ChatModelClient {
  constructor() {
    super(chooseModel("translation"));
  }

  async translate(text: string, language: string): Promise<string> {
    const systemInstructions = `Translate the user's text into ${language}. Keep every number as it is.
Reply with the translation and nothing else.`;
    const reply = await this.invoke(text, { systemInstructions });
    if (!reply.text.trim()) throw new BradkError("model_output", "The model gave no translation. Try again.");
    return reply.text;
  }
}
