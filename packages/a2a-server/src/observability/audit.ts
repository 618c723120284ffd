// One log line for each question, verdict and refused answer. docs/approvals.md lists the fields. None holds a question's
// text or a call's arguments, which may hold secrets.
import type { Logger } from "@bradk/core";
import { type Approval, type RuntimeListener, requesterOf, type Task } from "@bradk/core/runtime";
import { isWaiting } from "@bradk/core/spi";
import { idsOf } from "./task-logger.js";

/** Writes the audit trail of what is stored. The run writes that of its actions, and auth that of credentials. */
export function auditLogging(logger: Logger): RuntimeListener {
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

  return {
    written(task, before) {
      const { pause, approvals } = task;
      if (!before || !pause) return;
      const { id: questionId, by: role, approval } = pause.question;
      for (const added of approvals.slice(before.approvals.length)) logVerdict(task, added);
      for (const dropped of before.approvals.slice(approvals.length)) logVerdict(task, dropped, "withdrawn");
      if (isWaiting(task.state) && questionId !== before.pause?.question.id) {
        const fields = { audit: "question", questionId, tool: approval?.tool, role, outcome: "asked" };
        log(task, fields, role ? `The task has a question for the role ${role}.` : "The task has a question.");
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
