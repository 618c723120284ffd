// What a reply means to a question that an MCP server asked.
import { isJsonObject } from "../json.js";
import type { Question } from "./question.js";

/** A form's content; or "decline", which the server is told; or "cancel", which drops the call. */
export type ElicitationAnswer = Record<string, unknown> | "decline" | "cancel";

/** Whether an MCP server asked this. It is told by `value`, which also reaches a supervisor. */
export function isElicitation({ value }: Question): boolean {
  const { server, tool } = Object(Object(value).elicitation);
  return typeof server === "string" && typeof tool === "string";
}

/**
 * The answers that a reply may stand for, the likeliest first. `readings` are its text and what that parses as. An
 * answer stands for itself, so a supervisor can pass it on.
 */
export function elicitationAnswers({ schema }: Question, readings: unknown[]): ElicitationAnswer[] {
  const fields = Object.entries(isJsonObject(schema?.properties) ? schema.properties : {});
  const words = readings.flatMap((text) =>
    typeof text === "string" ? [text.trim().toLowerCase().replace(/[.!]$/, "")] : [],
  );
  const object = readings.find(isJsonObject);
  // MCP's own form of a result, unless the form has a field of that name.
  const action = fields.some(([name]) => name === "action") ? undefined : object?.action;
  const said = (word: string) => action === word || words.includes(word);
  if (said("decline")) return ["decline"];
  if (said("cancel")) return ["cancel"];
  if (action === "accept") return [isJsonObject(object?.content) ? object.content : {}];
  const [only] = fields.length === 1 ? fields : [];
  const { enum: listed = [], oneOf = [] } = Object(only?.[1]);
  const choices = [listed, [oneOf].flat().map((each) => Object(each).const)].flat();
  const choice =
    readings.find((each) => choices.includes(each)) ??
    choices.find((each) => words.includes(String(each).toLowerCase()));
  if (only && choice !== undefined) return [{ [only[0]]: choice }];
  if (readings.includes(false) && Object(only?.[1]).type !== "boolean") return ["cancel"];
  if (object) return [object];
  if (only) return readings.map((reading) => ({ [only[0]]: reading }));
  return fields.length === 0 && (readings.includes(true) || said("done") || said("accept")) ? [{}] : [];
}
