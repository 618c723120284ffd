/** One message of a request, the same whichever provider's format it came in. */
export interface ModelMessage {
  role: "system" | "user" | "assistant" | "tool";
  text: string;
  /** The calls an assistant message made. Arguments that are not a JSON object stay a string. */
  toolCalls?: { id: string; name: string; args: Record<string, unknown> | string }[];
  /** The call that a tool message answers. */
  toolCallId?: string;
}

/** What a scripted model was asked, the same whichever provider's format it came in. */
export interface ModelRequest {
  messages: ModelMessage[];
  /** `parameters` is the tool's JSON Schema. */
  tools: { name: string; description?: string; parameters?: unknown }[];
  /** `"auto"`, `"none"`, `"required"`, or the name of the tool that must be called. */
  toolChoice?: string;
  /** Whether the caller asked for the reply token by token. */
  stream: boolean;
  /** Set when the caller asked for JSON, with its JSON Schema if it gave one. */
  responseFormat?: { schema?: unknown };
  /** Lower-case HTTP headers; empty in process. */
  headers: Record<string, string>;
  /** The request's JSON as it came over the wire; absent in process. */
  body?: unknown;
  /** Aborted when the caller hangs up before the reply is complete. */
  signal: AbortSignal;
}

/** A reply that is more than plain text. */
export interface ModelReply {
  /** Streamed a word at a time. */
  text?: string;
  /** Give `args` as a string to send broken JSON. Ids default to `call_1`, `call_2` and so on. */
  toolCalls?: { name: string; args?: Record<string, unknown> | string; id?: string }[];
  /** Defaults to a token per word and per tool call. Cached and reasoning tokens are parts of input and output. */
  usage?: { inputTokens: number; outputTokens: number; cachedTokens?: number; reasoningTokens?: number };
  /** Wait before replying. */
  delayMs?: number;
  /** Wait before each streamed token. */
  tokenDelayMs?: number;
  /** Fail with this HTTP status. `retryAfter` is the Retry-After header: seconds, or a date. */
  error?: { status: number; message?: string; retryAfter?: number | string };
  /** Never reply. With `cutAfterTokens`, a stream stalls there instead of ending. */
  hang?: boolean;
  /** End a stream after this many tokens, without its closing frames. An unstreamed reply is cut in half. */
  cutAfterTokens?: number;
  /** Send this as the whole body of a 200 response. In process, the call fails as an unreadable body would. */
  raw?: string;
}

/** Replies to give in order, or a function that answers each request. A string is a reply's `text`. */
export type ModelScript =
  readonly (string | ModelReply)[] | ((request: ModelRequest) => string | ModelReply | Promise<string | ModelReply>);

/** Tokens spent on the replies that were sent whole. */
export interface ScriptUsage {
  inputTokens: number;
  outputTokens: number;
  totalTokens: number;
}

/** Options of both forms of the scripted model. */
export interface ScriptOptions {
  /** Set to false to leave `requests` empty, so that a long run does not grow. Default true. */
  keepRequests?: boolean;
}
