import { ToolMessage } from "@langchain/core/messages";
import type { StructuredToolInterface } from "@langchain/core/tools";
import { isGraphInterrupt } from "@langchain/langgraph";
import { digest } from "../digest.js";
import { graphChanged, isControlFlow } from "../errors.js";
import { type Action, approvalText } from "../questions/actions.js";
import { editSchemaOf } from "../questions/json-schema.js";
import { type Verdict, verdictOf } from "../questions/reply.js";
import { type ActiveRun, activeRun, requireRun } from "../run/current-run.js";
import type { Reviewed } from "../run/reviews.js";
import { innerStep } from "../run/step.js";
import { requesterOf } from "../run/task.js";
import { askQuestion } from "./ask.js";
import { editProblem } from "./edits.js";

/** Options of `requireApproval`. */
export interface ApprovalOptions {
  /** Asks only for the calls whose arguments this is true of. They are as the model wrote them, not yet validated. */
  when?(args: Record<string, unknown>): boolean;
  /** How long the question stays open. The default is `limits.question-timeout`. */
  expiresInMs?: number;
  /** The role whose holders may answer. Whoever asked for the task then cannot, even with that role. */
  by?: string;
  /** Lets the approver change the arguments. */
  editable?: boolean;
}

/** Where a guarded tool keeps its guard. */
export const GUARD = Symbol.for("bradk.approval");

/** A tool, which may have a guard. A verdict holds only for the tool with the guard's `identity`. */
export type Guarded = StructuredToolInterface & {
  [GUARD]?: { tool: StructuredToolInterface; options: ApprovalOptions; identity: string };
};

/** One call that needs a person's approval. */
export interface Gate {
  identity: string;
  /** Returns the verdict, or pauses the run for it. */
  decide(): Promise<Verdict>;
  /**
   * Runs an approved call as the step `name`, and records its outcome. If a crash cut it short, the person is asked
   * again; `refused` gives the result when they then say no. `call` gets the approver's arguments, if they are others.
   */
  run<T>(name: string, call: (edit: Verdict["arguments"]) => Promise<T>, refused: (verdict: Verdict) => T): Promise<T>;
}

/** What was decided when a call was first seen: that it needs approval, or, with null, that its guard let it through. */
type Requirement = ({ identity: string; verdict?: Verdict } & Omit<ApprovalOptions, "when">) | null;

/** What the model is told about an approved call that waited for one which failed. */
export function notRunText(tool: string, failed: string): string {
  return `${tool} was not run, because the approved call of ${failed} before it failed.`;
}

/** Whether the current guard wants an approval of this call. Nothing is recorded. */
export function isGuarded(tool: Guarded, args: Record<string, unknown>): boolean {
  return tool[GUARD] !== undefined && tool[GUARD].options.when?.(args) !== false;
}

/**
 * The gate that this call has to pass, or undefined when it needs no approval. Ask once for each call.
 * `reviewed` is what LangChain's human-in-the-loop has had decided on it, which does not stand in for a guard's approval.
 */
export function gateFor(tool: Guarded, args: Record<string, unknown>, reviewed?: Reviewed): Gate | undefined {
  const active = activeRun();
  const guarded = active ? recordedNeed(active, tool, args) : needOf(tool, args);
  const isDecided = reviewed && (!guarded || !reviewed.verdict.approved);
  const need: Requirement = isDecided ? { identity: tool.name, verdict: reviewed.verdict } : guarded;
  if (!need) return undefined;
  const { identity, expiresInMs, by, editable } = need;
  /** As the last verdict left them. */
  let decided: { questionId?: string; approver?: string; edit?: Verdict["arguments"] } = {
    questionId: reviewed?.questionId,
    approver: reviewed?.approver,
  };
  const callNow = () => ({ tool: tool.name, arguments: decided.edit ?? args });

  const ask = async (preface = ""): Promise<Verdict> => {
    const approval = { ...callNow(), ...(editable && { editable, schema: editSchemaOf(tool) }) };
    const text = preface + approvalText(approval);
    // The arguments are part of the key, so a verdict can never apply to other ones.
    const asked = askQuestion(`approval ${digest(identity, args)}`, { text, approval, expiresInMs, ...(by && { by }) });
    const verdict = verdictOf(asked.answer) ?? { approved: false };
    const { journal } = requireRun("A tool that needs approval").run;
    // An edit that was taken stands, even if the tool's schema has changed since.
    if (verdict.arguments && !journal.read(`edit ${asked.id}`)) {
      const problem = await editProblem(tool, verdict.arguments);
      if (problem) asked.askAgain(problem);
      journal.note(`edit ${asked.id}`, true);
    }
    decided = { questionId: asked.id, approver: asked.answerer?.name, edit: verdict.arguments ?? decided.edit };
    return verdict;
  };
  const decide = async () => {
    const verdict = need.verdict ?? (await ask());
    const { run, config } = requireRun("A tool that needs approval");
    if (!verdict.approved) run.actions.noteProblem(config, callNow(), "was refused");
    return verdict;
  };

  async function runOnce<T>(call: (edit: Verdict["arguments"]) => Promise<T>, refused: (verdict: Verdict) => T) {
    const { run, config } = requireRun("A tool that needs approval");
    const log = (questionId: string, outcome: Action["outcome"]) => {
      const people = { requester: requesterOf(run.task) ?? null, approver: decided.approver ?? null };
      const fields = {
        audit: "action",
        ...people,
        questionId,
        tool: tool.name,
        edited: decided.edit !== undefined,
        outcome,
      };
      run.job.logger.info(fields, `An approved call of ${tool.name} has ended: ${outcome}.`);
    };
    let marker = run.journal.nextKey(config, "started");
    for (let mark = run.journal.readPlain(marker)?.value; mark; mark = run.journal.readPlain(marker)?.value) {
      // The process that was killed could not say so.
      if (mark === true) log(decided.questionId ?? marker, "unknown");
      if (mark === true) run.journal.note(marker, "unknown");
      const what =
        mark === "failed" ? `${tool.name} failed when it last ran` : `The agent stopped while ${tool.name} was running`;
      const verdict = await ask(`${what}, so it may or may not have taken effect. `);
      const reason = "an earlier attempt was cut short, and may have taken effect";
      if (!verdict.approved) return refused({ reason, ...verdict });
      marker = run.journal.nextKey(config, "started");
    }
    const { questionId = marker, approver, edit } = decided;
    const record = (outcome: Action["outcome"]) => {
      run.actions.set(questionId, { ...callNow(), outcome });
      if (guarded && reviewed) run.actions.set(reviewed.questionId, { ...callNow(), outcome });
    };
    const end = (outcome: Action["outcome"]) => {
      record(outcome);
      run.journal.note(marker, outcome);
      log(questionId, outcome);
    };
    record("unknown");
    run.actions.noteApproval(config, { ...callNow(), by: approver, role: by });
    await run.journal.writePlain(marker, true);
    try {
      const result = await call(edit && structuredClone(edit));
      end(isFailure(result) ? "failed" : "succeeded");
      return result;
    } catch (error) {
      // A tool that stops to ask something, or to sleep, was not cut short.
      if (isGraphInterrupt(error)) await run.journal.writePlain(marker, false);
      else end(isControlFlow(error) || run.control.signal.aborted || config.signal?.aborted ? "unknown" : "failed");
      throw error;
    }
  }

  const run: Gate["run"] = async (name, call, refused) => {
    const { run, config } = requireRun("A tool that needs approval");
    const noteFailure = () => run.actions.noteProblem(config, callNow(), "failed");
    const result = await innerStep(name, () => runOnce(call, refused)).catch((error) => {
      if (!isControlFlow(error)) noteFailure();
      throw error;
    });
    if (isFailure(result)) noteFailure();
    return result;
  };
  return { identity, decide, run };
}

function isFailure(result: unknown): boolean {
  return ToolMessage.isInstance(result) && result.status === "error";
}

function needOf(tool: Guarded, args: Record<string, unknown>): Requirement {
  const guard = tool[GUARD];
  if (!guard || !isGuarded(tool, args)) return null;
  const { expiresInMs, by, editable } = guard.options;
  return { identity: guard.identity, expiresInMs, by, editable };
}

/** A replay follows what a guard decided, whatever it says now and whether or not it is still there. */
function recordedNeed(active: ActiveRun, tool: Guarded, args: Record<string, unknown>): Requirement {
  const { journal } = active.run;
  const guard = tool[GUARD];
  if (!guard && !active.run.task.pause) return null;
  const key = journal.nextKey(active.config, `guard ${digest(tool.name, args)}`);
  const recorded = recordedIn(active, key, () => needOf(tool, args));
  // Another server's tool may have taken the name, and no verdict holds for that one.
  if (recorded !== undefined) return recorded && { ...recorded, identity: guard?.identity ?? recorded.identity };
  const need = needOf(tool, args) ?? unrecordedNeed(active, tool, args);
  if (guard) journal.note(key, need);
  return need;
}

/** A retry runs on today's code, so it decides once more, and may only become stricter. Verdicts that were given stand. */
function recordedIn(
  { run: { journal, task } }: ActiveRun,
  key: string,
  today: () => Requirement,
): Requirement | undefined {
  const first = journal.readPlain<Requirement>(key)?.value;
  if (!task.retryOf || first === undefined) return first;
  const own = journal.readPlain<Requirement>(`${key} ${task.id}`);
  if (own) return own.value;
  const now = today();
  const need = now ? { ...now, by: now.by ?? first?.by } : first;
  journal.note(`${key} ${task.id}`, need);
  return need;
}

/** A call that no current guard stops may still be the one that a person has decided on. */
function unrecordedNeed({ run, config }: ActiveRun, { name, [GUARD]: guard }: Guarded, args: object): Requirement {
  const { approvals, pause } = run.task;
  // Format 1 recorded the verdicts, but not the guards.
  if (run.journal.isFormat1) {
    const same = approvals.filter((each) => each.tool === name && digest(each.arguments) === digest(args));
    const [approved, other] = new Set(same.map((each) => each.verdict === "approved"));
    if (approved === undefined) return null;
    // Equal calls with different verdicts each find their own in the journal.
    return other === undefined ? { identity: name, verdict: { approved } } : { identity: name };
  }
  const { question, key = "", place } = pause ?? {};
  const isInItsPlace = question?.approval?.tool === name && place === run.journal.places.of(config);
  if (guard || !isInItsPlace || run.questions.wasTaken(key) || run.calls.isRepeat(config, `tool ${name}`)) return null;
  throw run.control.stop(
    graphChanged(`it would run ${name} with other arguments than were asked about`, "cancel the task"),
  );
}
