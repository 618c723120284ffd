import { askQuestion } from "../human/ask.js";
import { filesIn, type Part, resumeValue } from "../parts.js";
import type { Action } from "../questions/actions.js";
import { verdictOf } from "../questions/reply.js";
import { outboundHeaders } from "../run/ambient-run.js";
import { requireRun } from "../run/current-run.js";
import { innerStep } from "../run/step.js";
import type { AgentCall, Exchanged, Outgoing } from "./exchange.js";
import { waitsForAsker } from "./sleeping-task.js";

/** What goes to the remote task next. With `elsewhere` nothing does: it has moved on by itself. */
export interface Answer extends Pick<Outgoing, "parts" | "approver"> {
  elsewhere?: boolean;
  /** The call that it approves. */
  action?: { id: string } & Omit<Action, "outcome">;
}

/** Puts the question of the remote task at `source` to our own caller, under `id`. `problem` is with the last answer. */
export async function relay(
  { agent, activityId }: AgentCall,
  source: string,
  result: Exchanged,
  { id, problem }: { id: string; problem: string },
): Promise<Answer> {
  const { run } = requireRun("Calling a remote agent");
  const { question = {}, taskId, waiting } = result;
  const needsAuth = result.taskStatus === "auth-required";
  const state = needsAuth ? "auth-required" : "input-required";
  // A credential that is lost is asked for only if an event may have to be passed on.
  const headers = waiting ? outboundHeaders(agent.settings, activityId) : {};
  const waits =
    taskId && question.id && agent.connection?.peek
      ? await waitsForAsker({ run, agent, source, taskId, headers }, { state, question, waiting })
      : undefined;
  run.questionParts.set(id, result.parts);
  const text = result.content || (needsAuth ? `${agent.name} needs you to sign in. Reply to go on.` : "");
  // The remote agent's text already says its own problem.
  const fields = { ...question, problem: problem || undefined, id, text, ...(needsAuth && { needsAuth }) };
  const { answer, answerer: approver, elsewhere } = askQuestion("relay", fields, waits);
  const verdict = verdictOf(answer);
  const approved = verdict?.approved && question.approval;
  const said: Part =
    typeof answer === "string" ? { kind: "text", text: answer } : { kind: "data", data: { resume: answer } };
  // Only the run that the reply starts has it. An agent may read data in its own way, so that goes on unchanged.
  const partsOfReply = () => {
    const reply = !elsewhere && run.task.pause?.question.id === id ? (run.task.messages.at(-1)?.parts ?? []) : [];
    const hasOwnData = reply.some((part) => part.kind === "data" && resumeValue(part).length === 0);
    return hasOwnData ? reply : [said, ...filesIn(reply)];
  };
  return {
    parts: await innerStep("reply", partsOfReply),
    approver,
    elsewhere,
    action: approved ? { id, tool: approved.tool, arguments: verdict.arguments ?? approved.arguments } : undefined,
  };
}
