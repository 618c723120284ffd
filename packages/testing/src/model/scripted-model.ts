import type { CallbackManagerForLLMRun } from "@langchain/core/callbacks/manager";
import type { BaseLanguageModelInput } from "@langchain/core/language_models/base";
import {
  BaseChatModel,
  type BaseChatModelCallOptions,
  type BindToolsInput,
} from "@langchain/core/language_models/chat_models";
import {
  AIMessage,
  AIMessageChunk,
  type AIMessageChunkFields,
  type BaseMessage,
  type ContentBlock,
  ToolMessage,
} from "@langchain/core/messages";
import { ChatGenerationChunk, type ChatResult } from "@langchain/core/outputs";
import type { Runnable } from "@langchain/core/runnables";
import { convertToOpenAITool } from "@langchain/core/utils/function_calling";
import { parseArgs, toMessage } from "./messages.js";
import type { ModelFile, ModelMessage, ModelRequest, ModelScript, ScriptOptions, ScriptUsage } from "./script.js";
import { type Answer, pacedPings, pacedTokens, ScriptPlayer } from "./script-player.js";

/** The options of one call, with the tools that `bindTools` gave. */
interface ScriptedCallOptions extends BaseChatModelCallOptions {
  tools?: ModelRequest["tools"];
}

/**
 * A LangChain chat model that plays a script in process, and refuses the requests that a real provider would.
 *
 * @example
 * const model = new ScriptedModel([{ toolCalls: [{ name: "roll", args: { sides: 6 } }] }, "You rolled a 4."]);
 */
export class ScriptedModel extends BaseChatModel<ScriptedCallOptions> {
  readonly #player: ScriptPlayer;

  constructor(script: ModelScript, options?: ScriptOptions) {
    super({});
    this.#player = new ScriptPlayer(script, options);
  }

  /** Every request so far, refused ones included. */
  get requests(): readonly ModelRequest[] {
    return this.#player.requests;
  }

  /** Tokens spent so far. */
  get usage(): ScriptUsage {
    return { ...this.#player.usage };
  }

  _llmType(): string {
    return "scripted";
  }

  override bindTools(
    tools: BindToolsInput[],
    options?: Partial<ScriptedCallOptions>,
  ): Runnable<BaseLanguageModelInput, AIMessageChunk, ScriptedCallOptions> {
    return this.withConfig({ ...options, tools: tools.map((tool) => convertToOpenAITool(tool).function) });
  }

  /** The script answers by calling the tool `extract`, or the one that the `name` option gives. */
  override withStructuredOutput: BaseChatModel["withStructuredOutput"] = (...args: unknown[]) => {
    // LangChain's own version needs only `bindTools`, but takes no reply that is not a chunk.
    const bindTools = (tools: BindToolsInput[]) =>
      this.bindTools(tools).pipe(({ content, tool_calls, usage_metadata }) => {
        return new AIMessageChunk({ content, tool_calls, usage_metadata });
      });
    return Reflect.apply(BaseChatModel.prototype.withStructuredOutput, { bindTools }, args);
  };

  async _generate(messages: BaseMessage[], options: this["ParsedCallOptions"]): Promise<ChatResult> {
    const answer = await this.#answer(toRequest(messages, options, false));
    if (answer.cutAfterTokens !== undefined) throw connectionCut();
    const message = new AIMessage({ content: answer.text, ...toMetadata(answer) });
    for (const { id, name, args: json } of answer.toolCalls) {
      const args = parseArgs(json);
      if (typeof args !== "string") message.tool_calls?.push({ type: "tool_call", id, name, args });
      else message.invalid_tool_calls?.push({ type: "invalid_tool_call", id, name, args, error: "Malformed args." });
    }
    this.#player.count(answer);
    return { generations: [{ text: answer.text, message }] };
  }

  override async *_streamResponseChunks(
    messages: BaseMessage[],
    options: this["ParsedCallOptions"],
    runManager?: CallbackManagerForLLMRun,
  ): AsyncGenerator<ChatGenerationChunk> {
    const request = toRequest(messages, options, true);
    const answer = await this.#answer(request);
    for await (const _ of pacedPings(answer, request.signal)) yield chunkOf({ content: "" });
    for await (const content of pacedTokens(answer, request.signal)) yield* reported(chunkOf({ content }), runManager);
    if (answer.failure) throw answer.failure;
    if (answer.cutAfterTokens !== undefined) throw connectionCut();
    this.#player.count(answer);
    const tool_call_chunks = answer.toolCalls.map((call, index) => ({
      type: "tool_call_chunk" as const,
      index,
      ...call,
    }));
    yield* reported(chunkOf({ content: "", tool_call_chunks, ...toMetadata(answer) }), runManager);
  }

  async #answer(request: ModelRequest): Promise<Answer> {
    const answer = await this.#player.answer(request);
    if (answer.raw !== undefined) throw new SyntaxError(`The model's reply is unreadable: ${answer.raw}`);
    return answer;
  }
}

function toRequest(messages: BaseMessage[], options: ScriptedCallOptions, stream: boolean): ModelRequest {
  const choice = options.tool_choice;
  return {
    messages: messages.map(toModelMessage),
    tools: options.tools ?? [],
    toolChoice:
      typeof choice === "object" ? (choice.function?.name ?? choice.name) : choice === "any" ? "required" : choice,
    stream,
    headers: {},
    signal: options.signal ?? new AbortController().signal,
  };
}

function toModelMessage(message: BaseMessage): ModelMessage {
  const content = { text: message.text, files: filesOf(message) };
  if (ToolMessage.isInstance(message)) return toMessage({ role: "tool", ...content, toolCallId: message.tool_call_id });
  if (!AIMessage.isInstance(message))
    return toMessage({ role: message.type === "system" ? "system" : "user", ...content });
  // Like the providers' clients, this leaves out invalid_tool_calls, so a result for one of those has no call.
  const toolCalls = message.tool_calls?.map(({ id = "", name, args }) => ({ id, name, args }));
  return toMessage({
    role: "assistant",
    ...content,
    toolCalls,
    reasoning: message.additional_kwargs.reasoning_content,
  });
}

function filesOf(message: BaseMessage): ModelFile[] {
  if (typeof message.content === "string") return [];
  return message.contentBlocks.flatMap((block) => {
    if (!("data" in block && "mimeType" in block) || !block.data) return [];
    const { data, mimeType, metadata } = block as ContentBlock.Multimodal.File; // The other kinds have these too.
    const filename = metadata?.filename;
    return {
      mediaType: String(mimeType),
      data: typeof data === "string" ? data : Buffer.from(data ?? []).toString("base64"),
      ...(typeof filename === "string" && { filename }),
    };
  });
}

function toMetadata({ ending, reasoning, usage }: Answer) {
  const cache = {
    ...(usage.cachedTokens > 0 && { cache_read: usage.cachedTokens }),
    ...(usage.cacheWriteTokens > 0 && { cache_creation: usage.cacheWriteTokens }),
  };
  return {
    usage_metadata: {
      input_tokens: usage.inputTokens,
      output_tokens: usage.outputTokens,
      total_tokens: usage.totalTokens,
      ...(Object.keys(cache).length > 0 && { input_token_details: cache }),
      ...(usage.reasoningTokens > 0 && { output_token_details: { reasoning: usage.reasoningTokens } }),
    },
    response_metadata: ending ? { finish_reason: ending === "filtered" ? "content_filter" : ending } : {},
    additional_kwargs: reasoning === undefined ? {} : { reasoning_content: reasoning },
  };
}

function chunkOf(fields: AIMessageChunkFields & { content: string }): ChatGenerationChunk {
  return new ChatGenerationChunk({ text: fields.content, message: new AIMessageChunk(fields) });
}

async function* reported(chunk: ChatGenerationChunk, runManager: CallbackManagerForLLMRun | undefined) {
  yield chunk;
  await runManager?.handleLLMNewToken(chunk.text, undefined, undefined, undefined, undefined, { chunk });
}

function connectionCut(): Error {
  return Object.assign(new Error("The model's reply was cut short."), { code: "ECONNRESET" });
}
