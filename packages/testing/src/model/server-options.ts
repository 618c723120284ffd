import type { ScriptOptions } from "./script.js";

/** The providers that the model server can stand in for. */
export type ProviderName =
  | "openai"
  | "azure"
  | "deepseek"
  | "gemini-compatible"
  | "mistral"
  | "openrouter"
  | "nvidia"
  | "llama.cpp"
  | "anthropic"
  | "google"
  | "ollama";

/** Options of {@link startModelServer}. */
export interface ModelServerOptions extends ScriptOptions {
  /** Default: any free port. */
  port?: number;
  /** Serve only this provider's API, and refuse what it refuses. Default: every format, with few rules. */
  provider?: ProviderName;
  /** The model that `env` names. Rules that depend on the model follow the one that each request names. */
  model?: string;
  /** The only key to accept. By default a hosted provider takes any key, but not none. */
  apiKey?: string;
  /** The most tokens that a prompt may have, counted as for `usage`. Ollama cuts a longer one; the others refuse it. */
  contextWindow?: number;
  /** The most tokens that the model writes. A longer text is cut off, and some providers refuse a higher limit. */
  maxOutputTokens?: number;
}
