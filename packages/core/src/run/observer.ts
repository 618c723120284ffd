import type { CallbackHandlerMethods } from "@langchain/core/callbacks/base";
import { AIMessage, ToolMessage } from "@langchain/core/messages";
import type { LLMResult } from "@langchain/core/outputs";
import { isCommand } from "@langchain/langgraph";
import { BradkError, isControlFlow, isPause } from "../errors.js";
import { jsonIn } from "../json.js";
import { OBSERVED_TAG, RunHandler } from "../langgraph/callback-handlers.js";
import { changeMessage } from "../langgraph/message-contents.js";
import { isProviderFault } from "../model/provider-fault.js";
import { type IncompleteReplyError, incompleteReply } from "../model/reply-ending.js";
import { roundedCall } from "../model/rounded-call.js";
import type { Health } from "../net/health.js";
import type { HealthBoard } from "../net/health-board.js";
import type { Redactor } from "../secrets/redactor.js";
import type { ModelUsage } from "../usage/bill.js";
import { modelUsage, type Prices, priceOf } from "../usage/prices.js";
import type { Budget } from "./budget.js";
import type { RunControl } from "./control.js";
import { type ActivityStart, now, type Output } from "./output.js";
import type { Timeline } from "./timeline.js";

type Arguments<Method extends keyof CallbackHandlerMethods> = Parameters<Required<CallbackHandlerMethods>[Method]>;

/**
 * Sees every model and tool call of one run, through LangChain's inherited callbacks. It bills them, holds them back
 * when the budget or a cancel says so, and reports them as activities.
 */
export class Observer extends RunHandler {
  /** The unfinished replies of models that the graph called by itself. */
  readonly #incomplete: IncompleteReplyError[] = [];
  /** The health of those models, by the id of each call that is under way. */
  readonly #called = new Map<string, Health | undefined>();

  constructor(
    private readonly control: RunControl,
    private readonly budget: Budget,
    private readonly output: Output,
    private readonly timeline: Timeline,
    private readonly redactor: () => Redactor,
    private readonly options: { prices: Prices; health: HealthBoard; traceNodes?: boolean },
  ) {
    super(control.signal, options.traceNodes === true);
  }

  /** Resolves when the call may go ahead. `parent` is its place in the timeline. */
  async startModel(call: Omit<ActivityStart, "type">, parent: string | undefined): Promise<void> {
    if (this.budget.covers("cost") && !priceOf(this.options.prices, call.name)) {
      const problem = `max-cost is set, but the model ${call.name} has no price.`;
      this.control.stop(new BradkError("budget_exceeded", `${problem} Add it under prices in config.yaml.`));
    }
    await this.budget.admit("model");
    this.output.start({ type: "model", ...call });
    this.timeline.start(call.id, {
      kind: "model",
      name: call.name,
      provider: call.provider,
      parent,
      input: call.input,
    });
  }

  endModel(id: string, reply: AIMessage | undefined): void {
    const fields = { output: reply, usage: this.#charge(id, reply?.usage_metadata) };
    this.timeline.end(id, fields);
    this.output.finish(id, fields);
  }

  /** `spent` is what its provider had reported by then. */
  failModel(id: string, error: unknown, spent?: AIMessage["usage_metadata"]): void {
    const usage = this.#charge(id, spent);
    if (usage) this.timeline.fail(id, error, { usage });
    this.output.fail(id, error);
  }

  /** Bills a model call that has started, and returns its usage. */
  #charge(id: string, reported: AIMessage["usage_metadata"]): ModelUsage | undefined {
    const started = this.output.open.get(id);
    if (!started) return undefined;
    const usage = modelUsage(reported, (now() - started.at) / 1000, priceOf(this.options.prices, started.name));
    this.budget.chargeModel(started.name, usage);
    return usage;
  }

  /** The error for an answer that ends in a reply which its model did not finish. */
  incompleteAnswer(answer: string): BradkError | undefined {
    const text = answer.trim();
    return this.#incomplete.find(({ reply }) => (reply.text.trim() ? text.endsWith(reply.text.trim()) : !text));
  }

  protected chainStarted(id: string, parentId: string | undefined, node: string | undefined): void {
    if (node && this.tracesNodes) this.output.start({ type: "node", id, parentId, name: node });
    else this.output.startUnreported(id, parentId);
  }

  override handleChainEnd(_output: unknown, id: string): void {
    this.output.finish(id, {});
  }

  override handleChainError(error: unknown, id: string): void {
    this.output.fail(id, error);
  }

  override async handleChatModelStart(...args: Arguments<"handleChatModelStart">): Promise<void> {
    const [model, [messages], id, parentId, _extra, tags, metadata] = args;
    if (tags?.includes(OBSERVED_TAG)) return;
    const name = String(metadata?.ls_model_name ?? model.id.at(-1));
    const provider = typeof metadata?.ls_provider === "string" ? metadata.ls_provider : undefined;
    const parent = this.timeline.parentIn(metadata);
    await this.startModel({ id, parentId, name, provider, input: messages }, parent);
    this.#called.set(id, this.options.health.model({ id: name, name }));
  }

  override handleLLMEnd({ generations }: LLMResult, id: string): void {
    const generation = generations[0]?.[0];
    const message = generation && "message" in generation ? generation.message : undefined;
    const reply = AIMessage.isInstance(message) ? message : undefined;
    this.#called.get(id)?.report("up");
    this.#called.delete(id);
    if (!this.output.open.has(id)) return;
    this.endModel(id, reply);
    if (!reply) return;
    // LangChain puts the finish reason on the message of a whole reply, but only beside that of a streamed one.
    const { finish_reason } = generation?.generationInfo ?? {};
    if (finish_reason) reply.response_metadata = { finish_reason, ...reply.response_metadata };
    const incomplete = incompleteReply(reply);
    // LangChain makes a call out of whatever arguments had arrived, and the graph would run it.
    const badCall = roundedCall(reply) ?? (reply.tool_calls?.length ? incomplete : undefined);
    if (badCall) this.control.stop(badCall);
    else if (incomplete) this.#incomplete.push(incomplete);
  }

  override handleLLMError(error: unknown, id: string): void {
    const isStopped = this.control.signal.aborted || isControlFlow(error) || /Abort/.test(Object(error).name);
    if (!isStopped && isProviderFault(error)) this.#called.get(id)?.report("down");
    this.#called.delete(id);
    this.failModel(id, error);
  }

  override async handleToolStart(...args: Arguments<"handleToolStart">): Promise<void> {
    const [tool, input, id, parentId, _tags, _metadata, name = String(tool.id.at(-1))] = args;
    await this.budget.admit("tool", () => this.budget.countToolCall(1));
    this.output.start({ type: "tool", id, parentId, name, input: jsonIn(input, input) });
  }

  override handleToolEnd(output: unknown, id: string): void {
    this.#redactErrorResults(output);
    if (!ToolMessage.isInstance(output)) this.output.finish(id, { output });
    else this.output.finish(id, output.status === "error" ? { error: output.text } : { output: output.content });
  }

  override handleToolError(error: unknown, id: string): void {
    // A tool that paused starts again after the reply, and is still one call.
    if (isPause(error)) this.budget.countToolCall(-1);
    // LangChain throws this same error on, so whoever called the tool gets it without secrets.
    this.output.fail(id, this.redactor().error(error));
  }

  /** Removes secrets, in place, from the error results that a tool returned. Any other result is data, and stays. */
  #redactErrorResults(output: unknown): void {
    if (isCommand(output)) {
      for (const message of Object.values(output.update ?? {}).flat(2)) this.#redactErrorResults(message);
    }
    if (!ToolMessage.isInstance(output) || output.status !== "error") return;
    changeMessage(output, this.redactor().value({ content: output.content, artifact: output.artifact }));
  }
}
