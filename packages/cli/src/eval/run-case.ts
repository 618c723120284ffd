import { messageOf } from "@bradk/core/spi";
import type { TaskView } from "@bradk/testing";
import type { Case } from "./cases.js";
import { judge, type Problem } from "./judge.js";
import { observeTurn, type Subject } from "./observe-turn.js";

/** One run of one case. It passed if it has no problem. */
export interface Run {
  name: string;
  /** From 1, up to `repeat`. */
  attempt: number;
  repeat: number;
  problems: Problem[];
  tokens?: number;
  seconds: number;
}

const OPEN_STATES = ["submitted", "working", "input-required", "auth-required"];
const waits = (task?: TaskView) => task?.state === "input-required" || task?.state === "auth-required";

/** What a run counts as. */
export function verdictOf({ problems }: Pick<Run, "problems">): "pass" | Problem["kind"] {
  return problems.some(({ kind }) => kind === "fail") ? "fail" : problems.length > 0 ? "error" : "pass";
}

/** Runs a case in a new conversation, up to the first turn that falls short. A task that is left open is cancelled. */
export async function runCase(
  subject: Subject,
  { turns }: Case,
  { timeoutMs, interrupt }: { timeoutMs: number; interrupt: AbortSignal },
): Promise<Pick<Run, "problems" | "tokens" | "seconds">> {
  const started = performance.now();
  const seen: { task?: TaskView; tokens?: number } = {};

  const play = async ({ say, answer, expect }: Case["turns"][number]): Promise<Problem[]> => {
    const { task } = seen;
    if (say === undefined && !waits(task)) return [{ kind: "error", message: "There is no question to answer." }];
    const id = task?.question?.id;
    const reply = waits(task) && { taskId: task?.id, metadata: id ? { interrupt: { id } } : undefined };
    const timeout = AbortSignal.timeout(Math.ceil(timeoutMs));
    const options = {
      contextId: task?.contextId || undefined,
      ...reply,
      signal: AbortSignal.any([timeout, interrupt]),
    };
    try {
      const observation = await observeTurn(subject, say ?? { resume: answer }, options, (view) => {
        seen.task = view;
      });
      if (observation.tokens !== undefined) seen.tokens = (seen.tokens ?? 0) + observation.tokens;
      return judge(expect, observation);
    } catch (error) {
      if (timeout.aborted) return [{ kind: "fail", message: `There was no result after ${timeoutMs / 1000} s.` }];
      return [{ kind: "error", message: `The request failed: ${messageOf(error)}` }];
    }
  };

  let problems: Problem[] = [];
  for (const [index, turn] of turns.entries()) {
    const prefix = turns.length > 1 ? `Turn ${index + 1}: ` : "";
    problems = (await play(turn)).map(({ kind, message }) => ({ kind, message: prefix + message }));
    if (problems.length > 0) break;
  }
  const seconds = (performance.now() - started) / 1000;
  if (seen.task && OPEN_STATES.includes(seen.task.state)) await subject.cancel(seen.task.id);
  return { problems, tokens: seen.tokens, seconds };
}
