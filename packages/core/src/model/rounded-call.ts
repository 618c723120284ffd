import { type AIMessage, AIMessageChunk } from "@langchain/core/messages";
import { largeIntegerText, roundedText } from "../data/large-integers.js";
import { BradkError } from "../errors.js";

/** The error for a LangChain model's reply that calls a tool with a rounded integer, if it does. */
export function roundedCall(reply: AIMessage): BradkError | undefined {
  for (const { id, name, args } of reply.tool_calls ?? []) {
    const chunks = AIMessageChunk.isInstance(reply) ? reply.tool_call_chunks : undefined;
    const written =
      chunks?.find((chunk) => chunk.id === id)?.args ??
      reply.additional_kwargs.tool_calls?.find((call) => call.id === id)?.function?.arguments;
    const problem = largeIntegerText(written ?? "") ?? roundedText(args);
    if (problem) return new BradkError("model_output", `The model's call of ${name} was not run. ${problem}`);
  }
  return undefined;
}
