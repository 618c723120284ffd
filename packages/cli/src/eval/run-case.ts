import type { A2AConnection } from "@bradk/a2a-client";
import type { Part } from "@bradk/core";
import { messageOf } from "@bradk/core/spi";
import { Conversation } from "../conversation.js";
import type { Case } from "./cases.js";
import { checkModel, checkTurn, type Problem } from "./checks.js";
import type { Judge, SeenTurn } from "./judge.js";
import { observeTurn } from "./observe-turn.js";
import type { CaseRun } from "./summary.js";

/** What all the runs on one agent share. */
export interface RunSetting {
  agent: A2AConnection;
  judge: Judge | undefined;
  /** The model that the agent was started on, as `provider:name`. */
  model: string | undefined;
  /** For each turn. */
  timeoutMs: number;
  interrupt: AbortSignal;
}

/** Runs a case in a new conversation, up to the first turn that falls short. A task that is left open is cancelled. */
export async function runCase({ turns }: Case, { agent, judge, model, timeoutMs, interrupt }: RunSetting) {
  const conversation = new Conversation(agent, { inspect: true });
  const played: SeenTurn[] = [];
  const shown: CaseRun["turns"] = [];
  let seconds = 0;

  const play = async ({ say, answer, expect }: Case["turns"][number], isLast: boolean): Promise<Problem[]> => {
    if (say === undefined && !conversation.isWaiting)
      return [{ kind: "error", message: "There is no question to answer." }];
    const part: Part = say === undefined ? { kind: "data", data: { resume: answer } } : { kind: "text", text: say };
    const started = performance.now();
    const timeout = AbortSignal.timeout(Math.ceil(timeoutMs));
    try {
      const seen = await observeTurn(conversation, part, AbortSignal.any([timeout, interrupt])).finally(() => {
        seconds += (performance.now() - started) / 1000;
      });
      const said = say ?? JSON.stringify(answer);
      played.push({ said, seen });
      const scored = await judge?.score(played, expect, isLast, interrupt);
      shown.push({ said, reply: seen.text, scores: scored?.scores ?? [] });
      return [...new Set([...checkTurn(expect, seen), ...checkModel(model, seen), ...(scored?.problems ?? [])])];
    } catch (error) {
      if (timeout.aborted) return [{ kind: "fail", message: `There was no result after ${timeoutMs / 1000} s.` }];
      return [{ kind: "error", message: `The request failed: ${messageOf(error)}` }];
    }
  };

  let problems: Problem[] = [];
  for (const [index, turn] of turns.entries()) {
    const prefix = turns.length > 1 ? `Turn ${index + 1}: ` : "";
    const found = await play(turn, index === turns.length - 1);
    problems = found.map(({ kind, message }) => ({ kind, message: prefix + message }));
    if (problems.length > 0) break;
  }
  if (conversation.hasOpenTask) await conversation.cancel().catch(() => {});
  const total = (name: "tokens" | "cost") => {
    const values = played.flatMap(({ seen }) => seen[name] ?? []);
    return values.length > 0 ? values.reduce((sum, value) => sum + value) : undefined;
  };
  const isCostPartial = played.some(({ seen }) => seen.isCostPartial);
  return { problems, turns: shown, tokens: total("tokens"), cost: total("cost"), isCostPartial, seconds };
}
