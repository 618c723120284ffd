/** The kinds of project. */
export const TEMPLATES = ["simple", "graph", "no-code", "team"] as const;

/** Where a project keeps its tasks. */
export const STORES = ["memory", "sqlite", "postgres"] as const;

/** For each provider, a model to begin with and the variable of its key. */
export const PROVIDERS = {
  openai: { model: "gpt-4.1-mini", key: "OPENAI_API_KEY" },
  azure: { model: "gpt-4.1-mini", key: "AZURE_OPENAI_API_KEY" },
  anthropic: { model: "claude-haiku-4-5", key: "ANTHROPIC_API_KEY" },
  ollama: { model: "llama3.2", key: undefined },
  deepseek: { model: "deepseek-chat", key: "DEEPSEEK_API_KEY" },
  nvidia: { model: "meta/llama-3.3-70b-instruct", key: "NVIDIA_API_KEY" },
  google: { model: "gemini-2.5-flash", key: "GOOGLE_API_KEY" },
} as const;

/** What a new project is to be. */
export interface Choices {
  template: (typeof TEMPLATES)[number];
  provider: keyof typeof PROVIDERS;
  store: (typeof STORES)[number];
  mcp: boolean;
}

export const DEFAULTS: Choices = { template: "simple", provider: "openai", store: "sqlite", mcp: false };
