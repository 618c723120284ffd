import { Command, emptyCheckpoint, INTERRUPT, isInterrupted } from "@langchain/langgraph";
import { withoutAmbientConfig } from "../langgraph/ambient-config.js";
import { tokenRelay } from "../langgraph/callback-handlers.js";
import { checkpointing } from "../langgraph/pregel-config.js";
import { asPregel } from "../langgraph/pregel-graph.js";
import type { AgentInput } from "../parts.js";
import type { RawInterrupt } from "../questions/question.js";
import { RUN_KEY } from "./current-run.js";
import { GraphSaver } from "./graph-saver.js";
import type { Memory, Values } from "./program.js";
import type { Run } from "./run.js";
import { storableState } from "./storable-state.js";
import { TaskSaver } from "./task-saver.js";

/** One pass through the graph, from START to END, which pauses and crashes may split over several runs. */
export interface Pass {
  index: number;
  input: AgentInput;
  memory: Memory | undefined;
  /** The answer to one of LangGraph's own interrupts. */
  answer?: { interruptId: string; value: unknown };
}

/** Takes a pass as far as it goes. Returns the interrupts that stopped it, or undefined when it reached the end. */
export async function advance(run: Run, pass: Pass): Promise<RawInterrupt[] | undefined> {
  const { job, agent, control, output } = run;
  const { program } = agent;
  const saver = new TaskSaver(job, pass.index, (value) => run.redactor().value(value));
  control.signal.addEventListener("abort", () => saver.close());
  const configurable = { thread_id: job.threadId ?? job.contextId, [RUN_KEY]: run, ...checkpointing(saver) };
  const input = await inputFor(run, pass, saver, configurable);
  const relay = program.relaysTokens && job.liveTokens ? [tokenRelay(output.openAnswer.bind(output))] : [];
  const options = {
    configurable,
    durability: job.storage.durable ? "sync" : "exit",
    signal: control.signal,
    streamMode: "values",
    recursionLimit: agent.settings.limits.maxSteps,
    callbacks: [run.observer, ...relay],
  };

  let interrupts: RawInterrupt[] | undefined;
  // Started from inside another graph, this one is still a run of its own rather than a subgraph.
  await withoutAmbientConfig(async () => {
    // CompiledLangGraph leaves the types of both arguments open; these are LangGraph's documented forms.
    for await (const chunk of await program.graph.stream(input as never, options as never)) {
      if (isInterrupted(chunk)) {
        interrupts = [...(interrupts ?? []), ...chunk[INTERRUPT]];
        continue;
      }
      try {
        run.state = storableState(program.graph.channels, run.state, chunk ?? {});
      } catch (error) {
        control.stop(error); // at once, so that the next node does not start
        throw error;
      }
      output.status(program.statusOf({ ...run.state }));
    }
  });
  if (interrupts) await saver.flush();
  return interrupts;
}

/** What to hand LangGraph: the first state, an answer, or null to go on from the last checkpoint. */
async function inputFor(
  run: Run,
  pass: Pass,
  saver: TaskSaver,
  configurable: object,
): Promise<Values | Command | null> {
  const { program } = run.agent;
  const thread = { configurable: { thread_id: run.job.threadId ?? run.job.contextId } };
  const saved = await new GraphSaver(saver, asPregel(program.graph), run).getTuple(thread);
  // The only "update" checkpoint is the seed, which means that the graph has not started.
  if (saved && saved.metadata?.source !== "update") {
    if (!pass.answer) return null;
    // After a crash the answer may have been taken already, and LangGraph would give it to the next question.
    const { interruptId, value } = pass.answer;
    const { tasks } = await program.graph.getState({ configurable } as never); // as for `stream`
    const open = tasks.some(({ interrupts }) => interrupts.some(({ id }) => id === interruptId));
    return open ? new Command({ resume: { [interruptId]: value } }) : null;
  }
  const { input, seed } = program.begin(pass.input, pass.memory, run.unfinishedTurns);
  run.state = seed ?? input;
  if (seed && !saved) {
    const versions = Object.fromEntries(Object.keys(seed).map((field) => [field, saver.getNextVersion(undefined)]));
    const checkpoint = { ...emptyCheckpoint(), channel_values: seed, channel_versions: versions };
    await saver.put(thread, checkpoint, { source: "update", step: -1, parents: {} }, versions);
    await saver.flush();
  }
  return input;
}
