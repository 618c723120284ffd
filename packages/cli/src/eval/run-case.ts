import { BradkError, type Part } from "@bradk/core";
import { messageOf } from "@bradk/core/spi";
import { Conversation } from "../conversation.js";
import type { Callers } from "./callers.js";
import type { Case } from "./cases.js";
import { checkModel, checkTurn, type Problem } from "./checks.js";
import type { Judge, SeenTurn } from "./judge.js";
import { observeTurn } from "./observe-turn.js";
import type { Roster } from "./roster.js";
import type { CaseRun } from "./summary.js";
import { checkTeam } from "./team-checks.js";

/** What all the runs on one agent share. */
export interface RunSetting {
  callers: Callers;
  roster: Roster | undefined;
  judge: Judge | undefined;
  /** The model that the agent was started on, as `provider:name`. */
  model: string | undefined;
  /** For each turn. */
  timeoutMs: number;
  interrupt: AbortSignal;
}

type Turn = Case["turns"][number];

/** A turn's message, and how a report or a judge is shown it. */
function messageIn({ say, send, answer }: Turn): { parts: Part[]; said: string } {
  if (answer !== undefined)
    return { parts: [{ kind: "data", data: { resume: answer } }], said: JSON.stringify(answer) };
  const parts: Part[] = say === undefined ? [] : [{ kind: "text", text: say }];
  if (send !== undefined) parts.push({ kind: "data", data: send });
  return { parts, said: [say, JSON.stringify(send)].filter(Boolean).join("\n") };
}

/** Runs a case in a new conversation, up to the first turn that falls short. A task that is left open is cancelled. */
export async function runCase({ as, turns }: Case, setting: RunSetting) {
  const { callers, roster, judge, model, timeoutMs, interrupt } = setting;
  const usual = as === undefined ? callers.usual : callers.find(as);
  /** Who started the latest task, and who sent the latest message. */
  let [requester, sender] = [usual, usual];
  const conversation = new Conversation(
    {
      send: (...args) => sender.agent.send(...args),
      follow: (...args) => requester.agent.follow(...args),
      cancel: (...args) => requester.agent.cancel(...args),
    },
    { inspect: true },
  );
  const played: SeenTurn[] = [];
  const shown: CaseRun["turns"] = [];
  let seconds = 0;

  const play = async (turn: Turn, isLast: boolean): Promise<Problem[]> => {
    const { as, answer, expect } = turn;
    if (conversation.isWaiting) sender = as === undefined ? requester : callers.find(as, requester);
    else if (answer !== undefined) return [{ kind: "error", message: "There is no question to answer." }];
    else sender = requester = as === undefined ? usual : callers.find(as);
    const { parts, said } = messageIn(turn);
    const started = performance.now();
    const timeout = AbortSignal.timeout(Math.ceil(timeoutMs));
    const signal = AbortSignal.any([timeout, interrupt]);
    try {
      const seen = await observeTurn(conversation, parts, signal).finally(() => {
        seconds += (performance.now() - started) / 1000;
      });
      played.push({ said, seen });
      const ofTeam = await checkTeam(expect, { id: seen.taskId, requester, agents: roster?.agents }, signal);
      const scored = await judge?.score(played, expect, isLast, interrupt);
      shown.push({
        said,
        reply: seen.text || seen.data.map((value) => JSON.stringify(value)).join("\n"),
        scores: scored?.scores ?? [],
      });
      const own = checkTurn(expect, seen, roster);
      return [...new Set([...own, ...ofTeam, ...checkModel(model, seen), ...(scored?.problems ?? [])])];
    } catch (error) {
      if (timeout.aborted) return [{ kind: "fail", message: `There was no result after ${timeoutMs / 1000} s.` }];
      // A named caller's own token is sent in place of BRADK_TOKEN.
      if (sender.name && BradkError.is(error, "unauthorized"))
        return [{ kind: "error", message: `The agent does not take the token of ${sender.name}.` }];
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
