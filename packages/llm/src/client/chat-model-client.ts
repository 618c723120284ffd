import { Readable } from "node:stream";
import { BradkError, currentRun, type Usage } from "@bradk/core";
import {
  ambientConfig,
  checkMiddleware,
  checkToolSchema,
  messageText,
  recordedCall,
  throughMiddleware,
} from "@bradk/core/calls";
import { addUsage, NO_USAGE } from "@bradk/core/spi";
import { AIMessage } from "@langchain/core/messages";
import type { StructuredToolInterface } from "@langchain/core/tools";
import type { z } from "zod";
import type { CallContext } from "../call/attempt.js";
import type { ModelCaller } from "../call/call-model.js";
import {
  type ChatInput,
  callName,
  type ModelCallRequest,
  type SendRequest,
  sendableMessages,
} from "../call/request.js";
import { modelCallerOf } from "./client-models.js";
import type { BatchOptions, CallOptions, ChatModelClientOptions, InvokeOptions } from "./client-options.js";
import { followSignals } from "./follow-signals.js";
import { LiveText } from "./live-text.js";
import type { Middleware } from "./middleware.js";
import { askForStructure } from "./structured-output.js";

/**
 * Calls a chat model with instructions, tools, time-outs, retries and fallbacks. One client serves any number of
 * runs at once.
 *
 * @example
 * const client = new ChatModelClient({
 *   chatModelConfig: ChatModelClientConfig.fromEnv(),
 *   systemInstructions: "Translate into French.",
 * });
 * const { text } = await client.invoke("Good morning");
 */
export class ChatModelClient {
  /** Sent first in each call that gives none of its own. */
  readonly systemInstructions: string | undefined;
  /** Offered in each call that gives none of its own. The client never runs them. */
  readonly tools: readonly StructuredToolInterface[];
  /** Runs around each model call. A loop that uses this client also runs it around each tool call. */
  readonly middleware: readonly Middleware[];
  readonly #callModel: ModelCaller;
  #usage: Usage = NO_USAGE;

  constructor(options: ChatModelClientOptions) {
    this.systemInstructions = options.systemInstructions;
    this.tools = [...(options.tools ?? [])];
    this.tools.forEach(checkToolSchema);
    this.middleware = checkMiddleware(options.middleware);
    this.#callModel = modelCallerOf(options);
  }

  /** What this client has spent since it was made, over all runs. */
  get usage(): Usage {
    return { ...this.#usage };
  }

  /**
   * Sends the instructions, the history and the input, and returns the reply. `batch` and `stream` call this.
   *
   * @throws An `IncompleteReplyError` for a reply that was cut off, filtered or refused.
   */
  async invoke(input: ChatInput, options: InvokeOptions = {}): Promise<AIMessage> {
    const { tools = this.tools, toolChoice, systemInstructions: systemPrompt = this.systemInstructions } = options;
    options.tools?.forEach(checkToolSchema);
    const messages = sendableMessages(systemPrompt, input, options.history);
    const { outputSchema } = options;
    const request = { systemPrompt, messages, tools, toolChoice, ...(outputSchema && { outputSchema }) };
    const live = new LiveText(options);
    try {
      const reply = await asStep((request) => this.#call(request, options, live), options)(request);
      if (live.isWanted) live.finish(messageText(reply));
      return reply;
    } finally {
      live.close();
    }
  }

  /** Yields the reply's text as it arrives. Leaving the loop early stops the call. */
  async *stream(input: ChatInput, options: Omit<InvokeOptions, "onRestart"> = {}): AsyncGenerator<string, void> {
    const stop = new AbortController();
    const release = followSignals(stop, [options.signal]);
    const tokens = new Readable({ objectMode: true, read() {} });
    const onToken = (text: string) => {
      options.onToken?.(text);
      tokens.push(text);
    };
    const reply = this.invoke(input, { ...options, signal: stop.signal, onToken, onRestart: undefined });
    const settled = Promise.allSettled([reply]).then(() => tokens.push(null));
    try {
      yield* tokens;
      await reply;
    } finally {
      stop.abort();
      release();
      await settled;
    }
  }

  /** Sends each input on its own, and returns the replies in order. The first failure stops the rest. */
  async batch(inputs: readonly ChatInput[], { concurrency = 4, ...options }: BatchOptions = {}): Promise<AIMessage[]> {
    if (!(concurrency >= 1)) {
      throw new BradkError("model_config", `The batch's concurrency is ${concurrency}. Give a number, 1 or more.`);
    }
    const stop = new AbortController();
    const release = followSignals(stop, [options.signal]);
    const each = { ...options, signal: stop.signal, answer: false };
    const replies: AIMessage[] = [];
    const queue = inputs.entries();
    const work = async () => {
      for (const [index, input] of queue) replies[index] = await this.invoke(input, each);
    };
    // A failure aborts the other calls and is thrown below, once they have ended and been billed.
    const length = Math.min(concurrency, inputs.length);
    await Promise.all(Array.from({ length }, () => work().catch((error) => stop.abort(error))));
    release();
    stop.signal.throwIfAborted();
    return replies;
  }

  /**
   * Returns a value that fits the schema. A reply that does not is corrected once. The client's tools are not offered.
   *
   * @example
   * const { language } = await client.invokeStructured(query, z.object({ language: z.string() }));
   */
  async invokeStructured<Schema extends z.ZodType>(
    input: ChatInput,
    schema: Schema,
    options: CallOptions = {},
  ): Promise<z.output<Schema>> {
    const { systemInstructions: systemPrompt = this.systemInstructions } = options;
    const send = asStep((request) => this.#call(request, options), options);
    return askForStructure(schema, systemPrompt, sendableMessages(systemPrompt, input, options.history), send);
  }

  async #call(request: ModelCallRequest, options: CallOptions, live?: LiveText): Promise<AIMessage> {
    const middleware = [...checkMiddleware(options.middleware), ...this.middleware].filter(
      (each) => each.wrapModelCall,
    );
    const isLive = live?.isWanted && middleware.every(({ liveTokens }) => liveTokens);
    const call = new AbortController();
    // Passing a signal to LangChain replaces the ambient one, so it is merged in here.
    const ambient = ambientConfig()?.signal;
    const release = followSignals(call, [options.signal, currentRun()?.signal, ambient]);
    // An error from the caller's own code must not be mistaken for the model's.
    const guarded = (work: () => void) => {
      try {
        work();
      } catch (error) {
        call.abort(error);
      }
    };
    const context: CallContext = {
      signal: call.signal,
      onText: isLive ? (text) => guarded(() => live.write(text)) : undefined,
      wantsEachToken: live?.isWantedAtOnce ?? false,
      onAttempt: () => guarded(() => live?.restart()),
      canRestart: () => live?.canRestart ?? true,
      onUsage: (usage) => {
        this.#usage = addUsage(this.#usage, usage);
        guarded(() => options.onUsage?.(usage));
      },
    };
    try {
      const send: SendRequest = (request) => this.#callModel(request, context);
      // Middleware may pause after its `next`, to have a draft approved, and must then get the same draft.
      const innermost = middleware.length > 0 ? asStep(send, options) : send;
      const reply = await throughMiddleware("wrapModelCall", middleware, innermost)(request);
      call.signal.throwIfAborted();
      return reply;
    } finally {
      release();
    }
  }
}

/** Inside a run, records the reply to each request, unless the options say not to. */
function asStep(send: SendRequest, { record = true }: CallOptions): SendRequest {
  if (!record || !currentRun()) return send;
  return async (request) =>
    new AIMessage(await recordedCall(callName(request), async () => toRecord(await send(request))));
}

/** A reply as plain data, which any checkpointer can store. */
function toRecord(reply: AIMessage) {
  const { id, content, tool_calls, invalid_tool_calls, usage_metadata, additional_kwargs, response_metadata } = reply;
  return { id, content, tool_calls, invalid_tool_calls, usage_metadata, additional_kwargs, response_metadata };
}
