// A question in the timeline. An approval has a second entry, for the call that waits.
import type { Pause } from "../questions/question.js";
import { verdictOf } from "../questions/reply.js";
import type { Run } from "./run.js";
import type { TaskPause } from "./task.js";

/** A worker's call is in the worker's own timeline. */
const callOf = ({ question, waits }: Pause) =>
  waits?.some((wait) => wait.kind === "agent" && wait.isAsking) ? undefined : question.approval;

export function noteAsked({ timeline, questions }: Run, pause: Pause): void {
  const { id, text, by: role, approval } = pause.question;
  const common = { parent: questions.parentOf(pause.key), status: "waiting" } as const;
  const call = callOf(pause);
  if (call)
    timeline.start(`call ${id}`, {
      ...common,
      kind: "tool",
      name: call.tool,
      input: call.arguments,
      reason: "It needs approval.",
    });
  timeline.start(`question ${id}`, {
    ...common,
    kind: "question",
    name: approval?.tool ?? "question",
    role,
    input: text,
  });
}

export function noteAnswered({ timeline, task }: Run, pause: TaskPause, answer: unknown): void {
  const { id, approval } = pause.question;
  const verdict = approval && verdictOf(answer);
  const isRefused = verdict?.approved === false;
  const [end, by] = [task.updatedAt, pause.answerer?.name];
  const reason = pause.woken ? "It was settled at the agent that asked it." : verdict?.reason;
  timeline.end(`question ${id}`, {
    status: isRefused ? "refused" : "succeeded",
    end,
    by,
    reason,
    output: answer ?? undefined,
  });
  if (!callOf(pause)) return;
  timeline.end(
    `call ${id}`,
    isRefused ? { status: "refused", end, by, reason: reason ?? "It was refused." } : { status: "dropped" },
  );
}
