import type { A2AConnection } from "@bradk/a2a-client";
import type { Part } from "@bradk/core";
import { messageOf } from "@bradk/core/spi";
import { Conversation } from "../conversation.js";
import type { Case } from "./cases.js";
import { judge, type Problem } from "./judge.js";
import { observeTurn } from "./observe-turn.js";

/** One run of one case. It passed if it has no problem. */
export interface CaseRun {
  name: string;
  /** From 1, up to `repeat`. */
  attempt: number;
  repeat: number;
  problems: Problem[];
  tokens?: number;
  seconds: number;
}

/** What a run counts as. */
export function verdictOf({ problems }: Pick<CaseRun, "problems">): "pass" | Problem["kind"] {
  return problems.some(({ kind }) => kind === "fail") ? "fail" : problems.length > 0 ? "error" : "pass";
}

/** Runs a case in a new conversation, up to the first turn that falls short. A task that is left open is cancelled. */
export async function runCase(agent: A2AConnection, { turns }: Case, timeoutMs: number, interrupt: AbortSignal) {
  const started = performance.now();
  const conversation = new Conversation(agent, { inspect: true });
  let tokens: number | undefined;

  const play = async ({ say, answer, expect }: Case["turns"][number]): Promise<Problem[]> => {
    if (say === undefined && !conversation.isWaiting)
      return [{ kind: "error", message: "There is no question to answer." }];
    const part: Part = say === undefined ? { kind: "data", data: { resume: answer } } : { kind: "text", text: say };
    const timeout = AbortSignal.timeout(Math.ceil(timeoutMs));
    try {
      const observation = await observeTurn(conversation, part, AbortSignal.any([timeout, interrupt]));
      if (observation.tokens !== undefined) tokens = (tokens ?? 0) + observation.tokens;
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
  if (conversation.hasOpenTask) await conversation.cancel().catch(() => {});
  return { problems, tokens, seconds };
}
