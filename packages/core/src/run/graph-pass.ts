import type { RunnableConfig } from "@langchain/core/runnables";
import {
  Command,
  emptyCheckpoint,
  INTERRUPT,
  type Interrupt,
  isInterrupted,
  UntrackedValueChannel,
} from "@langchain/langgraph";
import { encode } from "../codec/encode.js";
import { isJsonObject } from "../json.js";
import { withoutAmbientConfig } from "../langgraph/ambient-config.js";
import { tokenRelay } from "../langgraph/callback-handlers.js";
import { asConfigurable, checkpointing } from "../langgraph/pregel-config.js";
import { asPregel } from "../langgraph/pregel-graph.js";
import type { AgentInput } from "../parts.js";
import { RUN_KEY } from "./current-run.js";
import { GraphSaver } from "./graph-saver.js";
import type { Memory, Values } from "./program.js";
import type { Run } from "./run.js";
import { requesterOf } from "./task.js";

/** One pass through the graph, from START to END, which pauses and crashes may split over several runs. */
export interface Pass {
  input: AgentInput;
  memory: Memory | undefined;
  /** The answer to one of LangGraph's own interrupts. */
  answer?: { interruptId: string; value: unknown };
}

/** Takes a pass as far as it goes. Returns the interrupts that stopped it, or undefined when it reached the end. */
export async function advance(run: Run, pass: Pass): Promise<Interrupt[] | undefined> {
  const { job, agent, control, output } = run;
  const { program } = agent;
  const saver = new GraphSaver(asPregel(program.graph), run);
  const { task, caller, threadId } = job;
  const source = {
    taskId: task.id,
    contextId: task.contextId,
    caller,
    requester: requesterOf(task),
    input: task.messages[0],
  };
  const context = await program.contextOf?.(source, threadId);
  const configurable = { ...asConfigurable(context), thread_id: threadId, [RUN_KEY]: run, ...checkpointing(saver) };
  const input = await inputFor(run, pass, saver, { configurable });
  const relay = program.relaysTokens && task.liveTokens ? [tokenRelay(output.openAnswer.bind(output))] : [];
  const options = {
    configurable,
    ...(context && { context }),
    ...(program.channels && { outputKeys: program.channels }),
    durability: "sync",
    signal: control.signal,
    streamMode: "values",
    recursionLimit: agent.settings.limits.maxSteps,
    callbacks: [run.observer, ...relay],
  };

  let interrupts: Interrupt[] | undefined;
  // Started from inside another graph, this one is still a run of its own rather than a subgraph.
  await withoutAmbientConfig(async () => {
    // CompiledLangGraph leaves the types of both arguments open; these are LangGraph's documented forms.
    for await (const chunk of await program.graph.stream(input as never, options as never)) {
      if (isInterrupted(chunk)) {
        interrupts = [...(interrupts ?? []), ...chunk[INTERRUPT]];
        continue;
      }
      try {
        run.wholeState = { ...(chunk ?? {}) };
        run.state = storableState(program.graph.channels, run.state, run.wholeState);
      } catch (error) {
        control.stop(error); // at once, so that the next node does not start
        throw error;
      }
      output.status(program.statusOf({ ...run.state }));
    }
  });
  return interrupts;
}

/** What to hand LangGraph: the first state, an answer, or null to go on from the last checkpoint. */
async function inputFor(run: Run, pass: Pass, saver: GraphSaver, root: RunnableConfig) {
  const { program } = run.agent;
  const saved = await saver.getTuple(root);
  // The only "update" checkpoint is the seed, which means that the graph has not started.
  if (saved && saved.metadata?.source !== "update") {
    if (!pass.answer) return null;
    // After a crash the answer may have been taken already, and LangGraph would give it to the next question.
    const { interruptId, value } = pass.answer;
    const { tasks } = await program.graph.getState(root as never); // as for `stream`
    const open = tasks.some(({ interrupts }) => interrupts.some(({ id }) => id === interruptId));
    return open ? new Command({ resume: { [interruptId]: value } }) : null;
  }
  const { input, seed } = await program.begin(pass.input, pass.memory, run.unfinishedTurns, run.task.messages[0]);
  run.state = seed ?? (isJsonObject(input) ? input : {});
  if (seed && !saved) {
    const versions = Object.fromEntries(Object.keys(seed).map((field) => [field, 1]));
    const checkpoint = { ...emptyCheckpoint(), channel_values: seed, channel_versions: versions };
    run.checkpoints.put("", checkpoint, { metadata: { source: "update", step: -1, parents: {} } }, []);
  }
  return input;
}

/**
 * The state after a step, without LangGraph's `UntrackedValue` fields, which are never stored. A value that could not
 * be stored is refused now, so that the fault does not wait for a pause or another store to show.
 */
function storableState(channels: object, before: Values, values: object): Values {
  const isStored = (field: string) => !(Reflect.get(channels, field) instanceof UntrackedValueChannel);
  const fields = Object.entries(values).filter(([field]) => isStored(field));
  for (const [field, value] of fields) checkChange(field, before[field], value);
  return Object.fromEntries(fields);
}

/** Only what is new is looked at, so a long list costs a step no more than what was added to it. */
function checkChange(field: string, before: unknown, value: unknown): void {
  if (value === before) return;
  if (!Array.isArray(value) || !Array.isArray(before)) return void encode(value, "The state", [field]);
  value.forEach((item, index) => {
    if (item !== before[index]) encode(item, "The state", [field, index]);
  });
}
