import type { TlsFiles } from "@bradk/core/spi";

/** A provider that a config can name. More may be added. */
export type ModelProvider = "openai" | "azure" | "anthropic" | "ollama" | "deepseek" | "nvidia" | "google";

/** Each provider, with the variables that may hold its key. */
export const KEY_VARIABLES: Record<ModelProvider, readonly string[]> = {
  openai: ["OPENAI_API_KEY"],
  azure: ["AZURE_OPENAI_API_KEY"],
  anthropic: ["ANTHROPIC_API_KEY"],
  ollama: ["OLLAMA_API_KEY"],
  deepseek: ["DEEPSEEK_API_KEY"],
  nvidia: ["NVIDIA_API_KEY", "API_KEY"],
  google: ["GOOGLE_API_KEY", "GEMINI_API_KEY"],
};

/** How long a call may take, and how often it is tried. */
export interface CallLimits {
  /** The longest that the model may send nothing at all. Default 120,000. */
  timeoutMs?: number;
  /** Further attempts after a failure that may pass. Default 2. */
  maxRetries?: number;
}

/** The fields of a {@link ChatModelClientConfig}. */
export interface ChatModelClientConfigFields extends CallLimits {
  provider: ModelProvider;
  /** The model's name, without a provider prefix. */
  model: string;
  /** Default: the provider's own address. */
  baseUrl?: string;
  /** Default: the provider's usual variable. Not needed for Ollama or with `baseUrl`. */
  apiKey?: string | undefined;
  /** Names this client's calls in traces. */
  clientName?: string;
  /** Passed to the provider as it is. Not for `ollama` or `google`. */
  reasoningEffort?: string;
  /** Passed to the provider as it is. Not for `ollama` or `google`. */
  serviceTier?: string;
  /** Which of OpenAI's two APIs to speak. By default the model's name decides, or else the server's refusal. */
  api?: "responses" | "chat-completions";
  temperature?: number;
  /** The most tokens of one reply, its reasoning included. Default: the provider's own, and 64,000 for Anthropic. */
  maxOutputTokens?: number;
  /** The tokens that a request and its reply must fit in. Default: what the provider says, and 32,768 for Ollama. */
  contextWindow?: number;
  /** Laid over the request's body, in the provider's own names. */
  options?: Readonly<Record<string, unknown>>;
  /** Sent with each request. Like the key, they are never printed. */
  headers?: Readonly<Record<string, string>>;
  /** The PEM files of a private CA, and of a client certificate. In code, paths start from the working directory. */
  tls?: Readonly<TlsFiles>;
  /** The models to try in turn when this one fails. Each may be a `ChatModelClientConfig`. */
  fallbacks?: readonly ChatModelClientConfigFields[];
}
