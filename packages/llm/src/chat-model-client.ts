import { BradkError, currentRun, step, type Usage } from "@bradk/core";
import { admit, checkToolSchema, setupScope } from "@bradk/core/internal";
import { AIMessage, type BaseMessage } from "@langchain/core/messages";
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import type { StructuredToolInterface } from "@langchain/core/tools";
import type { z } from "zod";
import { earlyEnding } from "./call/ending.js";
import { filteredReply } from "./call/failure.js";
import { followSignals } from "./call/follow-signals.js";
import { ModelCaller } from "./call/model-caller.js";
import { buildMessages, type ChatInput, type ChatRequest, stepName, toMessages, withNote } from "./call/request.js";
import { withRetries } from "./call/retries.js";
import type { BatchOptions, CallOptions, ChatModelClientOptions, InvokeOptions } from "./client-options.js";
import { type CallLimits, resolveLimits } from "./config/call-limits.js";
import { ProviderModel } from "./providers/provider-model.js";
import { askForStructure, STRUCTURED_INSTRUCTIONS } from "./structured-output.js";

/**
 * Calls a chat model with instructions, tools, time-outs and retries. One client serves any number of runs at once.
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
  readonly #limits: Required<CallLimits>;
  readonly #caller: Promise<ModelCaller>;
  readonly #usage: Usage = { inputTokens: 0, outputTokens: 0, totalTokens: 0, inferenceTime: 0 };

  constructor({ chatModelConfig: config, chatModel, ...options }: ChatModelClientOptions) {
    this.systemInstructions = options.systemInstructions;
    this.tools = [...(options.tools ?? [])];
    this.tools.forEach(checkToolSchema);
    this.#limits = resolveLimits({
      timeoutMs: options.timeoutMs ?? config?.timeoutMs,
      maxRetries: options.maxRetries ?? config?.maxRetries,
    });
    if (config && !chatModel) {
      const name = config.clientName ?? config.model;
      this.#caller = ProviderModel.load(config).then((model) => new ModelCaller(model, name));
    } else if (chatModel && !config) {
      if (typeof chatModel._llmType !== "function") {
        const fix = "Give the model itself, not its name or what bindTools() or withConfig() made of it.";
        throw new BradkError("model_config", `chatModel is not a LangChain chat model. ${fix}`);
      }
      this.#caller = Promise.resolve(new ModelCaller(chatModel));
    } else {
      throw new BradkError(
        "model_config",
        "ChatModelClient needs exactly one model. Give chatModelConfig: ChatModelClientConfig.fromEnv(), or a chatModel.",
      );
    }
    // A missing package fails start-up inside a graph's setup, and the first call anywhere else.
    this.#caller.catch(() => {});
    setupScope()?.waitFor(this.#caller);
  }

  /** What this client has spent since it was made, over all runs. */
  get usage(): Usage {
    return { ...this.#usage };
  }

  /** Sends the instructions, the history and the input, and returns the reply. `batch` and `stream` call this. */
  async invoke(input: ChatInput, options: InvokeOptions = {}): Promise<AIMessage> {
    const { onToken, tools = this.tools, toolChoice, systemInstructions = this.systemInstructions } = options;
    options.tools?.forEach(checkToolSchema);
    const request = { messages: messagesFor(systemInstructions, input, options), tools, toolChoice };
    const answer = options.answer === false ? undefined : currentRun()?.openAnswer();
    if (!answer && !onToken) return this.#recorded(request, options);

    let written = false;
    const write = (text: string) => {
      written = true;
      answer?.write(text);
      onToken?.(text);
    };
    try {
      const reply = await this.#recorded(request, options, write);
      if (!written && reply.text) write(reply.text);
      return reply;
    } finally {
      answer?.close();
    }
  }

  /** Yields the reply's text as it arrives. Leaving the loop early stops the call. */
  async *stream(input: ChatInput, options: InvokeOptions = {}): AsyncGenerator<string, void> {
    const stop = new AbortController();
    const release = followSignals(stop, [options.signal]);
    let tokens: string[] = [];
    let done = false;
    let wake = () => {};
    const onToken = (text: string) => {
      options.onToken?.(text);
      tokens.push(text);
      wake();
    };
    const reply = this.invoke(input, { ...options, signal: stop.signal, onToken });
    const settled = Promise.allSettled([reply]).then(() => {
      done = true;
      wake();
    });
    try {
      while (!done || tokens.length > 0) {
        if (tokens.length === 0) {
          await new Promise<void>((resolve) => {
            wake = resolve;
          });
        }
        const ready = tokens;
        tokens = [];
        yield* ready;
      }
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
    const replies: AIMessage[] = [];
    const queue = inputs.entries();
    const stop = new AbortController();
    const release = followSignals(stop, [options.signal]);
    const each = { ...options, signal: stop.signal, answer: false };
    const work = async () => {
      for (const [index, input] of queue) replies[index] = await this.invoke(input, each);
    };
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
    const { systemInstructions = this.systemInstructions } = options;
    const instructions = [systemInstructions, STRUCTURED_INSTRUCTIONS].filter(Boolean).join("\n\n");
    return askForStructure(schema, messagesFor(instructions, input, options), (request) =>
      this.#recorded(request, options),
    );
  }

  async #recorded(request: ChatRequest, options: CallOptions, onText?: (text: string) => void): Promise<AIMessage> {
    if (options.record === false || !currentRun()) return this.#call(request, options, onText);
    const fields = await step(stepName(request), async () => toRecord(await this.#call(request, options, onText)));
    return new AIMessage(fields);
  }

  async #call(request: ChatRequest, options: CallOptions, onText?: (text: string) => void): Promise<AIMessage> {
    const caller = await this.#caller;
    // Ahead of the time-out's start, since it may wait for a calling agent to grant more budget.
    await admit("model");
    // Passing a signal to LangChain replaces the ambient one, so it is merged in here.
    const signals = [
      options.signal,
      currentRun()?.signal,
      AsyncLocalStorageProviderSingleton.getRunnableConfig()?.signal,
    ];
    let started = 0;
    const reply = await withRetries(
      (signal, onChunk, correction) => {
        started = performance.now();
        return caller.call(correction ? withNote(request, correction) : request, signal, onText && onChunk);
      },
      { ...this.#limits, signals, onText },
    );
    const { input_tokens = 0, output_tokens = 0, total_tokens = 0 } = reply.usage_metadata ?? {};
    const inferenceTime = (performance.now() - started) / 1000;
    this.#usage.inputTokens += input_tokens;
    this.#usage.outputTokens += output_tokens;
    this.#usage.totalTokens += total_tokens;
    this.#usage.inferenceTime += inferenceTime;
    options.onUsage?.({
      inputTokens: input_tokens,
      outputTokens: output_tokens,
      totalTokens: total_tokens,
      inferenceTime,
    });
    // Not before this, since the provider bills such a reply.
    if (earlyEnding(reply) === "filtered") throw filteredReply();
    return reply;
  }
}

function messagesFor(instructions: string | undefined, input: ChatInput, { history = [] }: CallOptions): BaseMessage[] {
  const messages = buildMessages(instructions, [...toMessages(history), ...toMessages(input)]);
  if (messages.length > 0) return messages;
  throw new BradkError("invalid_input", "There is nothing to send to the model. Give text, or at least one message.");
}

/** A reply as plain data, which any checkpointer can store. */
function toRecord(reply: AIMessage) {
  const { id, content, tool_calls, invalid_tool_calls, usage_metadata, additional_kwargs, response_metadata } = reply;
  return { id, content, tool_calls, invalid_tool_calls, usage_metadata, additional_kwargs, response_metadata };
}
