import type { Logger } from "@bradk/core";
import { LONGEST_TIMER_MS, type McpServerSettings, Outage, unlessAborted } from "@bradk/core/spi";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport, SseError } from "@modelcontextprotocol/sdk/client/sse.js";
import { StreamableHTTPClientTransport, StreamableHTTPError } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import {
  ErrorCode,
  McpError,
  type Progress as SdkProgress,
  ToolListChangedNotificationSchema,
} from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";
import { type CallScope, callScope, type OnElicit, SessionLost, serverFetch } from "./http.js";
import { AccessTokens } from "./oauth.js";
import { HttpRefusal, rpcWords } from "./refusal.js";
import { childTransport } from "./stdio.js";

/** A server or agent of the config, and what it takes to reach it. */
export interface SessionConfig {
  entry: Pick<McpServerSettings, "name" | "timeout" | "headers"> & Partial<McpServerSettings>;
  logger: Logger;
  directory: string;
  /** Called when the tools have changed, or news of a change may have been missed. */
  onChange?(): void;
  /** Takes the questions that come on no request's stream. Without it, the server is told that it cannot ask. */
  onElicit?: OnElicit;
}

/** A server's report on a request in progress. */
export type Progress = SdkProgress & { _meta?: Record<string, unknown> };

/** Options of `Session.request`. */
export interface SendOptions {
  headers?: Record<string, string>;
  signal: AbortSignal;
  /** Gives up without telling an HTTP server to cancel. */
  silent?: boolean;
  onProgress?(progress: Progress): void;
  /** Called for each sign of life. */
  onData?(): void;
  /** Takes the questions that come on this request's own stream. */
  onElicit?: OnElicit;
}

const TERMINATE_TIMEOUT_MS = 1000;
const CANCEL_TIMEOUT_MS = 5000;
/** How long a server has to end the stream that carried an answer, and so keep the connection for another request. */
const STREAM_END_MS = 1000;
const PING_TIMEOUT_MS = 5000;
const anyResult = z.looseObject({});

/** One initialized connection, or one child process. When it breaks, a new one takes its place. */
export class Session {
  readonly client = new Client({ name: "bradk", version: "1" });
  /** False once no new request may use it. */
  usable = true;
  #requests = 0;
  #logged = false;
  #closing: Promise<void> | undefined;

  private constructor(private readonly config: SessionConfig) {
    this.client.onerror = (err) => config.logger.debug({ err, dependency: config.entry.name }, "MCP transport error.");
    this.client.onclose = () => {
      this.usable = false;
      config.onChange?.();
    };
    this.client.setNotificationHandler(ToolListChangedNotificationSchema, () => config.onChange?.());
    const { onElicit } = config;
    if (!onElicit) return;
    this.client.registerCapabilities({ elicitation: { form: {}, url: {} } });
    // Not `setRequestHandler`, which drops a schema's `pattern` and refuses the optional fields of Python's servers.
    this.client.fallbackRequestHandler = async ({ method, params }) => {
      if (method !== "elicitation/create") throw new McpError(ErrorCode.MethodNotFound, "Method not found");
      return (callScope.getStore()?.onElicit ?? onElicit)(params);
    };
  }

  /** Makes one attempt. A URL with no `type` that refuses Streamable HTTP is tried as an old SSE server. */
  static async open(config: SessionConfig, signal: AbortSignal): Promise<Session> {
    const { url, type } = config.entry;
    if (!url) return new Session(config).#start("stdio", signal);
    try {
      return await new Session(config).#start(type === "sse" ? "sse" : "http", signal);
    } catch (error) {
      if (type || !(error instanceof HttpRefusal && [400, 404, 405].includes(error.status))) throw error;
      return new Session(config).#start("sse", signal).catch(() => Promise.reject(error));
    }
  }

  /** Sends a request once. A retired session waits for it before it closes. */
  async request(method: string, params: Record<string, unknown>, options: SendOptions): Promise<unknown> {
    const { headers, signal, silent, onProgress, onData, onElicit } = options;
    signal.throwIfAborted();
    const sockets = new AbortController();
    const cancel = new AbortController();
    let resumable = false;
    const fail = (error: Error) => sockets.abort(error);
    // The SDK would wait for ever on a stream that ended without the answer. It has read all of it by the next turn.
    const onEnd = () => setImmediate(() => resumable || fail(new Outage("the connection broke", true)));
    const scope: CallScope = { headers, signal: sockets.signal, onData, onEnd, fail, onElicit };
    const onprogress = (progress: Progress) => {
      onData?.();
      onProgress?.(progress);
    };
    const sdkOptions = {
      signal: cancel.signal,
      timeout: LONGEST_TIMER_MS,
      onprogress: onProgress && onprogress,
      onresumptiontoken() {
        resumable = true;
      },
    };
    this.#requests++;
    try {
      const answer = callScope.run(scope, () => this.client.request({ method, params }, anyResult, sdkOptions));
      const result = await unlessAborted(answer, AbortSignal.any([signal, sockets.signal]));
      setTimeout(() => sockets.abort(), STREAM_END_MS).unref();
      return result;
    } catch (error) {
      const tellsServer = !silent && (signal.aborted || sockets.signal.aborted);
      sockets.abort();
      if (error instanceof SessionLost) this.retire();
      if (error instanceof McpError) {
        // A server may use this code for errors of its own, so the session has to be gone too.
        const closed = error.code === ErrorCode.ConnectionClosed && !this.client.transport;
        throw closed ? new Outage("the connection closed", true) : error;
      }
      // The SDK forgets a request only by sending its cancel, which an aborted signal holds back.
      const cancelSignal = tellsServer ? AbortSignal.timeout(CANCEL_TIMEOUT_MS) : sockets.signal;
      callScope.run({ ...scope, signal: cancelSignal }, () => cancel.abort(error));
      const isDoubtful = error instanceof HttpRefusal && error.status === 400 && method !== "ping";
      throw isDoubtful && (await this.#isForgotten(error, options)) ? new SessionLost(error.message, false) : error;
    } finally {
      if (--this.#requests === 0 && !this.usable) void this.close();
    }
  }

  /** Takes no more requests. Those in flight keep their own outcome, which closing now would make unknown. */
  retire(): void {
    this.usable = false;
    if (this.#requests === 0) void this.close();
  }

  /** With `terminate`, the server is first told to forget the session. */
  close(terminate = false): Promise<void> {
    const { transport } = this.client;
    const close = async () => {
      if (terminate && transport instanceof StreamableHTTPClientTransport) {
        await unlessAborted(transport.terminateSession(), AbortSignal.timeout(TERMINATE_TIMEOUT_MS)).catch(() => {});
      }
      await transport?.close();
    };
    this.usable = false;
    this.#closing ??= callScope.run(undefined, close).catch(() => {});
    return this.#closing;
  }

  /**
   * Whether a 400 was about the session. The specification says 404 for one that is gone, but many servers say 400. They
   * say it to a ping too, where a server that refused the request itself does not.
   */
  async #isForgotten(refusal: HttpRefusal, { headers, signal }: SendOptions): Promise<boolean> {
    const { transport } = this.client;
    if (transport instanceof StreamableHTTPClientTransport && !transport.sessionId) return false;
    const ping = this.request(
      "ping",
      {},
      { headers, signal: AbortSignal.any([signal, AbortSignal.timeout(PING_TIMEOUT_MS)]) },
    );
    const failure = await ping.then(
      () => undefined,
      (error: unknown) => error,
    );
    if (failure instanceof SessionLost) return true;
    if (!(failure instanceof HttpRefusal && failure.status === 400 && failure.words === refusal.words)) return false;
    this.retire();
    // Unless it says why, the request is not sent again, and only the next one gets a new session.
    return /session|initiali[sz]ed|transport/i.test(refusal.words);
  }

  async #start(kind: "stdio" | "http" | "sse", signal: AbortSignal): Promise<Session> {
    signal.throwIfAborted();
    const transport = kind === "stdio" ? this.#child() : this.#remote(kind);
    try {
      // Outside any call's scope, so that the session's own requests carry no caller's credential.
      const connecting = callScope.run(undefined, () => this.client.connect(transport, { timeout: LONGEST_TIMER_MS }));
      await unlessAborted(connecting, signal);
      return this;
    } catch (error) {
      const exited = kind === "stdio" && !this.usable && !(error instanceof Error && "syscall" in error);
      await this.close();
      if (error instanceof McpError && !/Connection closed$/.test(error.message)) {
        throw new Error(`it answered: "${rpcWords(error)}"`);
      }
      if (exited) throw new Error(`it exited at start${this.#logged ? ". The log has what it wrote" : ""}`);
      // The SDK's words for a redirect hold its path, and so any key that is in there.
      const status = error instanceof StreamableHTTPError || error instanceof SseError ? (error.code ?? 0) : 0;
      throw status >= 300 && status < 400 ? new HttpRefusal(status) : error;
    }
  }

  #remote(kind: "http" | "sse"): Transport {
    const { entry, onChange } = this.config;
    const fetch = serverFetch({
      headers: entry.headers,
      tls: entry.tls,
      tokens: AccessTokens.of(entry),
      inSession: (headers) =>
        kind === "sse" ? this.client.getServerVersion() !== undefined : "mcp-session-id" in headers,
      onListening: (open) => {
        onChange?.();
        // An old SSE session lives only as long as its stream. The wait lets the last events be read.
        if (kind === "sse" && !open) setImmediate(() => void this.close());
      },
    });
    const url = new URL(entry.url ?? "");
    return kind === "sse" ? new SSEClientTransport(url, { fetch }) : new StreamableHTTPClientTransport(url, { fetch });
  }

  #child(): Transport {
    const { entry, logger, directory } = this.config;
    return childTransport(entry, directory, (line) => {
      this.#logged = true;
      logger.info({ dependency: entry.name }, `${entry.name}: ${line}`);
    });
  }
}
