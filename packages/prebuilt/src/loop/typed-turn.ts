// The typed ends of a tool loop: the value that it is given, and the one that it answers with.
import { type AgentSchemas, BradkError, type Part } from "@bradk/core";
import {
  type AnswerForm,
  answerForm,
  jsonReady,
  misfitInput,
  type TypedValue,
  toHumanMessage,
  typedSchemas,
  valueIn,
} from "@bradk/core/calls";
import type { BaseMessage } from "@langchain/core/messages";

/** A loop's schemas, ready for use. */
export interface LoopSchemas {
  input?: TypedValue;
  form?: AnswerForm;
}

/** The third answer that does not fit fails the turn. */
export const MAX_MISFITS = 3;

/** Throws for a schema that cannot be used. */
export function loopSchemas(owner: string, schemas: AgentSchemas): LoopSchemas {
  const { input, output } = typedSchemas(owner, schemas);
  return { input, form: output && answerForm(output.json, output.check) };
}

/** A checked value, as the model reads it. */
export function valuePart(value: unknown): Part {
  return {
    kind: "text",
    text: typeof value === "string" && value.trim() ? value : JSON.stringify(jsonReady(value ?? null)),
  };
}

/** The message that a turn starts with. */
export interface TurnInput {
  input: BaseMessage;
  /** Thrown in place of the first model call. So a turn that began under an earlier input schema goes on. */
  rejection?: BradkError;
}

/** A message with the checked value in place of the given one. */
export function checkedInput(parts: Part[], schema: TypedValue | undefined): TurnInput {
  if (!schema) return { input: toHumanMessage({ parts }) };
  const read = valueIn(parts, schema);
  if ("problem" in read) return { input: toHumanMessage({ parts }), rejection: misfitInput(read.problem) };
  const carrier = parts.some(({ kind }) => kind === "data") ? "data" : "text";
  return { input: toHumanMessage({ parts: [valuePart(read.value), ...parts.filter(({ kind }) => kind !== carrier)] }) };
}

/** The answer that a text gives: the text itself, or with an output schema the JSON of its checked value. */
export async function answerIn(text: string, form?: AnswerForm): Promise<{ answer: string } | { problem: string }> {
  if (!form) return { answer: text };
  const read = await form.read(text);
  return "value" in read ? { answer: JSON.stringify(read.value) } : read;
}

/** The error for the last answer that did not fit. */
export function misfitAnswer(problem: string): BradkError {
  const fix = "Describe its fields better, or use a stronger model.";
  const message = `The model gave ${MAX_MISFITS} answers that do not fit the output schema (${problem}). ${fix}`;
  return new BradkError("model_output", message);
}
