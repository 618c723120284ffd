/** An image or other file that was sent inside a request. */
export interface ModelFile {
  mediaType: string;
  /** The bytes, in base64. */
  data: string;
  filename?: string;
}

/** One message of a request, the same whichever provider's format it came in. */
export interface ModelMessage {
  role: "system" | "user" | "assistant" | "tool";
  text: string;
  /** The calls an assistant message made. Arguments that are not a JSON object stay a string. */
  toolCalls?: { id: string; name: string; args: Record<string, unknown> | string }[];
  /** The call that a tool message answers. */
  toolCallId?: string;
  /** The files that the message carries. Absent when it has none; a link to a file is not listed. */
  files?: ModelFile[];
  /** The readable reasoning that came back with an assistant message. Empty when only its signature came back. */
  reasoning?: string;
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
  /** The URL's path, without its query; absent in process. */
  path?: string;
  /** The request's JSON as it came over the wire; absent in process. */
  body?: unknown;
  /** Aborted when the caller hangs up before the reply is complete. */
  signal: AbortSignal;
}

/** A reply that is more than plain text. */
export interface ModelReply {
  /** Streamed a word at a time. */
  text?: string;
  /** A typed answer, given as the request asks for it: as a call of the answer tool, or else as JSON text. */
  data?: unknown;
  /** What the model thought first. A strict provider's thinking model makes some up when this is absent. */
  reasoning?: string;
  /**
   * Give `args` as a string to send broken JSON. Ids default to `call_1`, `call_2` and so on, or with a strict provider
   * to random ones in its style.
   */
  toolCalls?: { name: string; args?: Record<string, unknown> | string; id?: string }[];
  /** Why the reply ended, if not by itself. The three named endings are put in the provider's words; others are not. */
  ending?: "length" | "filtered" | "refusal" | (string & {});
  /** Defaults to a token per word and per tool call. Cache and reasoning tokens are parts of input and output. */
  usage?: {
    inputTokens: number;
    outputTokens: number;
    cachedTokens?: number;
    cacheWriteTokens?: number;
    reasoningTokens?: number;
  };
  /** Wait before replying. */
  delayMs?: number;
  /** For this long before the answer, a stream carries only pings or empty thoughts. A blocking reply waits. */
  pingMs?: number;
  /** Wait before each token. A blocking reply comes after all the waits. */
  tokenDelayMs?: number;
  /** Fail instead of answering. */
  error?: {
    /** The HTTP status. Default 500. */
    status?: number;
    message?: string;
    /** The Retry-After header: seconds, or a date. */
    retryAfter?: number | string;
    /** A stream starts with status 200, and reports the error after this many tokens of `text`. */
    afterTokens?: number;
    /** Send the provider's own reply for an exhausted quota, in place of `status` and `message`. */
    quota?: boolean;
  };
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
