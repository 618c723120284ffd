import {
  type AgentInput,
  BradkError,
  type CompileOptions,
  currentRun,
  isControlFlow,
  type Part,
  type Runner,
  type ValueSchema,
} from "@bradk/core";
import { namedFiles, recordedCall, setupScope, type TypedValue, withAmbientConfig } from "@bradk/core/calls";
import { digest } from "@bradk/core/spi";
import { ChatModelClient, ChatModelClientConfig } from "@bradk/llm";
import { toJsonSchema } from "@langchain/core/utils/json_schema";
import { getConfig } from "@langchain/langgraph";
import { type LoopSettings, loopSettings } from "../loop/loop-options.js";
import { runToolLoop } from "../loop/tool-loop.js";
import { type Toolset, toolsetLoader } from "../loop/toolset.js";
import { checkedInput, type LoopSchemas, loopSchemas, valuePart } from "../loop/typed-turn.js";
import type { AgentAnswer, AgentMessage, AgentOptions, AgentRunOptions } from "./agent-options.js";
import { loopListeners } from "./callbacks.js";
import { ConversationGraph, type Respond } from "./conversation-graph.js";
import { runStandalone } from "./run-standalone.js";

const TOOL_INFO = "{name}: {description}\nInput schema: {input_schema}";

/**
 * A model with tools and instructions, and no graph to write. Call `run`, or serve it as the `graph` of an
 * `AgentApplication`.
 *
 * @example
 * const agent = new Agent({ llm, tools: [searchWeb], instructions: "You are a helpful assistant." });
 * console.log(await agent.run("What is new in TypeScript?"));
 *
 * @example
 * const triage = new Agent({ llm, tools: [readAlarms], inputSchema: Alarm, outputSchema: Report });
 * const { severity } = await triage.run({ cell: "north" });
 */
export class Agent<
  Input extends ValueSchema | undefined = undefined,
  Output extends ValueSchema | undefined = undefined,
> {
  /** As given. With these, an `Agent` can be handed to `remoteAgent` as a worker's schemas. */
  readonly inputSchema: Input;
  readonly outputSchema: Output;
  readonly #options: AgentOptions<Input, Output>;
  readonly #schemas: LoopSchemas;
  readonly #settings: LoopSettings;
  #respond: Respond | undefined;

  constructor(options: AgentOptions<Input, Output> = {}) {
    // A schema that is left out is inferred as undefined.
    this.inputSchema = options.inputSchema as Input;
    this.outputSchema = options.outputSchema as Output;
    this.#schemas = loopSchemas("Agent", options);
    this.#options = { ...options };
    this.#settings = loopSettings("Agent", options.config ?? {}, options.middleware);
    // The served agent's config.yaml and environment can be seen only now, and not later from a node.
    if (setupScope()) this.#respond = this.#prepare();
  }

  /**
   * Returns the answer to one message, and remembers nothing. Called from a node or a tool, it is part of that task:
   * the task pays for it, cancels it, and gets its questions.
   *
   * @throws A `BradkError` that says why there is no answer.
   */
  async run(message: AgentMessage<Input>, { signal }: AgentRunOptions = {}): Promise<AgentAnswer<Output>> {
    const answer = await this.#answer({ parts: this.#partsOf(message) }, signal);
    // The loop has checked a typed answer, and any other is text.
    return (this.#schemas.form ? JSON.parse(answer) : answer) as AgentAnswer<Output>;
  }

  /** Returns a runner, which streams, and remembers each conversation when the config has checkpoints on. */
  compile(options?: CompileOptions): Promise<Runner> {
    return new ConversationGraph(() => this.#prepare(this.#schemas.input), this).compile(options);
  }

  #partsOf(message: unknown): Part[] {
    const read = this.#schemas.input?.check(message);
    if (read && "value" in read) return [valuePart(read.value)];
    if (read)
      throw new BradkError(
        "invalid_input",
        `Agent.run got a value that does not fit its inputSchema (${read.problem}).`,
      );
    if (typeof message === "string") return [{ kind: "text", text: message }];
    if (Array.isArray(message)) return message;
    throw new BradkError("invalid_input", "Agent.run needs a message. Give it text, or a list of parts.");
  }

  async #answer(input: AgentInput, signal: AbortSignal | undefined): Promise<string> {
    this.#respond ??= this.#prepare();
    const respond = this.#respond;
    if (!currentRun()) {
      // A runner of its own, so that a question which nobody answers leaves nothing behind.
      const runner = await new ConversationGraph(() => respond).compile();
      return runStandalone(runner, input, this.#options.callbacks, signal);
    }
    // Named for its input, so that concurrent runs each find their own record after a pause.
    const { form } = this.#schemas;
    const call = {
      kind: "agent",
      name: `agent ${digest(this.#options.instructions, input.parts, ...(form ? [form.schema] : []))}`,
      gist: input.parts.map((part) => (part.kind === "text" ? part.text : digest(part))).join(" "),
    };
    return recordedCall(call, async () => (await withSignal(signal, () => respond(input, []))).answer);
  }

  /** `toCheck` is the input schema, for messages that have not been through `run`. */
  #prepare(toCheck?: TypedValue): Respond {
    const { llm, config = {}, callbacks } = this.#options;
    const client = clientFor(llm);
    const { instructions = client.systemInstructions } = this.#options;
    const loadTools = toolsetLoader(client.tools, this.#options.tools);
    return async (input, history) => {
      const tools = await loadTools();
      const { answer, messages } = await runToolLoop({
        ...this.#settings,
        ...loopListeners(callbacks),
        name: "agent",
        client,
        form: this.#schemas.form,
        tools,
        history,
        ...checkedInput(input.parts, toCheck),
        files: input === currentRun()?.input ? [] : namedFiles(input.parts),
        instructions: config.exposeToolsToSystemPrompt
          ? withToolInfo(instructions, tools, config.toolInfoFormat)
          : instructions,
        status: (text) => currentRun()?.status(text),
      });
      return { answer, messages };
    };
  }
}

function clientFor(llm: AgentOptions["llm"] = ChatModelClientConfig.fromEnv()): ChatModelClient {
  if (typeof llm === "object" && llm !== null) {
    if ("getLsParams" in llm) return new ChatModelClient({ chatModel: llm });
    if ("invokeStructured" in llm) return llm;
    if (llm instanceof ChatModelClientConfig) return new ChatModelClient({ chatModelConfig: llm });
    if ("provider" in llm) return new ChatModelClient({ chatModelConfig: new ChatModelClientConfig(llm) });
  }
  const fix = 'Give a LangChain chat model, or a config such as { provider: "openai", model: "gpt-4.1-mini" }.';
  throw new BradkError("model_config", `The agent's llm is not a model. ${fix}`);
}

/** The instructions, followed by a description of each tool. */
function withToolInfo(instructions: string | undefined, tools: Toolset, format = TOOL_INFO) {
  if (tools.size === 0) return instructions;
  const described = [...tools.values()].map((tool) =>
    // In one pass, so that braces in a description stay as they are.
    format.replace(/\{(name|description|input_schema)\}/g, (_, field: "name" | "description" | "input_schema") =>
      field === "input_schema" ? JSON.stringify(toJsonSchema(tool.schema)) : tool[field],
    ),
  );
  return [instructions, "You can call these tools:", ...described].filter(Boolean).join("\n\n");
}

/** Makes the model and tool calls in `work` stop at `signal` too. The task around them goes on. */
async function withSignal<T>(signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
  if (!signal) return work();
  const config = getConfig();
  const merged = config.signal ? AbortSignal.any([config.signal, signal]) : signal;
  try {
    return await withAmbientConfig({ ...config, signal: merged }, work);
  } catch (error) {
    if (!signal.aborted || config.signal?.aborted || isControlFlow(error)) throw error;
    throw new BradkError("canceled", "The agent's run was canceled by its signal.", { cause: signal.reason });
  }
}
