// What bradk adds to LangGraph's and LangChain's own classes, where they offer no hook. None of it acts outside a run.
import { CallbackManager, type Callbacks } from "@langchain/core/callbacks/manager";
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import type { AIMessageChunk } from "@langchain/core/messages";
import {
  mergeConfigs,
  Runnable,
  type RunnableConfig,
  RunnableRetry,
  RunnableToolLike,
  RunnableWithFallbacks,
} from "@langchain/core/runnables";
import { StructuredTool } from "@langchain/core/tools";
import { digest } from "../digest.js";
import { isControlFlow } from "../errors.js";
import { invokeGated, isCleared } from "../human/approval.js";
import { activeRun, RUN_KEY } from "../run/current-run.js";
import { OBSERVED_TAG } from "../run/model-call.js";
import { type CallName, heldCall, heldStream } from "../run/recorded-call.js";
import type { Run } from "../run/run.js";
import { hookGraphs } from "../run/graph-hooks.js";
import { hookStatefulSubgraphs } from "./stateful-subgraph-hook.js";
import { hookToolNodes } from "../human/tool-hooks.js";
import { wrapMethod } from "./wrap-method.js";

type Invoke = (input: unknown, config?: RunnableConfig) => Promise<unknown>;
type Stream = (input: unknown, config?: RunnableConfig) => AsyncGenerator<AIMessageChunk>;

const handlersIn = (callbacks: Callbacks = []) => (Array.isArray(callbacks) ? callbacks : callbacks.handlers);

/** Installs the hooks that are not there yet. */
export function installHooks(): void {
  hookGraphs();
  hookStatefulSubgraphs();
  hookToolNodes();

  // A call that a person has decided on keeps its verdict when its guard is gone.
  for (const { prototype } of [StructuredTool, RunnableToolLike]) {
    wrapMethod<StructuredTool, Invoke>(prototype, "invoke", (self, original, input, config) => {
      if (!activeRun()) return original.call(self, input, config);
      const invoke = async (config: RunnableConfig | undefined) => {
        const now = activeRun();
        const kind = `tool ${self.name}`;
        now?.run.questions.throwIfPaused(now.config);
        const held = now && !now.run.calls.isRepeat(now.config, kind) && now.run.questions.admit(now.config);
        if (held) await held;
        now?.run.calls.noteUnrecorded(now.config, kind);
        return original.call(self, input, config);
      };
      return isCleared(self) ? invoke(config) : invokeGated(self, input, config, invoke);
    });
  }

  // What a model said before a question is still what it said once the question is answered.
  wrapMethod<BaseChatModel, Invoke>(BaseChatModel.prototype, "invoke", (self, original, input, config) => {
    const active = activeRun();
    const invoke = () => original.call(self, input, config);
    return !active || config?.tags?.includes(OBSERVED_TAG)
      ? invoke()
      : heldCall(active, nameOf("chat model", self, input), invoke);
  });
  wrapMethod<BaseChatModel, Stream>(BaseChatModel.prototype, "_streamIterator", (self, original, input, config) => {
    const run: Run | undefined = config?.configurable?.[RUN_KEY];
    const chunks = original.call(self, input, config);
    if (!run || !config || config.tags?.includes(OBSERVED_TAG)) return chunks;
    return heldStream({ run, config }, nameOf("chat stream", self, input), chunks);
  });

  // A call's own `callbacks` take the place of the inherited ones, which would take it off the bill and the budget.
  type Configure = typeof CallbackManager.configure;
  wrapMethod<typeof CallbackManager, Configure>(
    CallbackManager,
    "configure",
    (self, original, inherited, own, ...rest) => {
      const observer = activeRun()?.run.observer;
      const isMissing = observer && ![...handlersIn(inherited), ...handlersIn(own)].includes(observer);
      return original.call(self, inherited, isMissing ? [...handlersIn(own), observer] : own, ...rest);
    },
  );

  // Inside a stream the run is out of sight, so there the observer is added at the start.
  wrapMethod<Runnable, Invoke>(Runnable.prototype, "stream", (self, original, input, config) => {
    const observer = config?.callbacks && activeRun()?.run.observer;
    const isMissing = observer && !handlersIn(config?.callbacks).includes(observer);
    return original.call(self, input, isMissing ? mergeConfigs(config, { callbacks: [observer] }) : config);
  });

  // A pause is no failure, and is not tried again.
  for (const method of ["invoke", "batch"]) {
    wrapMethod<RunnableRetry, Invoke>(RunnableRetry.prototype, method, (self, original, ...args) => {
      if (!activeRun()) return original.apply(self, args);
      const onFailedAttempt: typeof self.onFailedAttempt = (error, given) => {
        if (isControlFlow(error)) throw error;
        return self.onFailedAttempt(error, given);
      };
      return original.apply(Object.create(self, { onFailedAttempt: { value: onFailedAttempt } }), args);
    });
  }

  // Nor does it start a fallback.
  type Fallbacks = RunnableWithFallbacks<unknown, unknown>;
  wrapMethod<Fallbacks, Invoke>(RunnableWithFallbacks.prototype, "invoke", (self, original, ...args) => {
    if (!activeRun()) return original.apply(self, args);
    function* runnables() {
      let thrown: unknown;
      for (const each of self.runnables()) {
        const invoke: Invoke = async (input, config) => {
          try {
            return await each.invoke(input, config);
          } catch (error) {
            thrown = error;
            throw error;
          }
        };
        yield { invoke };
        if (isControlFlow(thrown)) throw thrown;
      }
    }
    return original.apply(Object.create(self, { runnables: { value: runnables } }), args);
  });
}

function nameOf(kind: string, model: BaseChatModel, input: unknown): CallName {
  const messages: unknown[] = [Object(input).toChatMessages?.() ?? input].flat();
  // Message ids are left out: they are often made afresh when a node runs again.
  const said = messages.map((message) => Object(message).content ?? message);
  const last = said.at(-1);
  const gist = typeof last === "string" ? last : digest(last);
  return { kind, name: `${kind} ${digest(Reflect.get(model, "model"), said)}`, gist };
}
