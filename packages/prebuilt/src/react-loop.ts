import { type AgentState, BradkError, type Part, type ValueFor, type ValueOf, type ValueSchema } from "@bradk/core";
import { previewState, rememberField } from "@bradk/core/calls";
import type { ChatModelClient, Middleware } from "@bradk/llm";
import { type BaseMessage, HumanMessage } from "@langchain/core/messages";
import { withUnfinishedTurns } from "./loop/history.js";
import { type LoopLimits, type LoopSettings, loopSettings } from "./loop/loop-options.js";
import { runToolLoop } from "./loop/tool-loop.js";
import type { ToolOutcome } from "./loop/tool-outcomes.js";
import { type ToolSource, type Toolset, toolsetLoader } from "./loop/toolset.js";
import { checkedInput, type LoopSchemas, loopSchemas, type TurnInput } from "./loop/typed-turn.js";
import { PrebuiltWorkflow } from "./prebuilt-workflow.js";
import { checkKeys, type ReadableKey, replacerFor, updateOf, type WritableKey } from "./state-keys.js";

/** Options of a `ReActLoop`. */
export interface ReActLoopOptions<
  S extends object,
  Input extends ValueSchema | undefined = undefined,
  Output extends ValueSchema | undefined = undefined,
> extends LoopLimits {
  /** The graph's state, as `AgentState.define` returned it. */
  state: AgentState<S>;
  /** The model, its instructions and its tools. */
  chatModelClient: ChatModelClient;
  /** What the field of `inputKey` has to fit. If it does not, the task is rejected before any model call. */
  inputSchema?: Input;
  /** Makes the loop end in a value that fits this schema, in place of text. */
  outputSchema?: Output;
  /** The field that holds what to ask: text, a `HumanMessage`, or the value of `inputSchema`. */
  inputKey: NoInfer<ReadableKey<S, Input extends ValueSchema ? ValueFor<Input> : string | BaseMessage>>;
  /** The field that gets the answer: text, or the value of `outputSchema`. */
  outputKey: NoInfer<WritableKey<S, Output extends ValueSchema ? ValueOf<Output> : string>>;
  /** The field that gets what became of each tool call of this turn, in their order. */
  toolOutcomesKey?: NoInfer<WritableKey<S, ToolOutcome[]>>;
  /** The field that holds the history. With checkpoints on, it carries over to the conversation's next turn. */
  messagesKey?: NoInfer<WritableKey<S, BaseMessage[]> & ReadableKey<S, BaseMessage[]>>;
  /** The field where `toTaskResult` finds the loop's progress. Without it, progress goes straight to the caller. */
  statusKey?: NoInfer<WritableKey<S, string>>;
  /** Names the loop's recorded steps. Loops that run side by side within one node need different names. */
  loopName?: string;
  /** Tools on top of the client's own, such as `() => config.listTools()`. */
  tools?: ToolSource;
  /** Runs around each model call and tool call, outside the client's own. */
  middleware?: readonly Middleware[];
}

/**
 * A node that lets a model call tools until it has an answer.
 *
 * @example
 * const loop = new ReActLoop({ state: MyState, chatModelClient, inputKey: "query", outputKey: "response" });
 * this.graphBuilder.addNode("generation", loop.asRunnable());
 */
export class ReActLoop<
  S extends object,
  Input extends ValueSchema | undefined = undefined,
  Output extends ValueSchema | undefined = undefined,
> extends PrebuiltWorkflow<S> {
  readonly #options: ReActLoopOptions<S, Input, Output>;
  readonly #schemas: LoopSchemas;
  readonly #owner: string;
  readonly #settings: LoopSettings;
  readonly #tools: () => Promise<Toolset>;
  readonly #replaceHistory: ((messages: BaseMessage[]) => unknown) | undefined;

  constructor(options: ReActLoopOptions<S, Input, Output>) {
    super();
    const { state, chatModelClient, loopName, messagesKey } = options;
    this.#options = { ...options };
    this.#owner = loopName ? `ReActLoop "${loopName}"` : "ReActLoop";
    this.#schemas = loopSchemas(this.#owner, options);
    const isObject = Object(options.outputSchema).type === "object";
    checkKeys(this.#owner, state, {
      inputKey: { key: options.inputKey },
      outputKey: { key: options.outputKey, writes: isObject ? "an object" : this.#schemas.form ? "a value" : "text" },
      toolOutcomesKey: { key: options.toolOutcomesKey, writes: "a list", optional: true },
      messagesKey: { key: messagesKey, writes: "a list of messages", optional: true },
      statusKey: { key: options.statusKey, writes: "text", optional: true },
    });
    if (!Array.isArray(chatModelClient?.tools)) {
      const fix = "Wrap a LangChain model: new ChatModelClient({ chatModel }).";
      throw new BradkError("invalid_graph", `${this.#owner}: chatModelClient is not a ChatModelClient. ${fix}`);
    }
    this.#settings = loopSettings(this.#owner, options, options.middleware);
    this.#tools = toolsetLoader(chatModelClient.tools, options.tools);
    this.#replaceHistory = messagesKey && replacerFor(state, messagesKey);
  }

  protected async run(state: S): Promise<Partial<S>> {
    const { chatModelClient: client, outputKey, messagesKey, statusKey, loopName = "loop" } = this.#options;
    const { form } = this.#schemas;
    const history = messagesKey && state[messagesKey];
    if (messagesKey) rememberField(messagesKey);
    const { answer, messages, outcomes } = await runToolLoop({
      ...this.#settings,
      name: loopName,
      client,
      form,
      instructions: client.systemInstructions,
      ...this.#inputIn(state),
      history: messagesKey ? withUnfinishedTurns(Array.isArray(history) ? history : []) : [],
      tools: await this.#tools(),
      status: (text) => (statusKey ? previewState({ ...state, [statusKey]: text }) : this.status(text)),
    });
    return updateOf<S>(
      [outputKey, form ? JSON.parse(answer) : answer],
      [this.#options.toolOutcomesKey, outcomes],
      [messagesKey, this.#replaceHistory?.(messages)],
    );
  }

  #inputIn(state: S): TurnInput {
    const { inputKey } = this.#options;
    const input = state[inputKey];
    const part: Part = typeof input === "string" ? { kind: "text", text: input } : { kind: "data", data: input };
    if (this.#schemas.input) return checkedInput([part], this.#schemas.input);
    if (typeof input === "string") return { input: new HumanMessage(input) };
    if (HumanMessage.isInstance(input)) return { input };
    const problem = `the field "${inputKey}" holds neither text nor a HumanMessage`;
    throw new BradkError("invalid_state", `${this.#owner}: ${problem}. Set it before the loop runs.`);
  }
}
