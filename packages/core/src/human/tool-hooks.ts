import { type ToolCall, ToolMessage } from "@langchain/core/messages";
import type { RunnableConfig } from "@langchain/core/runnables";
import { type Command, getConfig, isCommand } from "@langchain/langgraph";
import { digest } from "../digest.js";
import { hooks, type Invoke } from "../langgraph/hooks.js";
import { carriedIntoStep } from "../langgraph/pregel-config.js";
import { noteSkippedCall } from "../run/ambient-run.js";
import { activeRun } from "../run/current-run.js";
import type { Run } from "../run/run.js";
import { innerStep } from "../run/step.js";
import { asToolCall } from "../run/tool-call.js";
import { answering, invokeGated, isCleared } from "./approval.js";
import { GUARD, notRunText } from "./gate.js";

/** A result as a step holds it. `failed` is true of an approved call that failed. */
type Recorded = Command | { message: unknown; failed?: boolean };

/** For each run of a `ToolNode`: its guarded calls so far. It gives the name of one that has failed. */
const guardedCalls = new WeakMap<object, Promise<string | undefined>>();

/** Installs the hooks on tools and on `ToolNode`. */
export function hookTools(): void {
  // A call that a person has decided on keeps its verdict when its guard is gone.
  hooks.toolInvoke((tool, original, input, config) => {
    if (!activeRun()) return original.call(tool, input, config);
    const invoke: Invoke = async (input, config) => {
      const now = activeRun();
      const kind = `tool ${tool.name}`;
      now?.run.questions.throwIfPaused(now.config);
      const held = now && !now.run.calls.isRepeat(now.config, kind) && now.run.questions.admit(now.config);
      if (held) await held;
      now?.run.calls.noteUnrecorded(now.config, kind);
      now?.run.retryPoint.noteAction(now.run.journal.places.of(now.config));
      const call = (config: RunnableConfig | undefined) => original.call(tool, input, config);
      return now ? asToolCall(now, { name: tool.name, input, config }, call) : call(config);
    };
    return isCleared(tool) ? invoke(input, config) : invokeGated(tool, input, config, invoke);
  });

  // Each call of a `ToolNode` is a step, so that a pause in one does not run the others again. Calls of guarded tools
  // run one at a time, in the model's order, and a failure stops the rest.
  hooks.toolNodeCall(async (self, original, call, config, state) => {
    const run = activeRun()?.run;
    // Format 1 recorded what a tool asked, and its own steps, under the node.
    if (!run || run.journal.isFormat1) return original.call(self, call, config, state);
    const start = (failed?: string) =>
      innerStep(`tool ${digest(call.name, call.args)}`, async (): Promise<Recorded> => {
        if (!self.tools.some(({ name }) => name === call.name))
          noteSkippedCall(call, `There is no tool named ${call.name}.`);
        if (!failed)
          return record(run, call, () => original.call(self, call, carriedIntoStep(config, getConfig()), state));
        const content = notRunText(call.name, failed);
        noteSkippedCall(call, content);
        return { message: new ToolMessage({ content, name: call.name, tool_call_id: "", status: "error" }) };
      });

    const isGuarded = self.tools.some((tool) => tool.name === call.name && GUARD in tool);
    const before = isGuarded ? (guardedCalls.get(config) ?? Promise.resolve(undefined)) : undefined;
    const result = before ? before.then(start) : start();
    if (before) {
      const after = result.then(
        async (done) => (await before) ?? ("failed" in done && done.failed ? call.name : undefined),
      );
      after.catch(() => {}); // `result` reports it
      guardedCalls.set(config, after);
    }
    const recorded = await result;
    return isCommand(recorded) ? recorded : answering(call.id ?? "", recorded.message);
  });
}

async function record(run: Run, call: ToolCall, work: () => Promise<unknown>): Promise<Recorded> {
  const before = run.actions.all;
  const output = await work();
  if (isCommand(output)) return output;
  if (!ToolMessage.isInstance(output) || output.status !== "error") return { message: output };
  // A ToolNode makes a result of any error, even that of a call which was cut short and has to run again.
  run.control.signal.throwIfAborted();
  const changed = Object.entries(run.actions.all).filter(([id, action]) => before[id] !== action);
  return {
    message: output,
    failed: changed.some(([, { tool, outcome }]) => tool === call.name && outcome === "failed"),
  };
}
