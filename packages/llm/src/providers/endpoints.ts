import type { ChatModelClientConfig } from "../config/chat-model-client-config.js";
import type { ModelProvider } from "../config/config-fields.js";
import type { Adjustments } from "./formats/adjustments.js";
import { anthropic } from "./formats/anthropic.js";
import { chatCompletions } from "./formats/chat-completions.js";
import { gemini } from "./formats/gemini.js";
import { ollama } from "./formats/ollama.js";
import { responses } from "./formats/responses.js";
import type { WireFormat } from "./formats/wire-format.js";

interface Endpoint {
  /** The provider's own address, and the variable that its SDK lets replace it. */
  url: string;
  variable?: string;
  /** Turns an address, in any of the ways that people write it, into the one that the format's paths follow. */
  base?(url: string): string;
  /** The header that takes the bare key. By default it is a bearer token. */
  keyHeader?: string;
  /** By default one of OpenAI's two. */
  format?: WireFormat;
}

const ENDPOINTS: Record<ModelProvider, Endpoint> = {
  openai: { url: "https://api.openai.com/v1", variable: "OPENAI_BASE_URL" },
  azure: { url: "", base: (url) => `${url.replace(/\/openai(\/.*)?$|\/v1$/, "")}/openai/v1`, keyHeader: "api-key" },
  deepseek: { url: "https://api.deepseek.com" },
  nvidia: { url: "https://integrate.api.nvidia.com/v1" },
  anthropic: {
    url: "https://api.anthropic.com",
    variable: "ANTHROPIC_BASE_URL",
    base: (url) => url.replace(/\/v1$/, ""),
    keyHeader: "x-api-key",
    format: anthropic,
  },
  google: {
    url: "https://generativelanguage.googleapis.com",
    base: (url) => url.replace(/\/v1(beta)?$/, ""),
    keyHeader: "x-goog-api-key",
    format: gemini,
  },
  ollama: {
    url: "http://127.0.0.1:11434",
    variable: "OLLAMA_BASE_URL",
    base: (url) => url.replace(/\/(v1|api)$/, ""),
    format: ollama,
  },
};

/** The address that a format's paths follow. */
export function baseUrlOf({ provider, baseUrl }: ChatModelClientConfig): string {
  const { url, variable, base } = ENDPOINTS[provider];
  const given = baseUrl ?? ((variable && process.env[variable]?.trim().replace(/\/+$/, "")) || url);
  return base?.(given) ?? given;
}

/** The key's header, and the configured ones, which win. */
export function credentialsOf({ provider, apiKey, headers }: ChatModelClientConfig): Record<string, string> {
  const { keyHeader } = ENDPOINTS[provider];
  const { OPENAI_ORG_ID, OPENAI_ORGANIZATION, OPENAI_PROJECT_ID } = provider === "openai" ? process.env : {};
  const all = Object.entries({
    [keyHeader ?? "authorization"]: apiKey && (keyHeader ? apiKey : `Bearer ${apiKey}`),
    "openai-organization": OPENAI_ORGANIZATION ?? OPENAI_ORG_ID,
    "openai-project": OPENAI_PROJECT_ID,
    ...headers,
  });
  return Object.fromEntries(all.flatMap(([name, value]) => (value ? [[name.toLowerCase(), value]] : [])));
}

/** The format to speak. */
export function formatOf(config: ChatModelClientConfig, adjustments: Adjustments): WireFormat {
  const api = adjustments.api ?? (needsResponses(config) ? "responses" : "chat-completions");
  return ENDPOINTS[config.provider].format ?? (api === "responses" ? responses : chatCompletions);
}

/**
 * From GPT-5.4 on, Chat Completions refuses function tools together with reasoning, which from GPT-5.6 on is the
 * default. Some other models are not served there at all. A gateway may put a prefix before the name.
 */
function needsResponses({ provider, model, reasoningEffort }: ChatModelClientConfig): boolean {
  if (provider !== "openai" && provider !== "azure") return false;
  const name = model.toLowerCase().replace(/^.*[/:](?=gpt-|o\d|codex)/, "");
  if (/^(gpt-\d|o\d).*-(pro|codex|deep-research)\b|^codex-/.test(name)) return true;
  // Azure writes GPT-3.5 as gpt-35.
  const [, major = 0, minor = 0] = /^gpt-(\d)(?:\.(\d+))?\b/.exec(name)?.map((part) => Number(part ?? 0)) ?? [];
  const reasons = reasoningEffort !== undefined && reasoningEffort !== "none";
  return major > 5 || (major === 5 && minor >= (reasons ? 4 : 6));
}
