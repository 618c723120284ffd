import { isDeepStrictEqual } from "node:util";
import { type OutputUnit, Validator } from "@cfworker/json-schema";
import { largeIntegerText, quoteLargeIntegers } from "../data/large-integers.js";
import { isJsonObject, jsonIn } from "../json.js";
import { type AgentInput, resumeValue, textOf } from "../parts.js";
import { elicitationAnswers, isElicitation } from "./elicitation-reply.js";
import type { Question } from "./question.js";
import {
  type Decision,
  decisionProblem,
  decisionsIn,
  type Review,
  type ReviewedCall,
  responseTo,
  reviewIn,
} from "./review.js";

/** A person's decision on a tool call. */
export interface Verdict {
  approved: boolean;
  reason?: string;
  /** What the call is to run with, in place of the arguments that were asked about. */
  arguments?: Record<string, unknown>;
}

const YES = /^(y|yes|approve|approved|allow|true)$/;
const NO = /^(n|no|refuse|refused|reject|rejected|deny|denied|decline|disapprove|false)$/;

const NO_VERDICT = 'That was neither an approval nor a refusal. Say "yes" or "no".';

function yesOrNo(text: string): boolean | undefined {
  const word = text.trim().toLowerCase().replace(/[.!]$/, "");
  return YES.test(word) ? true : NO.test(word) ? false : undefined;
}

/** The verdict in an answer. Anything short of a plain yes or no is none: "yes, but…" must not run the tool. */
export function verdictOf(answer: unknown): Verdict | undefined {
  const approved = typeof answer === "string" ? yesOrNo(answer) : answer;
  if (typeof approved === "boolean") return { approved };
  if (typeof answer !== "object" || answer === null) return undefined;
  const { approved: flag, reason, arguments: edit, ...rest } = Object.fromEntries(Object.entries(answer));
  // Further keys may be meant as edits, and the call must not run without them.
  const isUnclear = Object.keys(rest).length > 0 || (edit !== undefined && !isJsonObject(edit));
  if (typeof flag !== "boolean" || (flag && isUnclear)) return undefined;
  const edited = flag && isJsonObject(edit) && { arguments: edit };
  return { approved: flag, ...(typeof reason === "string" && { reason }), ...edited };
}

/** What a reply says: its `resume` value, or else its text, or else its data. */
function answerIn({ parts }: AgentInput): unknown {
  const resumes = parts.flatMap(resumeValue);
  if (resumes.length > 0) return resumes[0];
  return textOf(parts) || (parts.find((part) => part.kind === "data")?.data ?? "");
}

function readingsOf(answer: unknown): unknown[] {
  if (typeof answer !== "string") return [answer];
  const readings = [answer, answer.trim(), yesOrNo(answer), jsonIn(quoteLargeIntegers(answer))];
  return readings.filter((reading) => reading !== undefined);
}

function misfit(validator: Validator, reading: unknown): OutputUnit | undefined {
  try {
    const { errors } = validator.validate(reading);
    return errors.find(({ keywordLocation }) => keywordLocation === "#/type") ?? errors.at(-1);
  } catch {
    // A schema may hold what cannot be checked here, such as a pattern with `\-`. Whoever asked is left to check it.
    return undefined;
  }
}

/** A reply that fits its question, or why it does not. `decisions` are there if it had LangChain's form. */
type ReadReply = { answer: unknown; decisions?: Decision[] } | { problem: string };

/** Checks a reply against its question. Typed text may stand for a number, a yes or no, or JSON. */
export function readReply(question: Question, reply: AgentInput): ReadReply {
  const answer = answerIn(reply);
  const review = reviewIn(question.value);
  if (review) return readDecisions(question, review, answer);
  if (question.approval) {
    const verdict = readingsOf(answer).map(verdictOf).find(Boolean);
    return verdict ? readVerdict(question.approval, verdict) : { problem: NO_VERDICT };
  }
  if (isElicitation(question)) return readElicited(question, answer);
  if (!question.schema) return { answer };
  const validator = new Validator(structuredClone(question.schema), "2020-12");
  const checked = readingsOf(answer).map((reading) => ({ reading, error: misfit(validator, reading) }));
  const fitting = checked.find(({ error }) => !error);
  if (fitting) return { answer: fitting.reading };
  const tooLarge = typeof answer === "string" && largeIntegerText(answer);
  if (tooLarge) return { problem: tooLarge };
  // The reading that has the right type is the one that was meant.
  const { error } = checked.find(({ error }) => error?.keywordLocation !== "#/type") ?? checked.at(-1) ?? {};
  return { problem: `That answer does not fit${describeMisfit(error)}` };
}

function readElicited(question: Question, answer: unknown) {
  const checked = elicitationAnswers(question, readingsOf(answer)).map((answer) => ({
    answer,
    problem: typeof answer === "string" ? undefined : misfitOf(question.schema, answer),
  }));
  const { problem, ...fitting } = checked.find(({ problem }) => !problem) ?? checked.at(-1) ?? {};
  if ("answer" in fitting && !problem) return { answer: fitting.answer };
  return {
    problem: problem ? `That answer does not fit${problem}` : "That is not one of the answers that the question takes.",
  };
}

function readVerdict(call: NonNullable<Question["approval"]>, verdict: Verdict) {
  const { arguments: edit, ...plain } = verdict;
  if (!edit || isDeepStrictEqual(edit, call.arguments)) return { answer: plain };
  if (!call.editable) return { problem: `The arguments of ${call.tool} cannot be changed. Say "yes" or "no".` };
  const problem = misfitOf(call.schema, edit);
  return problem ? { problem: `Those arguments do not fit ${call.tool}${problem}` } : { answer: verdict };
}

/** A verdict as one of LangChain's decisions. `refusal` is what the model is told of a "no". */
export function decisionOf({ name }: ReviewedCall, { approved, arguments: args }: Verdict, refusal?: string): Decision {
  if (!approved) return { type: "reject", message: refusal };
  return args ? { type: "edit", editedAction: { name, args } } : { type: "approve" };
}

/** The reverse. A call that a person answers in its tool's place does not run, so that is a refusal. */
export function verdictOfDecision(decision: Decision): Verdict {
  if (decision.type === "edit") return { approved: true, arguments: decision.editedAction.args };
  if (decision.type === "approve") return { approved: true };
  return { approved: false, ...(decision.message !== undefined && { reason: decision.message }) };
}

/**
 * Reads the answer to a review. As an approval it is about its first call, unless the answer lists a decision for each.
 * Otherwise it is about all its calls. A text is the result of a single call that cannot be approved.
 */
function readDecisions({ approval }: Question, review: Review, answer: unknown): ReadReply {
  const readings = readingsOf(answer);
  const listed = readings.map(decisionsIn).find(Boolean);
  const verdict = listed?.[0] ? verdictOfDecision(listed[0]) : readings.map(verdictOf).find(Boolean);
  const read = approval && (verdict ? readVerdict(approval, verdict) : { problem: NO_VERDICT });
  if (read && "problem" in read) return read;
  const calls = approval && !listed ? review.calls.slice(0, 1) : review.calls;
  const decide = (call: ReviewedCall): Decision | [] => {
    const allows = (type: string) => call.allowedDecisions.includes(type);
    const meant = verdict && decisionOf(call, verdict, verdict.reason);
    const isResult = typeof answer === "string" && allows("respond") && !allows("approve") && calls.length === 1;
    return isResult && !(meant && allows(meant.type)) ? { type: "respond", message: answer } : (meant ?? []);
  };
  const decisions = listed ?? calls.flatMap(decide);
  const problem = decisionProblem(calls, decisions);
  if (problem) return { problem };
  return read ? { ...read, decisions: listed } : { answer: responseTo(review, decisions) };
}

/** Where and why a value does not fit a JSON Schema, in words that follow "does not fit". */
export function misfitOf(schema: Record<string, unknown> | undefined, value: unknown): string | undefined {
  const error = schema && misfit(new Validator(structuredClone(schema), "2020-12"), value);
  return error && describeMisfit(error);
}

function describeMisfit(error: OutputUnit | undefined): string {
  const where = error?.instanceLocation.slice(2);
  return `${where ? ` at "${where}"` : ""}: ${error?.keyword === "false" ? "There is no such field." : error?.error}`;
}

const OBJECTION = /^\W*(no|nope|not|don['’]?t|do not|never|stop|wait|cancel|abort|refuse|reject|deny|decline)\b/i;

/** Whether an answer to a question that is not an approval says not to go on. */
export function isObjection(answer: unknown): boolean {
  return verdictOf(answer)?.approved === false || (typeof answer === "string" && OBJECTION.test(answer));
}
