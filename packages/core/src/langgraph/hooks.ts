// What bradk adds to LangGraph's and LangChain's own classes, where they offer no hook. None of it acts outside a run.
import { CallbackManager, type Callbacks } from "@langchain/core/callbacks/manager";
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { mergeConfigs, Runnable, type RunnableConfig, RunnableRetry } from "@langchain/core/runnables";
import { StructuredTool } from "@langchain/core/tools";
import { digest } from "../digest.js";
import { isControlFlow } from "../errors.js";
import { invokeGated, isCleared } from "../human/approval.js";
import { activeRun } from "../run/current-run.js";
import { OBSERVED_TAG } from "../run/model-call.js";
import { heldCall } from "../run/recorded-call.js";
import { hookGraphs } from "./graph-hook.js";
import { hookToolNodes } from "./tool-node-hook.js";
import { wrapMethod } from "./wrap-method.js";

type Invoke = (input: unknown, config?: RunnableConfig) => Promise<unknown>;

const handlersIn = (callbacks: Callbacks = []) => (Array.isArray(callbacks) ? callbacks : callbacks.handlers);

let installed = false;

/** Installs the hooks, once. */
export function installHooks(): void {
  if (installed) return;
  installed = true;
  hookGraphs();
  hookToolNodes();

  // A call that a person has decided on keeps its verdict when its guard is gone.
  wrapMethod<StructuredTool, Invoke>(StructuredTool.prototype, "invoke", (self, original, input, config) => {
    const active = activeRun();
    const invoke = async (config: RunnableConfig | undefined) => {
      const now = activeRun();
      now?.run.questions.throwIfPaused(now.config);
      return original.call(self, input, config);
    };
    if (!active) return original.call(self, input, config);
    return isCleared(self) ? invoke(config) : invokeGated(self, input, config, invoke);
  });

  // What a model said before a question is still what it said once the question is answered.
  wrapMethod<BaseChatModel, Invoke>(BaseChatModel.prototype, "invoke", (self, original, input, config) => {
    const active = activeRun();
    const invoke = () => original.call(self, input, config);
    if (!active || config?.tags?.includes(OBSERVED_TAG)) return invoke();
    const messages: unknown[] = [Object(input).toChatMessages?.() ?? input].flat();
    // Message ids are left out: they are often made afresh when a node runs again.
    const said = messages.map((message) => Object(message).content ?? message);
    return heldCall(
      active,
      { kind: "chat model", name: `chat model ${digest(said)}`, gist: digest(said.at(-1)) },
      invoke,
    );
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
  wrapMethod<RunnableRetry, Invoke>(RunnableRetry.prototype, "invoke", (self, original, input, config) => {
    if (!activeRun()) return original.call(self, input, config);
    const onFailedAttempt: typeof self.onFailedAttempt = (error, given) => {
      if (isControlFlow(error)) throw error;
      return self.onFailedAttempt(error, given);
    };
    return original.call(Object.create(self, { onFailedAttempt: { value: onFailedAttempt } }), input, config);
  });
}
