// One log line for each question, verdict and refused answer. docs/approvals.md lists the fields. None holds a question's
// text or a call's arguments, which may hold secrets.
import type { Logger } from "@bradk/core";
import { type Approval, approvalsOf, type RuntimeListener, requesterOf, type Task } from "@bradk/core/runtime";
import { isWaiting } from "@bradk/core/spi";
import { idsOf } from "./task-logger.js";

/** Writes the audit trail of what is stored. The run writes that of its actions, and auth that of credentials. */
export function auditLogging(logger: Logger, hasAuth: boolean): RuntimeListener {
  const log = (task: Task, fields: object, message: string) =>
    logger.info({ ...idsOf(task), requester: requesterOf(task) ?? null, approver: null, ...fields }, message);

  const logVerdict = (task: Task, approval: Approval, outcome: string = approval.verdict) => {
    const { questionId, tool, role, by: approver, proposedArguments } = approval;
    const fields = {
      audit: "verdict",
      questionId,
      tool,
      role,
      approver,
      edited: proposedArguments !== undefined,
      outcome,
    };
    log(task, fields, `The call of ${tool} has a verdict: ${outcome}.`);
  };

  /** Those that are not an answer of ours. One that differs from ours has taken its place. */
  const logWorkersVerdicts = (task: Task, before: Task) => {
    const known = new Map(approvalsOf(before).map((approval) => [approval.questionId, approval]));
    for (const theirs of approvalsOf(task).filter(({ questionId }) => task.progress?.verdicts?.[questionId])) {
      const ours = known.get(theirs.questionId);
      if (ours?.at === theirs.at) continue;
      if (ours) logVerdict(task, ours, "withdrawn");
      logVerdict(task, theirs);
    }
  };

  return {
    written(task, before) {
      const { pause, approvals } = task;
      if (!before) return;
      if (task.progress?.verdicts !== before.progress?.verdicts) logWorkersVerdicts(task, before);
      if (!pause) return;
      const { id: questionId, by: role, approval } = pause.question;
      for (const added of approvals.slice(before.approvals.length)) logVerdict(task, added);
      for (const dropped of before.approvals.slice(approvals.length)) logVerdict(task, dropped, "withdrawn");
      if (isWaiting(task.state) && questionId !== before.pause?.question.id) {
        const fields = { audit: "question", questionId, tool: approval?.tool, role, outcome: "asked" };
        log(task, fields, role ? `The task has a question for the role ${role}.` : "The task has a question.");
        if (hasAuth && !role && (task.inbox ?? task.owner) === "") {
          const fix = "Give the question a role, with by, or the task a caller.";
          logger.warn(
            idsOf(task),
            `Nobody can answer this task's question, since no credential leads to its caller. ${fix}`,
          );
        }
      } else if (isWaiting(before.state) && task.state === "working" && !pause.woken && !approval) {
        const fields = {
          audit: "verdict",
          questionId,
          role,
          approver: pause.answerer?.name ?? null,
          outcome: "answered",
        };
        log(task, fields, "The task's question has a reply.");
      }
    },

    refused({ sender, taskId, contextId }, { code, message }) {
      const fields = {
        audit: "answer",
        taskId,
        contextId,
        caller: sender.caller?.name ?? null,
        code,
        outcome: "denied",
      };
      logger.info(fields, `An answer was refused. ${message}`);
    },
  };
}
