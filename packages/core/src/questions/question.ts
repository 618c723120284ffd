import type { Interrupt } from "@langchain/langgraph";
import { jsonReady } from "../json-ready.js";
import { withAllowedDecisions } from "./review.js";
import type { Wait } from "./wait.js";

/** Something that a run asks of a person. */
export interface Question {
  /** Stays the same while the question is open, wrong answers included. */
  id: string;
  text: string;
  /** The JSON Schema that the answer must fit. */
  schema?: Record<string, unknown>;
  /** The role whose holders may answer. The requester then may not. Without it, the task's caller answers. */
  by?: string;
  /** Set when the question is whether a tool may run. With `editable`, other arguments that fit `schema` may be given. */
  approval?: { tool: string; arguments: unknown; editable?: boolean; schema?: Record<string, unknown> };
  /** What a node passed to LangGraph's own `interrupt()`, when that was not text. */
  value?: unknown;
  /** Set when a worker wants the caller to sign in or to give a credential. The task is then `auth-required`. */
  needsAuth?: boolean;
  /** Why the last answer was not taken. */
  problem?: string;
  /** How long it stays open, when not for `limits.question-timeout`. */
  expiresInMs?: number;
}

/** Who gave an answer, and the role that let them, if the question named one. */
export interface Answerer {
  name: string;
  role?: string;
}

/** A run that has stopped, as it is stored until a reply comes or one of its waits ends. */
export interface Pause {
  question: Question;
  /**
   * Where the answer goes: into the journal under `key`, to LangGraph's interrupt `key`, or into a fresh pass through
   * the graph from the state under `key`. `credential` needs a message, but no answer. `breakpoint` is as `journal`,
   * but a "no" ends the task. With `wait` nobody is asked, and the question's text is only a status.
   */
  via: "journal" | "breakpoint" | "credential" | "interrupt" | "restart" | "wait";
  key: string;
  /** How many passes through the graph have ended with a question. */
  pass: number;
  /** The node or step that asked. */
  place?: string;
  waits?: Wait[];
}

/** The question for a call of LangGraph's own `interrupt(value)`. */
export function questionOfInterrupt(id: string, { value: given, response_schema }: Interrupt<unknown>): Question {
  const value = withAllowedDecisions(jsonReady(given), response_schema && { ...response_schema });
  const fields = new Map(typeof value === "object" && value !== null ? Object.entries(value) : []);
  const text = [value, fields.get("question"), fields.get("message")].find((text) => typeof text === "string" && text);
  return {
    id,
    text: text ?? JSON.stringify(value ?? "The agent needs your input."),
    ...(typeof value !== "string" && { value }),
    ...(response_schema && { schema: { ...response_schema } }),
  };
}
