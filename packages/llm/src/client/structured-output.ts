import { BradkError } from "@bradk/core";
import { hintMessage } from "@bradk/core/calls";
import { jsonIn, quoteLargeIntegers } from "@bradk/core/spi";
import { AIMessage, type BaseMessage } from "@langchain/core/messages";
import { z } from "zod";
import type { SendRequest } from "../call/request.js";

const TOOL_NAME = "respond";

/** Appended to the system instructions, for models that cannot be made to call a tool. */
export const STRUCTURED_INSTRUCTIONS = `Give your answer by calling the ${TOOL_NAME} tool.`;

/**
 * Asks for a value that fits the schema, and once more if it does not.
 * The schema travels as a tool, the one way that every provider and compatible server shares.
 */
export async function askForStructure<Schema extends z.ZodType>(
  schema: Schema,
  systemPrompt: string,
  messages: BaseMessage[],
  send: SendRequest,
): Promise<z.output<Schema>> {
  // A tool's arguments must be an object, so anything else is wrapped in one.
  const wrapped = toJsonSchema(schema).type !== "object";
  const parameters = toJsonSchema(wrapped ? z.object({ value: schema }) : schema);
  const tools = [{ name: TOOL_NAME, description: "Gives the answer.", schema: parameters }];

  const attempt = async (messages: BaseMessage[]) => {
    const reply = await send({ systemPrompt, messages, tools, toolChoice: "any" });
    const args = reply.tool_calls?.[0]?.args;
    const said = args ? JSON.stringify(args) : (reply.invalid_tool_calls?.[0]?.args ?? reply.text);
    const given = args ?? parseText(said);
    // As text, a model writes the value with its wrapper or without.
    const isWrapped = wrapped && (args !== undefined || Object.keys(Object(given)).join() === "value");
    const value = isWrapped ? Reflect.get(Object(given), "value") : given;
    return { said, result: await schema.safeParseAsync(value) };
  };

  const first = await attempt(messages);
  if (first.result.success) return first.result.data;
  const correction = `That does not fit the schema:\n${z.prettifyError(first.result.error)}\n${STRUCTURED_INSTRUCTIONS}`;
  const { result } = await attempt([...messages, new AIMessage(first.said || "(nothing)"), hintMessage(correction)]);
  if (result.success) return result.data;
  throw new BradkError(
    "model_output",
    "The model's answer did not fit the schema, even after a correction. Simplify the schema, or use a stronger model.",
    { cause: result.error },
  );
}

function toJsonSchema(schema: z.ZodType) {
  const { $schema: _dialect, ...json } = z.toJSONSchema(schema, { io: "input", unrepresentable: "any" });
  return json;
}

/** Small models often write the JSON as text, in a code fence, instead of calling the tool. */
function parseText(text: string): unknown {
  return jsonIn(quoteLargeIntegers(text.trim().replace(/^```(json)?|```$/g, "")), text);
}
