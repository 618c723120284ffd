// What a LangGraph graph is given when `fromLangGraph` has no `input`, and why one refuses what it is given.
import type { z } from "zod";
import { quoteLargeIntegers } from "../data/large-integers.js";
import { invalidGraph, messageOf } from "../errors.js";
import { isJsonObject, jsonIn } from "../json.js";
import type { GraphSchemas } from "../langgraph/graph-schemas.js";
import { type AgentInput, textOf } from "../parts.js";
import { InputRejected } from "../run/program.js";
import { describeIssues } from "../state/task-result.js";
import { toHumanMessage } from "./messages-graph.js";

/** Throws for a graph that does not say what a caller may set: its whole state would be open to anyone. */
export function defaultInput({
  input: fields,
  declares,
}: GraphSchemas): (query: string, message: AgentInput) => unknown {
  if (fields?.includes("messages")) return (_query, message) => ({ messages: [toHumanMessage(message)] });
  if (!fields) return (query, message) => dataOf(message) ?? query;
  if (!declares.input) {
    const fix = `Say where a message goes, as in fromLangGraph(graph, { input: (query) => ({ ${fields[0]}: query }) }).`;
    throw invalidGraph(`The graph has neither "messages" nor an input schema. ${fix}`);
  }
  return (query, message) => {
    const [only] = fields.length === 1 ? fields : [];
    const data = dataOf(message);
    if (only && data === undefined) return { [only]: query };
    const given = data ?? jsonIn(quoteLargeIntegers(query));
    if (isJsonObject(given) && Object.keys(given).every((field) => fields.includes(field))) return given;
    throw new InputRejected(`This agent takes a JSON object with no other fields than: ${fields.join(", ")}.`);
  };
}

/** The data of a message that has nothing else. With no place for a further part, the message is refused. */
function dataOf({ parts }: AgentInput): unknown {
  const [first, ...more] = parts.filter((part) => part.kind !== "text");
  if (!first) return undefined;
  if (first.kind === "data" && more.length === 0 && !textOf(parts)) return first.data;
  throw new InputRejected("This agent takes either text or one data part, and no files.");
}

/** Whether an error is zod's, of any version or copy. */
function isZodError(error: unknown): error is z.core.$ZodError {
  return /^\$?ZodError$/.test(Object(error).name) && Array.isArray(Object(error).issues);
}

/** Whether an error is that of a user's code which has parsed a caller's message, with zod or as JSON. */
export const isParseError = (error: unknown): boolean =>
  isZodError(error) || (error instanceof SyntaxError && /\bJSON\b/.test(error.message));

/** Why a schema refused a value, on one line. A `StateSchema` puts its issues in its message, as JSON. */
export function misfitIn(error: unknown): string {
  if (isZodError(error)) return describeIssues(error);
  const [, field, issues = ""] = /^Validation failed for field "(.*?)": (.*)$/s.exec(messageOf(error)) ?? [];
  const found = jsonIn(issues);
  return Array.isArray(found) ? `${field}: ${found.map(({ message }) => message).join("; ")}` : messageOf(error);
}
