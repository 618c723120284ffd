import { messageOf, type TlsFiles } from "@bradk/core/spi";
import type { ChatModelClientConfigFields, ModelProvider } from "./config-fields.js";
import { type ModelSources, readEndpoint, readFields, readKey, readModelName, toProvider } from "./environment.js";
import {
  checkApi,
  checkBaseUrl,
  checkCount,
  checkHeaders,
  checkKey,
  checkTls,
  fail,
  resolveLimits,
} from "./field-checks.js";

/** Ollama's own default is as low as 4,096, which a few tool results fill. */
const OLLAMA_CONTEXT_WINDOW = 32_768;

/** Which model to call, and how. It is checked when it is made, and never shows its key when printed. */
export class ChatModelClientConfig {
  readonly provider: ModelProvider;
  /** The model's name, without a provider prefix. */
  readonly model: string;
  /** With no slash at its end. Undefined for the provider's own address. */
  readonly baseUrl?: string;
  /** Names this client's calls in traces. */
  readonly clientName?: string;
  readonly reasoningEffort?: string;
  readonly serviceTier?: string;
  readonly api?: "responses" | "chat-completions";
  readonly temperature?: number;
  readonly maxOutputTokens?: number;
  readonly contextWindow?: number;
  readonly options?: Readonly<Record<string, unknown>>;
  readonly tls?: Readonly<TlsFiles>;
  readonly fallbacks: readonly ChatModelClientConfig[];
  /** The longest that the model may send nothing at all. */
  readonly timeoutMs: number;
  /** Further attempts after a failure that may pass. */
  readonly maxRetries: number;
  readonly #apiKey?: string;
  readonly #headers: Readonly<Record<string, string>>;

  constructor(fields: ChatModelClientConfigFields) {
    this.provider = toProvider(fields.provider, fields.model);
    this.model = fields.model?.trim() || fail("The model's name is empty. Set MODEL, as in MODEL=openai:gpt-4.1-mini.");
    const baseUrl = fields.baseUrl || readEndpoint(this.provider);
    this.baseUrl = baseUrl ? checkBaseUrl(baseUrl) : undefined;
    if (this.provider === "azure" && !baseUrl) {
      fail(
        "The azure provider needs an address. Set AZURE_OPENAI_ENDPOINT or BASE_URL, as in https://NAME.openai.azure.com.",
      );
    }
    this.#headers = checkHeaders(fields.headers);
    this.tls = checkTls(fields.tls);
    this.#apiKey = (fields.apiKey ?? readKey(this.provider))?.trim() || undefined;
    // Azure itself wants a key, or a token in a header.
    const isAzure = this.provider === "azure" && /\.azure\.\w+(\/|$)/.test(this.baseUrl ?? "");
    const isKeyOptional = isAzure ? Object.keys(this.#headers).length > 0 : Boolean(baseUrl);
    checkKey(this.#apiKey, this.provider, this.provider === "ollama" || isKeyOptional);
    this.clientName = fields.clientName;
    this.reasoningEffort = fields.reasoningEffort;
    this.serviceTier = fields.serviceTier;
    if ((this.reasoningEffort || this.serviceTier) && (this.provider === "ollama" || this.provider === "google")) {
      fail(
        `The ${this.provider} provider takes no reasoning effort or service tier. ` +
          "Remove the setting, and give the provider's own under options.",
      );
    }
    this.api = checkApi(fields.api, this.provider);
    this.temperature = fields.temperature;
    if (!(Number(fields.temperature ?? 0) >= 0))
      fail(`The temperature is ${fields.temperature}. Give a number, 0 or more.`);
    this.options = fields.options;
    this.maxOutputTokens = checkCount("maxOutputTokens", fields.maxOutputTokens);
    const { num_ctx = Object(fields.options?.options).num_ctx ?? OLLAMA_CONTEXT_WINDOW } = fields.options ?? {};
    const contextWindow = fields.contextWindow ?? (this.provider === "ollama" ? Number(num_ctx) : undefined);
    this.contextWindow = checkCount("contextWindow", contextWindow);
    this.fallbacks = (fields.fallbacks ?? []).map(toFallback);
    ({ timeoutMs: this.timeoutMs, maxRetries: this.maxRetries } = resolveLimits(fields));
  }

  /**
   * Reads `MODEL`, `MODEL_PROVIDER`, `BASE_URL` and the provider's key, falling back on config.yaml's `model`.
   *
   * @throws A `model_config` error that gives the cause and the fix.
   */
  static fromEnv(options: ModelSources & { clientName?: string } = {}): ChatModelClientConfig {
    return new ChatModelClientConfig({ ...readFields(options), clientName: options.clientName });
  }

  /** Whether a model is named at all, usable or not. A provider or a key alone does not count. */
  static isConfigured(sources: ModelSources = {}): boolean {
    return readModelName(sources) !== undefined;
  }

  /** The key. It is a getter so that `JSON.stringify`, spreading and logging all leave it out. */
  get apiKey(): string | undefined {
    return this.#apiKey;
  }

  /** The configured headers. A getter, as the key is. */
  get headers(): Readonly<Record<string, string>> {
    return this.#headers;
  }
}

function toFallback(fields: ChatModelClientConfigFields): ChatModelClientConfig {
  try {
    return fields instanceof ChatModelClientConfig ? fields : new ChatModelClientConfig(fields);
  } catch (error) {
    return fail(`The fallback ${fields?.model} cannot be used. ${messageOf(error)}`);
  }
}
