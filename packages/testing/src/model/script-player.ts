import { once } from "node:events";
import { checkRequest, ProviderError, refuse } from "./provider-rules.js";
import type { ModelReply, ModelRequest, ModelScript, ScriptOptions, ScriptUsage } from "./script.js";

/** A reply with its defaults filled in. Tool arguments are JSON text, which may be broken. */
export interface Answer extends Pick<ModelReply, "tokenDelayMs" | "cutAfterTokens" | "hang" | "raw"> {
  text: string;
  toolCalls: { id: string; name: string; args: string }[];
  usage: ScriptUsage & { cachedTokens: number; reasoningTokens: number };
}

/** Plays a script, for the in-process model and the server alike. */
export class ScriptPlayer {
  readonly requests: ModelRequest[] = [];
  readonly usage: ScriptUsage = { inputTokens: 0, outputTokens: 0, totalTokens: 0 };
  #played = 0;
  #toolCalls = 0;

  constructor(
    private readonly script: ModelScript,
    private readonly options: ScriptOptions = {},
  ) {}

  /** Checks the request and resolves when its reply is due. Rejects on a scripted error or a hang-up. */
  async answer(request: ModelRequest): Promise<Answer> {
    const { signal } = request;
    signal.throwIfAborted();
    if (this.options.keepRequests !== false) this.requests.push(request);
    checkRequest(request);
    const next = await this.#next(request);
    const reply = typeof next === "string" ? { text: next } : next;

    if (reply.delayMs) await sleep(reply.delayMs, signal);
    if (reply.hang && !(request.stream && reply.cutAfterTokens !== undefined)) await hang(signal);
    signal.throwIfAborted();
    if (reply.error) {
      const { status, message = `Scripted error ${status}.`, retryAfter } = reply.error;
      throw new ProviderError(status, message, retryAfter);
    }

    const text = reply.text ?? "";
    const toolCalls = (reply.toolCalls ?? []).map(({ name, args = {}, id }) => ({
      id: id ?? `call_${++this.#toolCalls}`,
      name,
      args: typeof args === "string" ? args : JSON.stringify(args),
    }));
    const spent = reply.usage ?? {
      inputTokens: request.messages.reduce((sum, message) => sum + tokenize(message.text).length, 0),
      outputTokens: tokenize(text).length + toolCalls.length,
    };
    const totalTokens = spent.inputTokens + spent.outputTokens;
    return { ...reply, text, toolCalls, usage: { cachedTokens: 0, reasoningTokens: 0, ...spent, totalTokens } };
  }

  /** Counts an answer that was sent whole. */
  count({ usage }: Answer): void {
    this.usage.inputTokens += usage.inputTokens;
    this.usage.outputTokens += usage.outputTokens;
    this.usage.totalTokens += usage.totalTokens;
  }

  async #next(request: ModelRequest): Promise<string | ModelReply> {
    const { script } = this;
    const number = ++this.#played;
    const reply = typeof script === "function" ? await script(request) : script[number - 1];
    // Status 400, so that no client hides a script's mistake behind retries.
    return reply ?? refuse(`The model's script has no reply for request ${number}. Add one to the script.`);
  }
}

/** The answer's text at the scripted pace, up to the scripted cut or stall. */
export async function* pacedTokens(answer: Answer, signal: AbortSignal): AsyncGenerator<string> {
  for (const token of tokenize(answer.text).slice(0, answer.cutAfterTokens)) {
    if (answer.tokenDelayMs) await sleep(answer.tokenDelayMs, signal);
    signal.throwIfAborted();
    yield token;
  }
  if (answer.hang) await hang(signal);
}

/** Tool arguments as an object, or the text itself when it is not a JSON object. */
export function parseArgs(json: string): Record<string, unknown> | string {
  try {
    const value = JSON.parse(json);
    return typeof value === "object" && value !== null && !Array.isArray(value) ? value : json;
  } catch {
    return json;
  }
}

function tokenize(text: string): string[] {
  return text.match(/\s*\S+|\s+/g) ?? [];
}

async function hang(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await once(signal, "abort");
  signal.throwIfAborted();
}

// On the global timer, so that a test's fake timers apply. The caller checks the signal afterwards.
function sleep(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const finish = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", finish);
      resolve();
    };
    const timer = setTimeout(finish, signal.aborted ? 0 : ms);
    signal.addEventListener("abort", finish);
  });
}
