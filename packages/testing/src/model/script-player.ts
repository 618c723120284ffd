import { isObject } from "../wire/json.js";
import { countInput, countTokens, tokenize } from "./messages.js";
import { checkRequest, insufficientQuota, ProviderError, refuse } from "./provider-rules.js";
import type { ModelReply, ModelRequest, ModelScript, ScriptOptions, ScriptUsage } from "./script.js";

/** A reply with its defaults filled in. Tool arguments are JSON text, which may be broken. */
export interface Answer extends Omit<ModelReply, "error" | "delayMs"> {
  text: string;
  toolCalls: { id: string; name: string; args: string }[];
  usage: Required<NonNullable<ModelReply["usage"]>> & ScriptUsage;
  /** The error that a stream reports after `text`. */
  failure?: ProviderError;
}

/** How the model that is being played differs from the plain one. */
export interface ModelTraits {
  /** Throws to refuse the request. Default: the checks that every provider makes. */
  check?(request: ModelRequest): void;
  newCallId?(): string | undefined;
  quotaError?(): ProviderError;
  /** Text past this many tokens is cut off. */
  outputLimit?: number;
  cacheUsage?(inputTokens: number): { cachedTokens: number; cacheWriteTokens: number } | undefined;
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
  async answer(request: ModelRequest, traits: ModelTraits = {}): Promise<Answer> {
    const { signal, stream } = request;
    signal.throwIfAborted();
    if (this.options.keepRequests !== false) this.requests.push(request);
    (traits.check ?? checkRequest)(request);
    const next = await this.#next(request);
    const reply = typeof next === "string" ? { text: next } : withTypedAnswer(next, request);
    const answer = this.#fillIn(reply, request, traits);

    const writingMs = stream ? 0 : (reply.pingMs ?? 0) + (reply.tokenDelayMs ?? 0) * countTokens(answer.text);
    const waitMs = (reply.delayMs ?? 0) + writingMs;
    if (waitMs > 0) await sleep(waitMs, signal);
    if (reply.hang && !(stream && reply.cutAfterTokens !== undefined)) await sleep(Infinity, signal);
    signal.throwIfAborted();
    if (answer.failure && !(stream && reply.error?.afterTokens !== undefined)) throw answer.failure;
    return answer;
  }

  /** Counts an answer that was sent whole. */
  count({ usage }: Answer): void {
    this.usage.inputTokens += usage.inputTokens;
    this.usage.outputTokens += usage.outputTokens;
    this.usage.totalTokens += usage.totalTokens;
  }

  #fillIn(reply: ModelReply, request: ModelRequest, traits: ModelTraits): Answer {
    const { error } = reply;
    const { outputLimit = Infinity } = traits;
    const written = tokenize(reply.text ?? (reply.ending === "refusal" ? "I cannot help with that." : ""));
    const tooLong = written.length > outputLimit;
    const tokens = written.slice(0, error ? (error.afterTokens ?? 0) : outputLimit);
    const toolCalls = (tooLong || error ? [] : (reply.toolCalls ?? [])).map(({ name, args = {}, id }) => ({
      id: id ?? traits.newCallId?.() ?? `call_${++this.#toolCalls}`,
      name,
      args: typeof args === "string" ? args : JSON.stringify(args),
    }));
    const inputTokens = countInput(request.messages);
    const cache = error ? undefined : traits.cacheUsage?.(inputTokens);
    const spent = reply.usage ?? { inputTokens, outputTokens: tokens.length + toolCalls.length, ...cache };
    const totalTokens = spent.inputTokens + spent.outputTokens;
    return {
      ...reply,
      text: tokens.join(""),
      toolCalls,
      ending: tooLong ? "length" : reply.ending,
      usage: { cachedTokens: 0, cacheWriteTokens: 0, reasoningTokens: 0, ...spent, totalTokens },
      failure: error && (error.quota ? (traits.quotaError ?? insufficientQuota)() : scriptedError(error)),
    };
  }

  async #next(request: ModelRequest): Promise<string | ModelReply> {
    const { script } = this;
    const number = ++this.#played;
    const reply = typeof script === "function" ? await script(request) : script[number - 1];
    // Status 400, so that no client hides a script's mistake behind retries.
    return reply ?? refuse(`The model's script has no reply for request ${number}. Add one to the script.`);
  }
}

/** The reply with its `data` in the form that the request asks for. A value that is no object is asked for as `{ value }`. */
function withTypedAnswer(reply: ModelReply, { responseFormat, tools }: ModelRequest): ModelReply {
  const { data, toolCalls = [] } = reply;
  if (data === undefined) return reply;
  const tool = responseFormat ? undefined : tools.findLast(({ name }) => /^respond_*$/.test(name));
  const args = isObject(data) ? data : { value: data };
  if (tool) return { ...reply, toolCalls: [...toolCalls, { name: tool.name, args }] };
  return { ...reply, text: JSON.stringify(responseFormat ? args : data) };
}

const PING_INTERVAL_MS = 20;

/** Yields whenever a ping is due, until the scripted time of thinking is over. */
export async function* pacedPings({ pingMs = 0 }: Answer, signal: AbortSignal): AsyncGenerator<void> {
  for (let left = pingMs; left > 0; left -= PING_INTERVAL_MS) {
    yield;
    await sleep(Math.min(left, PING_INTERVAL_MS), signal);
  }
}

/** The answer's text at the scripted pace, up to the scripted cut or stall. */
export async function* pacedTokens(answer: Answer, signal: AbortSignal): AsyncGenerator<string> {
  for (const token of tokenize(answer.text).slice(0, answer.cutAfterTokens)) {
    if (answer.tokenDelayMs) await sleep(answer.tokenDelayMs, signal);
    signal.throwIfAborted();
    yield token;
  }
  if (answer.hang) await sleep(Infinity, signal);
}

function scriptedError({ status = 500, message, retryAfter }: NonNullable<ModelReply["error"]>): ProviderError {
  return new ProviderError(status, message ?? `Scripted error ${status}.`, {}, retryAfter);
}

/** Waits for `ms`, or rejects with the signal's reason. It uses the global timer, so that fake timers apply. */
function sleep(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const finish = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", finish);
      if (signal.aborted) reject(signal.reason);
      else resolve();
    };
    const timer = ms === Infinity ? undefined : setTimeout(finish, ms);
    signal.addEventListener("abort", finish);
  });
}
