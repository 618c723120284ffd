import type { Part, Question, ValueFor, ValueOf, ValueSchema } from "@bradk/core";
import type { ChatModelClient, ChatModelClientConfig, ChatModelClientConfigFields, Middleware } from "@bradk/llm";
import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import type { BaseMessage, ToolCall, ToolMessage } from "@langchain/core/messages";
import type { LoopLimits } from "../loop/loop-options.js";
import type { ToolSource } from "../loop/toolset.js";

/** What `Agent.run` takes: the value of the input schema, or with none text or parts. */
export type AgentMessage<Input> = Input extends ValueSchema ? ValueFor<Input> : string | Part[];

/** What `Agent.run` returns: the value of the output schema, or with none text. */
export type AgentAnswer<Output> = Output extends ValueSchema ? ValueOf<Output> : string;

/** Options of an `Agent`. */
export interface AgentOptions<
  Input extends ValueSchema | undefined = undefined,
  Output extends ValueSchema | undefined = undefined,
> {
  /** Default: what `MODEL` names, or config.yaml for an agent that is served or made in a graph's `setup`. */
  llm?: ChatModelClientConfig | ChatModelClientConfigFields | BaseChatModel | ChatModelClient;
  /** A list, or a function that is called for each run. They are added to those of a `ChatModelClient`. */
  tools?: ToolSource;
  /** The system prompt. */
  instructions?: string;
  /** What a caller has to send: a zod schema or a JSON Schema. Anything else is rejected before any model call. */
  inputSchema?: Input;
  /** Makes the answer a value that fits this schema, in place of text. A caller gets it as one data part. */
  outputSchema?: Output;
  /** Runs around each model call and tool call, outside those of a `ChatModelClient`. */
  middleware?: readonly Middleware[];
  /** The loop's limits and prompt. This is not the `AgentConfig` of config.yaml. */
  config?: LoopLimits & {
    /** Also describes the tools in the system prompt, which helps some small models. Default false. */
    exposeToolsToSystemPrompt?: boolean;
    /** How each tool is described there. `{name}`, `{description}` and `{input_schema}` are filled in. */
    toolInfoFormat?: string;
  };
  callbacks?: AgentCallbacks;
}

/** Watches an `Agent` work. Only `onQuestion` is waited for; if one of the others throws, that is logged. */
export interface AgentCallbacks {
  /** Gets the user's message, each reply and each tool result. */
  onMessage?(message: BaseMessage): void;
  /** Gets the model's text as it arrives. With an `outputSchema` it gets none. */
  onToken?(text: string): void;
  /** Says that the text so far must be discarded: the model failed or was cut off, and the reply starts again. */
  onRestart?(): void;
  /** Gets each call that the model asks for, before any approval. */
  onToolCall?(call: ToolCall): void;
  /** Gets each call's result. Its `status` is `"error"` for a call that failed or was refused. */
  onToolResult?(result: ToolMessage): void;
  /**
   * Returns the answer to a tool's question, or true or false for an approval. It is used when `run` stands alone:
   * a served agent, and one that runs inside another, ask their caller.
   */
  onQuestion?(question: Question): unknown;
}

/** Options of `Agent.run`. */
export interface AgentRunOptions {
  /** Cancels the run. */
  signal?: AbortSignal;
}
