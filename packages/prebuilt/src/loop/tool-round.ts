import { setMaxListeners } from "node:events";
import { BradkError, currentRun, step } from "@bradk/core";
import { admit, digest, gateFor, isControlFlow, messageOf, refusalText, type Verdict } from "@bradk/core/internal";
import type { ToolMessage } from "@langchain/core/messages";
import { type StructuredToolInterface, ToolInputParsingException } from "@langchain/core/tools";
import { getConfig, isCommand, isGraphBubbleUp } from "@langchain/langgraph";
import { schemaProblem, unknownTool } from "./call-problems.js";
import type { Call } from "./tool-calls.js";
import { errorResult, resultOf } from "./tool-result.js";
import type { Toolset } from "./toolset.js";

/** The calls of one reply, and what running them needs. */
export interface Round {
  /** Starts the names of the round's steps. */
  name: string;
  calls: Call[];
  /** For each call, why it must not run. */
  problems: (string | null)[];
  tools: Toolset;
  /** The refusals so far, so that a model that insists does not get to ask again. */
  refusals: Map<string, Verdict>;
  status(text: string): void;
  onResult(result: ToolMessage): void;
}

/** Collects the verdicts, then runs the calls side by side. Returns their results in order. */
export async function runRound(round: Round): Promise<ToolMessage[]> {
  const { calls, problems, tools, refusals, onResult } = round;
  const running = new Set<string>();
  let announced = false;
  const reported = (result: ToolMessage) => {
    onResult(result);
    return result;
  };

  // Deciding pauses the run, so nothing may start until every call has been through here.
  const starts = calls.map((call, position): (() => Promise<ToolMessage>) => {
    const name = `${round.name}.${position}`;
    const failure = (text: string) => reported(errorResult(call, text));
    const refused = (verdict: Verdict) => failure(refusalText(call.name, verdict));
    const tool = tools.get(call.name);
    const problem = problems[position];
    // A step even so: the tool may have run before a pause, and its server have gone since.
    if (problem || !tool) return () => step(name, () => failure(problem ?? unknownTool(call.name, tools)));

    const gate = gateFor(tool, call.args);
    if (gate) {
      const key = digest(call.name, call.args);
      const verdict = refusals.get(key) ?? gate.decide();
      if (!verdict.approved) {
        refusals.set(key, verdict);
        return () => step(name, () => refused(verdict));
      }
    }
    running.add(call.name);
    const work = async () => {
      if (!announced) round.status(`Calling ${[...running].join(", ")}…`);
      announced = true;
      return reported(await invoke(gate?.tool ?? tool, call));
    };
    return () => (gate ? gate.run(name, work, refused) : step(name, work));
  });

  // Each running tool listens to the node's signal, and past ten Node warns of a leak.
  const signal = getConfig()?.signal;
  if (signal) setMaxListeners(0, signal);
  const results = starts.map((start) => start());
  const settled = await Promise.allSettled(results);
  const thrown = settled.flatMap((outcome) => (outcome.status === "rejected" ? [outcome.reason] : []));
  if (thrown.length > 0) throw thrown.find((error) => !isGraphBubbleUp(error)) ?? thrown[0];
  return Promise.all(results);
}

async function invoke(tool: StructuredToolInterface, call: Call): Promise<ToolMessage> {
  await admit("tool");
  const run = currentRun();
  try {
    // No config is passed, so that the tool gets its step's. The copy keeps a tool from editing the history.
    const output = await tool.invoke(structuredClone(call));
    if (isCommand(output)) throw new Error("it returned a LangGraph Command, which this loop cannot apply.");
    return resultOf(call, output);
  } catch (error) {
    if (run?.signal.aborted || getConfig()?.signal?.aborted) throw error;
    // With neither signal aborted, what was canceled is something of the tool's own, such as an agent that it ran.
    if (isControlFlow(error) && !BradkError.is(error, "canceled")) throw error;
    const misfit = error instanceof ToolInputParsingException && (await schemaProblem(tool, call.args));
    if (misfit) return errorResult(call, misfit);
    run?.logger.warn({ err: error, tool: tool.name }, `The tool ${tool.name} failed, and the model was told.`);
    return errorResult(call, `${tool.name} failed: ${messageOf(error)}`);
  }
}
