// An approver's changes to a call's arguments: what they must fit, and what the model is told of them.
import { type BaseMessage, ToolMessage } from "@langchain/core/messages";
import type { StructuredToolInterface } from "@langchain/core/tools";
import { interopSafeParseAsync, isInteropZodSchema } from "@langchain/core/utils/types";
import { isCommand } from "@langchain/langgraph";
import { messageOf } from "../errors.js";
import { changeMessage } from "../langgraph/message-contents.js";
import { withNote } from "../model/hints.js";

/** Why the tool would refuse an edit, by the rules that JSON Schema cannot state. */
export async function editProblem({ name, schema }: StructuredToolInterface, edit: object) {
  if (!isInteropZodSchema(schema)) return undefined;
  const issues: { path: PropertyKey[]; message: string }[] = await interopSafeParseAsync(schema, edit).then(
    ({ error }) => error?.issues ?? [],
    (error) => [{ path: [], message: messageOf(error) }],
  );
  const found = issues.map(({ path, message }) => (path.length > 0 ? `${path.join(".")}: ${message}` : message));
  return found.length > 0 ? `Those arguments do not fit ${name}: ${found.join("; ")}` : undefined;
}

/** A call's result, which says what the call really ran with. */
export function withEditNote<Result>(result: Result, edit: object | undefined): Result {
  if (!edit) return result;
  const note = `The approver changed the arguments, so the call ran with ${JSON.stringify(edit)} in place of yours.`;
  const noted = (message: BaseMessage) => withNote(message, note, "before");
  if (isCommand(result)) {
    for (const message of Object.values(result.update ?? {}).flat(2))
      if (ToolMessage.isInstance(message)) changeMessage(message, { content: noted(message).content });
  }
  // A note leaves a tool's result a `ToolMessage`.
  return ToolMessage.isInstance(result) ? (noted(result) as Result) : result;
}
