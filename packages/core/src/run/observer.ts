import { BaseCallbackHandler } from "@langchain/core/callbacks/base";
import type { Serialized } from "@langchain/core/load/serializable";
import { AIMessage, type BaseMessage, ToolMessage } from "@langchain/core/messages";
import type { LLMResult } from "@langchain/core/outputs";
import { isGraphBubbleUp, type LangGraphRunnableConfig } from "@langchain/langgraph";
import { roundedCall } from "../model/rounded-call.js";
import { BradkError, messageOf } from "../errors.js";
import { type IncompleteReplyError, incompleteReply } from "../model/reply-ending.js";
import { redactErrorResults, redactorOf } from "../secrets/agent-secrets.js";
import { addUsage, agentBill, type ModelUsage, NO_USAGE } from "../usage/bill.js";
import { costOf, priceOf } from "../usage/prices.js";
import type { ActivityEvent } from "./events.js";
import { OBSERVED_TAG } from "./model-call.js";
import type { Run } from "./run.js";

type Metadata = Record<string, unknown> | undefined;
type Start = Pick<ActivityEvent, "type" | "id" | "parentId" | "name" | "input" | "provider">;

const isPause = (error: unknown) => error instanceof Error && isGraphBubbleUp(error);
const now = () => performance.timeOrigin + performance.now();
const count = (value: unknown) => (typeof value === "number" && value > 0 && Number.isFinite(value) ? value : 0);

/**
 * Sees every model and tool call of one run, through LangChain's inherited callbacks. It bills them, holds them back
 * when the budget or a cancel says so, and reports them as events.
 */
export class Observer extends BaseCallbackHandler {
  readonly name = "bradk";
  override awaitHandlers = true;
  readonly #run: Run;
  readonly #open = new Map<string, ActivityEvent>();
  /** For LangChain runs that are not activities: the activity that they are inside. */
  readonly #within = new Map<string, string | undefined>();
  /** The unfinished replies of models that the graph called by itself. */
  readonly #incomplete: IncompleteReplyError[] = [];

  constructor(run: Run) {
    super();
    this.#run = run;
    // LangChain reads this only once a handler has thrown, to print the error on the console and throw it again. A call
    // that is held back because the run has stopped is no fault, so its reason is thrown from here, ahead of the print.
    Object.defineProperty(this, "raiseError", {
      enumerable: false,
      get() {
        run.signal.throwIfAborted();
        return true;
      },
    });
  }

  override copy(): this {
    return this;
  }

  /** The activity that code running under `config` is inside. */
  activityAt({ callbacks }: LangGraphRunnableConfig): string | undefined {
    return this.#resolve(Array.isArray(callbacks) ? undefined : callbacks?.getParentRunId());
  }

  /** A model that a tool calls is not writing the answer. */
  isInsideTool(runId: string | undefined): boolean {
    const activity = this.#open.get(this.#resolve(runId) ?? "");
    return activity !== undefined && (activity.type === "tool" || this.isInsideTool(activity.parentId));
  }

  start(start: Start): void {
    const event: ActivityEvent = { ...start, parentId: this.#resolve(start.parentId), phase: "start", at: now() };
    this.#open.set(start.id, event);
    this.#run.emit(event);
  }

  finish(id: string, fields: Pick<ActivityEvent, "output" | "error" | "paused" | "usage">): void {
    this.#within.delete(id);
    const started = this.#open.get(id);
    if (!started) return;
    this.#open.delete(id);
    const { input: _input, ...identity } = started;
    this.#run.emit({ ...identity, ...fields, phase: "end", at: now() });
  }

  fail(id: string, error: unknown): void {
    this.finish(id, isPause(error) ? { paused: true } : { error: redactorOf(this.#run).text(messageOf(error)) });
  }

  /** Ends, innermost first, whatever the end of the run cut short. */
  closeAll(): void {
    for (const id of [...this.#open.keys()].reverse()) this.fail(id, this.#run.signal.reason ?? "The run ended.");
  }

  // LangChain passes the parent's id fourth and the run's name eighth, whatever its declaration says.
  override handleChainStart(...args: unknown[]): void {
    const [, , id, parent, tags, , , name] = args;
    const parentId = typeof parent === "string" ? parent : undefined;
    const isNode = Array.isArray(tags) && tags.some((tag) => tag.startsWith("graph:step:")) && name !== "__start__";
    if (isNode && this.#run.job.traceNodes) this.start({ type: "node", id: String(id), parentId, name: String(name) });
    else this.#within.set(String(id), this.#resolve(parentId));
  }

  override handleChainEnd(_output: unknown, id: string): void {
    this.finish(id, {});
  }

  override handleChainError(error: unknown, id: string): void {
    this.fail(id, error);
  }

  override async handleChatModelStart(
    model: Serialized,
    [messages]: BaseMessage[][],
    id: string,
    parentId?: string,
    _extra?: Metadata,
    tags?: string[],
    metadata?: Metadata,
  ): Promise<void> {
    if (tags?.includes(OBSERVED_TAG)) return;
    const name = String(metadata?.ls_model_name ?? model.id.at(-1));
    const provider = typeof metadata?.ls_provider === "string" ? metadata.ls_provider : undefined;
    await this.startModel({ id, parentId, name, provider, input: messages });
  }

  /** Resolves when the call may go ahead. */
  async startModel(call: Omit<Start, "type">): Promise<void> {
    const [run, { name }] = [this.#run, call];
    if (run.budget.covers("cost") && !priceOf(run.settings.prices, name)) {
      const fix = "Add it under prices in config.yaml.";
      run.stop(new BradkError("budget_exceeded", `max-cost is set, but the model ${name} has no price. ${fix}`));
    }
    await run.admit("model");
    this.start({ type: "model", ...call });
  }

  override handleLLMEnd({ generations }: LLMResult, id: string): void {
    const generation = generations[0]?.[0];
    const message = generation && "message" in generation ? generation.message : undefined;
    const reply = AIMessage.isInstance(message) ? message : undefined;
    if (!this.#open.has(id)) return;
    this.endModel(id, reply);
    // LangChain puts the finish reason on the message of a whole reply, but only beside that of a streamed one.
    const { finish_reason } = generation?.generationInfo ?? {};
    if (reply && finish_reason) reply.response_metadata = { finish_reason, ...reply.response_metadata };
    const incomplete = reply && incompleteReply(reply);
    const rounded = reply && roundedCall(reply);
    if (rounded) this.#run.stop(rounded);
    if (!incomplete) return;
    // LangChain makes a call out of whatever arguments had arrived, and the graph would run it.
    if (reply.tool_calls?.length) this.#run.stop(incomplete);
    else this.#incomplete.push(incomplete);
  }

  /** The error for an answer that ends in a reply which its model did not finish. */
  incompleteAnswer(answer: string): BradkError | undefined {
    const text = answer.trim();
    return this.#incomplete.find(({ reply }) => (reply.text.trim() ? text.endsWith(reply.text.trim()) : !text));
  }

  endModel(id: string, reply: AIMessage | undefined): void {
    this.finish(id, { output: reply, usage: this.#charge(id, reply?.usage_metadata) });
  }

  override handleLLMError(error: unknown, id: string): void {
    this.failModel(id, error, undefined);
  }

  failModel(id: string, error: unknown, spent: AIMessage["usage_metadata"]): void {
    this.#charge(id, spent);
    this.fail(id, error);
  }

  override async handleToolStart(
    tool: Serialized,
    input: string,
    id: string,
    parentId?: string,
    _tags?: string[],
    _metadata?: Metadata,
    name?: string,
  ): Promise<void> {
    await this.#run.admit("tool", () => this.#run.countToolCall(1));
    this.start({ type: "tool", id, parentId, name: name ?? String(tool.id.at(-1)), input: parsedIfJson(input) });
  }

  override handleToolEnd(output: unknown, id: string): void {
    redactErrorResults(output, this.#run);
    if (!ToolMessage.isInstance(output)) this.finish(id, { output });
    else this.finish(id, output.status === "error" ? { error: output.text } : { output: output.content });
  }

  override handleToolError(error: unknown, id: string): void {
    // A tool that paused starts again after the reply, and is still one call.
    if (isPause(error)) this.#run.countToolCall(-1);
    // LangChain throws this same error on, so whoever called the tool gets it without secrets.
    this.fail(id, redactorOf(this.#run).error(error));
  }

  #resolve(runId: string | undefined): string | undefined {
    return runId === undefined || this.#open.has(runId) ? runId : this.#within.get(runId);
  }

  #charge(id: string, reported: AIMessage["usage_metadata"]): ModelUsage | undefined {
    const started = this.#open.get(id);
    if (!started) return undefined;
    const [inputTokens, outputTokens] = [count(reported?.input_tokens), count(reported?.output_tokens)];
    const totalTokens = count(reported?.total_tokens) || inputTokens + outputTokens;
    const plain = addUsage(NO_USAGE, {
      inputTokens,
      outputTokens,
      totalTokens,
      inferenceTime: (now() - started.at) / 1000,
    });
    const usage: ModelUsage = { ...plain };
    const { cache_read: cached, cache_creation: written } = reported?.input_token_details ?? {};
    const reasoning = reported?.output_token_details?.reasoning;
    // Some LangChain packages add up a count that each chunk repeats. More than the input cannot have been cached.
    if (count(cached) + count(written) <= inputTokens) {
      if (count(cached)) usage.cachedTokens = cached;
      if (count(written)) usage.cacheWriteTokens = written;
    }
    if (count(reasoning)) usage.reasoningTokens = reasoning;
    const price = priceOf(this.#run.settings.prices, started.name);
    if (price) usage.cost = costOf(usage, price);
    this.#run.charge({
      ...agentBill(this.#run.agent.name, plain),
      byModel: { [started.name]: usage },
      cost: usage.cost,
    });
    return usage;
  }
}

function parsedIfJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
