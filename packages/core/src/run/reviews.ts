// LangChain's human-in-the-loop asks about all of a reply's calls in one `interrupt()`. Here each call is an approval
// of its own, and the `interrupt()` returns once all are decided.
import { isDeepStrictEqual } from "node:util";
import { AIMessage } from "@langchain/core/messages";
import { getCurrentTaskInput } from "@langchain/langgraph";
import { digest } from "../digest.js";
import { graphChanged } from "../errors.js";
import { graphOf, toolOf } from "../langgraph/pregel-graph.js";
import { approvalText, refusalText } from "../questions/actions.js";
import { editSchemaOf } from "../questions/json-schema.js";
import type { Question } from "../questions/question.js";
import { decisionOf, type Verdict, verdictOf, verdictOfDecision } from "../questions/reply.js";
import {
  type Decision,
  type Review,
  type ReviewedCall,
  responseTo,
  reviewIn,
  withoutFirst,
} from "../questions/review.js";
import type { ActiveRun } from "./current-run.js";
import type { Journal } from "./journal.js";
import type { Run } from "./run.js";

/** What was decided on a call, for the node that runs it. */
export interface Reviewed {
  questionId: string;
  approver?: string;
  verdict: Verdict;
  /** The review's key, and the questions about the calls before this one. */
  review: string;
  after: string[];
  /** A digest of the arguments that were asked about. */
  asked: string;
  /** Where the call was first made. A model may give a later call the same id. */
  place?: string;
}

const DEFAULT_DESCRIPTION = "Tool execution requires approval";

const questionKey = (key: string, at: number) => (at === 0 ? key : digest(key, "call", at));
const reviewedKey = (id: string, tool: string) => `reviewed ${digest(id, tool)}`;

/** Keeps the decisions that an answer in LangChain's own form gave, on its question's call and on those after it. */
export function noteDecisions(journal: Journal, questionId: string, decisions: Decision[] | undefined): void {
  const key = `decisions ${questionId}`;
  if (decisions) journal.note(key, decisions);
  else if (journal.read(key)) journal.remove(key);
}

/** The decisions so far on the review under `key`, each with the question whose answer gave it. */
function decisionsOn({ journal }: Run, key: string, { calls }: Review) {
  const decided: { decision: Decision; answered: string }[] = [];
  for (let call = calls[0]; call; call = calls[decided.length]) {
    const answered = questionKey(key, decided.length);
    const verdict = verdictOf(journal.readPlain(answered)?.value);
    if (!verdict) break;
    const own = decisionOf(call, verdict, refusalText(call.name, verdict));
    const given = journal.readPlain<Decision[]>(`decisions ${answered}`)?.value ?? [own];
    decided.push(...given.map((decision) => ({ decision, answered })));
  }
  return decided;
}

/** What the `interrupt()` under `key` returns, if it has all its answers. `take` says that it has returned. */
export function answerOf({ run, config }: ActiveRun, key: string): { value: unknown; take(): void } | undefined {
  const review = run.journal.readPlain<Review>(`review ${key}`)?.value;
  if (!review) {
    const found = run.journal.readPlain(key);
    return found && { ...found, take: () => void run.questions.answerTo(config, key) };
  }
  const decided = decisionsOn(run, key, review);
  if (decided.length < review.calls.length) return undefined;
  const take = () => {
    for (const [at, { decision, answered }] of decided.entries()) {
      run.questions.answerTo(config, answered);
      const call = review.calls[at];
      if (call) noteReviewed(run, { key, at, call, verdict: verdictOfDecision(decision), answered });
    }
  };
  const decisions = decided.map(({ decision }) => decision);
  return { value: responseTo(review, decisions), take };
}

type Decided = { key: string; at: number; call: ReviewedCall; verdict: Verdict; answered: string };

function noteReviewed(run: Run, { key, at, call, verdict, answered }: Decided): void {
  const questionId = questionKey(key, at);
  const approver = run.questions.sourceOf(answered).answerer?.name;
  // A verdict on a question that was asked is in the task's record already.
  if (answered !== questionId && !run.actions.verdicts?.[questionId]) {
    run.actions.setVerdict({
      questionId,
      tool: call.name,
      arguments: verdict.arguments ?? call.args,
      ...(verdict.arguments && { proposedArguments: call.args }),
      verdict: verdict.approved ? "approved" : "refused",
      by: approver ?? null,
      at: Date.now(),
      reason: verdict.reason,
    });
  }
  if (call.id === undefined) return;
  const after = Array.from({ length: at }, (_, earlier) => questionKey(key, earlier));
  const reviewed: Reviewed = { questionId, approver, verdict, review: key, after, asked: digest(call.args) };
  run.journal.note(reviewedKey(call.id, call.name), reviewed);
}

/** The question that an `interrupt()` comes to: itself, or, for a review, the approval of its next call. */
export function nextQuestion(active: ActiveRun, question: Question): Question {
  const { run, config } = active;
  const key = question.id;
  const asked = reviewIn(question.value);
  if (!asked?.calls.every(({ allowedDecisions }) => allowedDecisions.includes("approve"))) return question;
  const review = { ...asked, calls: withIds(asked.calls, getCurrentTaskInput(config)) };
  const before = run.journal.readPlain<Review>(`review ${key}`)?.value ?? review;
  const decided = decisionsOn(run, key, before);
  const call = review.calls[decided.length];
  const callsOf = ({ calls }: Review) => calls.map(({ name, args }) => [name, args]);
  if (!call || (decided.length > 0 && digest(callsOf(before)) !== digest(callsOf(review))))
    throw run.control.stop(graphChanged("it asks about other calls than it did", "cancel the task"));
  run.journal.note(`review ${key}`, review);
  for (const { answered } of decided) run.questions.answerTo(config, answered);

  const { name, args, description = "", allowedDecisions, argsSchema } = call;
  const tool = toolOf(graphOf(config), name);
  const edits = allowedDecisions.includes("edit") && {
    editable: true,
    schema: argsSchema ?? (tool && editSchemaOf(tool)),
  };
  // Unless it is given one, LangChain describes a call by a prefix, its name and its arguments.
  const [preface] = description.split(`\n\nTool: ${name}\nArgs:`);
  const approval = { tool: name, arguments: args, ...edits };
  return {
    id: questionKey(key, decided.length),
    text: (preface && preface !== DEFAULT_DESCRIPTION ? `${preface}\n` : "") + approvalText(approval),
    approval,
    value: withoutFirst(question.value, decided.length),
  };
}

/** A request about several calls has no ids. They are in the last reply of the state that its node was given. */
function withIds(calls: ReviewedCall[], state: unknown): ReviewedCall[] {
  const reply = [Object(state).messages].flat().findLast((message) => AIMessage.isInstance(message));
  const made = [...(reply?.tool_calls ?? [])];
  return calls.map((call) => {
    const at = made.findIndex(({ name, args }) => name === call.name && isDeepStrictEqual(args, call.args));
    return call.id === undefined && at >= 0 ? { ...call, id: made.splice(at, 1)[0]?.id } : call;
  });
}

/** What a review decided on the call with this id, if one did. */
export function reviewOf(
  { run, config }: ActiveRun,
  call: { id: string; name: string; args: object },
): Reviewed | undefined {
  const key = run.task.pause && reviewedKey(call.id, call.name);
  const reviewed = key && run.journal.readPlain<Reviewed>(key)?.value;
  if (!reviewed) return undefined;
  // LangChain matches decisions to calls by their order, so after a deploy it could let a refused call through.
  if (!reviewed.verdict.approved) return reviewed.asked === digest(call.args) ? reviewed : undefined;
  const place = run.journal.places.of(config);
  if (reviewed.place === undefined) run.journal.note(key, { ...reviewed, place });
  return (reviewed.place ?? place) === place ? reviewed : undefined;
}
