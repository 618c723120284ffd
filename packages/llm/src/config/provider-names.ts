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

/** The providers, for error messages. */
export const PROVIDER_LIST = Object.keys(KEY_VARIABLES).join(", ");

/** Whether a lower-case name is a provider's. */
export function isProvider(name: string): name is ModelProvider {
  return Object.hasOwn(KEY_VARIABLES, name);
}
