import { BradkError } from "@bradk/core";
import { answerForm, hintMessage } from "@bradk/core/calls";
import { AIMessage, type BaseMessage } from "@langchain/core/messages";
import { z } from "zod";
import { answerInstruction, withAnswerAsText, withAnswerTool } from "../call/answer-tool.js";
import type { SendRequest } from "../call/request.js";

/** Asks for a value that fits the schema, by the answer tool, and once more if it does not. */
export async function askForStructure<Schema extends z.ZodType>(
  schema: Schema,
  systemPrompt: string | undefined,
  messages: BaseMessage[],
  send: SendRequest,
): Promise<z.output<Schema>> {
  let cause: z.ZodError | undefined;
  const json = z.toJSONSchema(schema, { io: "input", unrepresentable: "any" });
  const form = answerForm<z.output<Schema>>(json, async (given) => {
    const result = await schema.safeParseAsync(given);
    cause = result.error;
    return result.success ? { value: result.data } : { problem: z.prettifyError(result.error) };
  });
  const attempt = async (messages: BaseMessage[]) => {
    const request = { systemPrompt, messages, tools: [], toolChoice: "none" as const, outputSchema: form.schema };
    const reply = withAnswerAsText(await send(withAnswerTool(request)), request);
    // No other tool is offered, so a call by another name is the answer too.
    const said = reply.tool_calls?.[0] ? JSON.stringify(reply.tool_calls[0].args) : reply.text;
    return { said, read: await form.read(said) };
  };

  const first = await attempt(messages);
  if ("value" in first.read) return first.read.value;
  const correction = `That does not fit the schema:\n${first.read.problem}\n${answerInstruction({ tools: [] })}`;
  const { read } = await attempt([...messages, new AIMessage(first.said || "(nothing)"), hintMessage(correction)]);
  if ("value" in read) return read.value;
  throw new BradkError(
    "model_output",
    "The model's answer did not fit the schema, even after a correction. Simplify the schema, or use a stronger model.",
    { cause: cause ?? new Error(read.problem) },
  );
}
