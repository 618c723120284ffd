import { ProviderError } from "../../model/provider-rules.js";
import type { ProviderName } from "../../model/server-options.js";
import { anthropic } from "../formats/anthropic.js";
import { google } from "../formats/google.js";
import { ollama } from "../formats/ollama.js";
import { responses } from "../formats/responses.js";
import { anthropicProvider } from "./anthropic.js";
import { deepseekProvider } from "./deepseek.js";
import { geminiCompatibleProvider } from "./gemini-compatible.js";
import { googleProvider } from "./google.js";
import { llamaCppProvider } from "./llama-cpp.js";
import { mistralProvider } from "./mistral.js";
import { nvidiaProvider } from "./nvidia.js";
import { ollamaProvider } from "./ollama.js";
import { azureProvider, openaiProvider } from "./openai.js";
import { openrouterProvider } from "./openrouter.js";
import { chatProvider, type Provider } from "./provider.js";

const PROVIDERS: Record<ProviderName, Provider> = {
  openai: openaiProvider,
  azure: azureProvider,
  deepseek: deepseekProvider,
  "gemini-compatible": geminiCompatibleProvider,
  mistral: mistralProvider,
  openrouter: openrouterProvider,
  nvidia: nvidiaProvider,
  "llama.cpp": llamaCppProvider,
  anthropic: anthropicProvider,
  google: googleProvider,
  ollama: ollamaProvider,
};

const LENIENT = chatProvider({
  model: "scripted",
  basePath: "/v1",
  pathPrefix: /^/,
  otherFormats: [responses, anthropic, ollama, google],
  keyHeaders: ["authorization", "x-api-key", "api-key", "x-goog-api-key"],
  keyInQuery: true,
  keyOptional: true,
  badKey: () => new ProviderError(401, "Incorrect API key provided."),
});

/** The provider of that name, or with no name one that speaks every format and has few rules. */
export function findProvider(name: ProviderName | undefined): Provider {
  if (name === undefined) return LENIENT;
  if (Object.hasOwn(PROVIDERS, name)) return PROVIDERS[name];
  throw new TypeError(`Unknown provider "${name}". Use one of: ${Object.keys(PROVIDERS).join(", ")}.`);
}
