// The methods of LangGraph and LangChain that bradk wraps, where they offer no hook of their own.

import type { BaseCallbackHandler } from "@langchain/core/callbacks/base";
import { CallbackManager, type Callbacks } from "@langchain/core/callbacks/manager";
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import type { AIMessageChunk, ToolCall } from "@langchain/core/messages";
import {
  mergeConfigs,
  Runnable,
  type RunnableConfig,
  RunnableRetry,
  RunnableToolLike,
  RunnableWithFallbacks,
} from "@langchain/core/runnables";
import { StructuredTool } from "@langchain/core/tools";
import type { BaseCheckpointSaver, LangGraphRunnableConfig } from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { Pregel } from "@langchain/langgraph/pregel";
import { isControlFlow } from "../errors.js";
import type { PregelGraph } from "./pregel-graph.js";
import { unsupported } from "./self-check.js";

/** The `invoke` of a runnable. */
export type Invoke = (input: unknown, config?: RunnableConfig) => Promise<unknown>;
type Stream = (input: unknown, config?: RunnableConfig) => AsyncGenerator<AIMessageChunk>;
type RunTool = (call: ToolCall, config: LangGraphRunnableConfig, state: unknown) => Promise<unknown>;
type ResolveCheckpointer = (config?: RunnableConfig) => BaseCheckpointSaver | undefined;
type OwnConfig = (config: RunnableConfig) => RunnableConfig;

/**
 * Returns the function that puts a wrapper around the method `name`. Outside a run, a wrapper must only call the
 * original. A method is wrapped once, however many copies of this package share the library.
 */
export function hook<Self, Method extends (...args: never[]) => unknown>(name: string, ...prototypes: object[]) {
  const mark = Symbol.for(`bradk.wrapped.${name}`);
  return (wrapper: (self: Self, original: Method, ...args: Parameters<Method>) => ReturnType<Method>): void => {
    for (const prototype of prototypes) {
      const original: Method | undefined = Reflect.get(prototype, name);
      if (typeof original !== "function") throw unsupported(name);
      if (Object.hasOwn(prototype, mark)) continue;
      Object.defineProperty(prototype, mark, { value: true });
      Reflect.set(prototype, name, function (this: Self, ...args: Parameters<Method>) {
        return wrapper(this, original, ...args);
      });
    }
  };
}

/** Each takes a wrapper, which is given the object, its original method and the arguments. */
export const hooks = {
  /** A graph or a subgraph starts, and asks which checkpointer it has. No public hook names the graph. */
  graphStart: hook<PregelGraph, ResolveCheckpointer>("_resolveCheckpointer", Pregel.prototype),
  /** A graph picks the namespace of its checkpoints. It returns another config only with `checkpointer: true`. */
  graphNamespace: hook<PregelGraph, OwnConfig>("_ownCheckpointConfig", Pregel.prototype),
  /** A `ToolNode` runs one call. */
  toolNodeCall: hook<ToolNode, RunTool>("runTool", ToolNode.prototype),
  toolInvoke: hook<StructuredTool, Invoke>("invoke", StructuredTool.prototype, RunnableToolLike.prototype),
  modelInvoke: hook<BaseChatModel, Invoke>("invoke", BaseChatModel.prototype),
  /** A model streams, alone or in a chain. A chain never calls the model's public `stream`. */
  modelStream: hook<BaseChatModel, Stream>("_streamIterator", BaseChatModel.prototype),
};

const handlersIn = (callbacks: Callbacks = []) => (Array.isArray(callbacks) ? callbacks : callbacks.handlers);

/** Adds the `current` handler to a call whose own `callbacks` would replace the inherited ones. */
export function keepHandler(current: () => BaseCallbackHandler | undefined): void {
  const configure = hook<typeof CallbackManager, typeof CallbackManager.configure>("configure", CallbackManager);
  configure((self, original, inherited, own, ...rest) => {
    const handler = current();
    const isMissing = handler && ![...handlersIn(inherited), ...handlersIn(own)].includes(handler);
    return original.call(self, inherited, isMissing ? [...handlersIn(own), handler] : own, ...rest);
  });

  // Inside a stream the ambient config is the call's own, so the handler is added before it starts.
  const stream = hook<Runnable, Invoke>("stream", Runnable.prototype);
  stream((self, original, input, config) => {
    const handler = config?.callbacks && current();
    const isMissing = handler && !handlersIn(config?.callbacks).includes(handler);
    return original.call(self, input, isMissing ? mergeConfigs(config, { callbacks: [handler] }) : config);
  });
}

/** While `isInRun`, a pause or a cancel is not retried by `withRetry`, and starts no fallback of `withFallbacks`. */
export function passControlFlow(isInRun: () => boolean): void {
  for (const method of ["invoke", "batch"]) {
    const retry = hook<RunnableRetry, Invoke>(method, RunnableRetry.prototype);
    retry((self, original, ...args) => {
      if (!isInRun()) return original.apply(self, args);
      const onFailedAttempt: typeof self.onFailedAttempt = (error, given) => {
        if (isControlFlow(error)) throw error;
        return self.onFailedAttempt(error, given);
      };
      return original.apply(Object.create(self, { onFailedAttempt: { value: onFailedAttempt } }), args);
    });
  }

  const fallback = hook<RunnableWithFallbacks<unknown, unknown>, Invoke>("invoke", RunnableWithFallbacks.prototype);
  fallback((self, original, ...args) => {
    if (!isInRun()) return original.apply(self, args);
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
