import type { Task } from "@bradk/core/runtime";
import { detailsOf, type OpenQuestion } from "../turn/events.js";

/** A question as an AG-UI interrupt. One that this caller may not answer has no schema, so that no form is drawn. */
export function interruptOf({ state }: Task, question: OpenQuestion) {
  const { key, text, approval, schema, canAnswer } = question;
  const reason = approval ? "tool_call" : state === "auth-required" ? "bradk:auth_required" : "input_required";
  const common = { id: key, message: text, toolCallId: approval && key, metadata: detailsOf(question) };
  // Past `expiresAt` the client refuses to resume, and by then someone else may have answered.
  if (!canAnswer) return { ...common, reason: "bradk:waiting_for_role" };
  const expiresAt = new Date(question.expiresAt).toISOString();
  return { ...common, reason, expiresAt, responseSchema: approval ? verdictSchema(approval) : schema };
}

function verdictSchema({ editable, schema }: NonNullable<OpenQuestion["approval"]>) {
  // With an id of its own, the tool's schema keeps the meaning of its `#/…` references.
  const edit = editable && { editedArgs: { $id: "urn:bradk:arguments", type: "object", ...schema } };
  const properties = { approved: { type: "boolean" }, reason: { type: "string" }, ...edit };
  return { type: "object", properties, required: ["approved"] };
}
