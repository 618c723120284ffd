import { BradkError } from "@bradk/core";
import { type CallLimits, resolveLimits } from "./call-limits.js";
import { type ModelSources, readFields, readKey, readModelName, toProvider } from "./environment.js";
import { KEY_VARIABLES, type ModelProvider } from "./provider-names.js";

/** The fields of a {@link ChatModelClientConfig}. */
export interface ChatModelClientConfigFields extends CallLimits {
  provider: ModelProvider;
  /** The model's name, without a provider prefix. */
  model: string;
  /** Default: the provider's own address. */
  baseUrl?: string;
  /** Default: the provider's usual variable. Not needed for Ollama or with `baseUrl`. */
  apiKey?: string;
  /** Names this client's calls in traces. */
  clientName?: string;
  /** Passed to the provider as it is. Not for `ollama` or `google`. */
  reasoningEffort?: string;
  /** Passed to the provider as it is. Not for `ollama` or `google`. */
  serviceTier?: string;
}

const PLACEHOLDER = /^<.*>$|^\$\{.*\}$|\byour[-_ ].*key|^change[-_]?me$|^(sk-)?x{3,}$|(\.\.\.|…)$/i;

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
  /** The longest wait for a reply, or for the next piece of a streamed one. */
  readonly timeoutMs: number;
  /** Further attempts after a failure that may pass. */
  readonly maxRetries: number;
  readonly #apiKey?: string;

  constructor(fields: ChatModelClientConfigFields) {
    this.provider = toProvider(fields.provider, fields.model);
    this.model = fields.model?.trim() || fail("The model's name is empty. Set MODEL, as in MODEL=openai:gpt-4.1-mini.");
    this.baseUrl = fields.baseUrl ? checkBaseUrl(fields.baseUrl) : undefined;
    this.#apiKey = (fields.apiKey ?? readKey(this.provider))?.trim() || undefined;
    checkKey(this.#apiKey, this.provider, this.provider === "ollama" || this.baseUrl !== undefined);
    this.clientName = fields.clientName;
    this.reasoningEffort = fields.reasoningEffort;
    this.serviceTier = fields.serviceTier;
    if ((this.reasoningEffort || this.serviceTier) && (this.provider === "ollama" || this.provider === "google")) {
      fail(
        `The ${this.provider} provider takes no reasoning effort or service tier. ` +
          "Remove the setting, or pass your own LangChain model as chatModel.",
      );
    }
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
}

function fail(message: string): never {
  throw new BradkError("model_config", message);
}

// These messages never quote the address, which may hold a secret.
function checkBaseUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  const name = "BASE_URL (model.base_url in config.yaml)";
  if (url?.protocol !== "http:" && url?.protocol !== "https:") {
    fail(`${name} is not an http or https address. Write it in full, as in http://localhost:8080/v1.`);
  }
  if (url.username || url.password || url.search || url.hash) {
    fail(`${name} holds credentials, a query or a fragment. Remove them, and give any key in the provider's variable.`);
  }
  return url.href.replace(/\/+$/, "");
}

function checkKey(key: string | undefined, provider: ModelProvider, optional: boolean): void {
  const name = KEY_VARIABLES[provider].join(" or ");
  if (key === undefined) {
    if (!optional)
      fail(`The ${provider} provider needs a key. Set ${name}, or set BASE_URL to a server that needs none.`);
  } else if (PLACEHOLDER.test(key)) {
    fail(`${name} is still a placeholder. Set it to a real key${optional ? ", or remove it if none is needed" : ""}.`);
  } else if (/[^\x20-\x7e]/.test(key)) {
    fail(`${name} holds a line break or another character that no key has. Copy the key again.`);
  }
}
