import type { Usage } from "@bradk/core";
import type { BaseChatModel, BindToolsInput } from "@langchain/core/language_models/chat_models";
import type { BaseMessage } from "@langchain/core/messages";
import type { StructuredToolInterface } from "@langchain/core/tools";
import type { ChatModelClientConfig } from "../config/chat-model-client-config.js";
import type { CallLimits } from "../config/config-fields.js";
import type { Middleware } from "./middleware.js";

/** Options of a `ChatModelClient`. Give a `chatModelConfig` or a `chatModel`. Limits here override the config's. */
export type ChatModelClientOptions = CallLimits & {
  /** The system prompt. */
  systemInstructions?: string;
  /** Offered to the model. The client never runs them: a `ReActLoop` does. */
  tools?: readonly StructuredToolInterface[];
  /** Runs around each model call, and around each tool call of a loop that uses this client. */
  middleware?: readonly Middleware[];
  /** The models to try in turn when the first fails. They replace the config's. */
  fallbacks?: readonly (ChatModelClientConfig | BaseChatModel)[];
  /** The tokens that a request to the first model and its reply must fit in. It replaces the config's. */
  contextWindow?: number;
} & (
    | { chatModelConfig: ChatModelClientConfig; chatModel?: undefined }
    | { chatModel: BaseChatModel; chatModelConfig?: undefined }
  );

/** Options of every kind of call. */
export interface CallOptions {
  /** Earlier messages, sent before the input. Never changed. */
  history?: readonly BaseMessage[];
  /** Stops the call. The run's own signal still applies. */
  signal?: AbortSignal;
  /** Replaces the client's instructions for this call. */
  systemInstructions?: string;
  /** Gets what each attempt spent. Not called when a recorded reply is reused. */
  onUsage?: (usage: Usage) => void;
  /** Inside a run, the reply is recorded and reused after a pause or crash. Set to false if you record it yourself. */
  record?: boolean;
  /** Runs around this call, outside the client's own. */
  middleware?: readonly Middleware[];
}

/** Options of `invoke` and `stream`. */
export interface InvokeOptions extends CallOptions {
  /** Replaces the client's tools for this call. */
  tools?: readonly BindToolsInput[];
  /** `"none"` asks for text, even when the history holds tool calls. Default `"auto"`. */
  toolChoice?: "auto" | "none";
  /**
   * The JSON Schema of an object. The reply then either calls tools or is JSON text, which is not checked here and is
   * never the task's live answer. A tool loop sets it, and checks the reply.
   */
  outputSchema?: Record<string, unknown>;
  /** Gets the text as it arrives. A recorded reply arrives in one piece. */
  onToken?: (text: string) => void;
  /**
   * Says that the text so far must be discarded, because the call starts again. Without it, a call whose text has
   * reached `onToken` is never retried and never falls back.
   */
  onRestart?: () => void;
  /** In the node that writes a task's answer, the text is streamed to the caller. Set to false for a draft. */
  answer?: boolean;
}

/** Options of `batch`. */
export interface BatchOptions extends Omit<InvokeOptions, "onToken" | "onRestart" | "answer"> {
  /** The most calls at once. Default 4. */
  concurrency?: number;
}
