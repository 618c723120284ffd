import { AgentGraph, currentRun } from "@bradk/core";
import { ChatModelClientConfig } from "@bradk/llm";
import { ReActLoop } from "@bradk/prebuilt";
import { END, START } from "@langchain/langgraph";
import { RngClient } from "./llm-clients/rng-client.js";
import { TranslationClient } from "./llm-clients/translation-client.js";
import { RngState } from "./state.js";

/** Draws the numbers, then translates the answer if the query asked for another language. */
export class RngGraph extends AgentGraph<RngState> {
  readonly state = RngState;
  hasLlm = false;

  setup() {
    this.hasLlm = ChatModelClientConfig.isConfigured();
    const translator = new TranslationClient();
    const generation = new ReActLoop({
      state: RngState,
      chatModelClient: new RngClient(),
      inputKey: "query",
      outputKey: "response",
      messagesKey: "history",
      maxHistoryMessages: 40,
    });

    const translation = async ({ response, language = "English" }: RngState) => {
      currentRun()?.status(`Translating into ${language}…`);
      return { response: await translator.translate(response, language) };
    };

    this.graphBuilder
      // A draft that is about to be translated is not streamed to the caller.
      .addNode("generation", generation.asRunnable(), { answer: ({ language }) => !language })
      .addNode("translation", translation)
      .addEdge(START, "generation")
      .addConditionalEdges("generation", ({ language }) => (language ? "translation" : END), ["translation", END])
      .addEdge("translation", END);
  }
}
