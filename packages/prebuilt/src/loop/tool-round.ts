import { setMaxListeners } from "node:events";
import {
  beginToolRound,
  gateFor,
  innerStep,
  noteSkippedCall,
  notRunText,
  refusalText,
  type ValidToolCall,
  type Verdict,
  withEditNote,
} from "@bradk/core/calls";
import { digest } from "@bradk/core/spi";
import type { ToolMessage } from "@langchain/core/messages";
import { getConfig, isGraphBubbleUp } from "@langchain/langgraph";
import { unknownTool } from "./call-problems.js";
import type { LoopSettings } from "./loop-options.js";
import { invokeWithMiddleware } from "./tool-invocation.js";
import { asRefusal, hasFailed } from "./tool-outcomes.js";
import { errorResult } from "./tool-result.js";
import type { Toolset } from "./toolset.js";

/** The calls of one reply, and what running them needs. */
interface ToolRound extends Pick<LoopSettings, "middleware" | "toolCallPolicy" | "failIfAllToolsFail"> {
  /** Starts the names of the round's steps. */
  name: string;
  calls: ValidToolCall[];
  /** For each call, why it must not run. */
  problems: (string | null)[];
  tools: Toolset;
  /** The refusals so far, so that the user is not asked again about the same call. */
  refusals: Map<string, Verdict>;
  status(text: string): void;
  onResult(result: ToolMessage): void;
}

type Start = () => Promise<ToolMessage>;

/** Collects the verdicts, then runs the calls. Returns their results in order. */
export async function runRound(round: ToolRound): Promise<ToolMessage[]> {
  const { calls, problems, tools, refusals, onResult } = round;
  const running = new Set<string>();
  let announced = false;
  const reported = (result: ToolMessage) => {
    onResult(result);
    return result;
  };

  beginToolRound();
  // Which calls need approval is settled for all of them before the first question pauses the run.
  const planned = calls.map((call, position) => {
    const tool = problems[position] ? undefined : tools.get(call.name);
    return { call, tool, gate: tool && gateFor(tool, call.args) };
  });
  /** The approved calls so far, which run one at a time. It gives the name of one that has failed. */
  let approved: Promise<string | undefined> = Promise.resolve(undefined);

  // Deciding pauses the run, so nothing may start until every call has been through here.
  const prepare = async ({ call, tool, gate }: (typeof planned)[number], position: number): Promise<Start> => {
    const name = `${round.name}.${position}`;
    const failure = (text: string) => reported(errorResult(call, text));
    const skipped = (text: string) => {
      noteSkippedCall(call, text);
      return failure(text);
    };
    const refused = (verdict: Verdict) => reported(asRefusal(errorResult(call, refusalText(call.name, verdict))));
    // Still a step: the tool may have run before a pause, and have been removed since.
    if (!tool) return () => innerStep(name, () => skipped(problems[position] ?? unknownTool(call.name, tools)));

    const key = digest(call.name, call.args);
    const verdict = gate && (refusals.get(key) ?? (await gate.decide()));
    if (verdict && !verdict.approved) {
      refusals.set(key, verdict);
      return () => innerStep(name, () => refused(verdict));
    }
    running.add(call.name);
    const work = async (edit?: Verdict["arguments"]) => {
      if (!announced) round.status(`Calling ${[...running].join(", ")}…`);
      announced = true;
      const toolCall = { ...call, args: edit ?? call.args };
      return reported(withEditNote(await invokeWithMiddleware(round.middleware, { tool, toolCall }), edit));
    };
    if (!gate) return () => innerStep(name, work, { isFailure: round.failIfAllToolsFail ? hasFailed : undefined });
    return () => {
      const before = approved;
      const result = before.then((failed) =>
        failed ? innerStep(name, () => skipped(notRunText(call.name, failed))) : gate.run(name, work, refused),
      );
      approved = result.then(async ({ status }) => (await before) ?? (status === "error" ? call.name : undefined));
      approved.catch(() => {}); // `result` reports it
      return result;
    };
  };
  const starts: Start[] = [];
  for (const [position, each] of planned.entries()) starts.push(await prepare(each, position));

  if (round.toolCallPolicy === "sequential") {
    const results: ToolMessage[] = [];
    for (const start of starts) results.push(await start());
    return results;
  }
  // Each running tool listens to the node's signal, and past ten Node warns of a leak.
  const signal = getConfig()?.signal;
  if (signal) setMaxListeners(0, signal);
  const results = starts.map((start) => start());
  const settled = await Promise.allSettled(results);
  const thrown = settled.flatMap((outcome) => (outcome.status === "rejected" ? [outcome.reason] : []));
  if (thrown.length > 0) throw thrown.find((error) => !isGraphBubbleUp(error)) ?? thrown[0];
  return Promise.all(results);
}
