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
import { type CallScope, callScope, HttpRefusal, SessionLost, serverFetch } from "./http.js";
import { childTransport } from "./stdio.js";

/** A server or agent of the config, and what it takes to reach it. */
export interface SessionConfig {
  entry: Pick<McpServerSettings, "name" | "timeout" | "headers" | "forwardCredential"> &
    Partial<Pick<McpServerSettings, "url" | "command" | "args" | "env" | "cwd" | "type">>;
  logger: Logger;
  directory: string;
  /** Called when the tools have changed, or news of a change may have been missed. */
  onChange?(): void;
}

/** A server's report on a request in progress. */
export type Progress = SdkProgress & { _meta?: Record<string, unknown> };

/** Options of `Session.request`. */
export interface SendOptions {
  headers?: Record<string, string>;
  signal: AbortSignal;
  /** Gives up without telling the server to cancel. */
  silent?: boolean;
  onProgress?(progress: Progress): void;
  /** Called for each sign of life. */
  onData?(): void;
}

const TERMINATE_TIMEOUT_MS = 1000;
const CANCEL_TIMEOUT_MS = 5000;
/** How long a server has to end the stream that carried an answer, and so keep the connection for another request. */
const STREAM_END_MS = 1000;
const anyResult = z.looseObject({});

/** One initialized connection, or one child process. When it breaks, a new one takes its place. */
export class Session {
  readonly client = new Client({ name: "bradk", version: "1" });
  /** False once no new request may use it. */
  usable = true;
  /** True once its connection or process is gone. */
  ended = false;
  #requests = 0;
  #transport: Transport | undefined;
  #logged = false;
  #closing: Promise<void> | undefined;

  private constructor(private readonly config: SessionConfig) {
    this.client.onerror = (err) => config.logger.debug({ err, dependency: config.entry.name }, "MCP transport error.");
    this.client.onclose = () => {
      this.usable = false;
      this.ended = true;
      config.onChange?.();
    };
    this.client.setNotificationHandler(ToolListChangedNotificationSchema, () => config.onChange?.());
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
    const { headers = {}, signal, silent = false, onProgress, onData = () => {} } = options;
    signal.throwIfAborted();
    const failed = new AbortController();
    const sockets = new AbortController();
    let settled = false;
    let resumable = false;
    // In the call's scope, because the SDK sends its cancel from the abort listener.
    const fail = (reason: unknown) => void (settled || callScope.run(scope, () => failed.abort(reason)));
    // The SDK would wait for ever on a stream that ended without the answer. It has read all of it by the next turn.
    const onEnd = () => setImmediate(() => resumable || fail(new Outage("the connection broke", true)));
    const scope: CallScope = { headers, silent, signal: sockets.signal, onData, onEnd, fail };
    const onAbort = () => fail(signal.reason);
    const onprogress = (progress: Progress) => {
      onData();
      onProgress?.(progress);
    };
    const sdkOptions = {
      signal: failed.signal,
      timeout: LONGEST_TIMER_MS,
      onprogress: onProgress && onprogress,
      onresumptiontoken() {
        resumable = true;
      },
    };
    signal.addEventListener("abort", onAbort);
    this.#requests++;
    try {
      const result = await callScope.run(scope, () => this.client.request({ method, params }, anyResult, sdkOptions));
      setTimeout(() => sockets.abort(), STREAM_END_MS).unref();
      return result;
    } catch (error) {
      sockets.abort();
      failed.signal.throwIfAborted();
      // A server may use this code for errors of its own, so the session has to be gone too.
      const closed = error instanceof McpError && error.code === ErrorCode.ConnectionClosed && this.ended;
      if (error instanceof SessionLost) this.retire();
      // This frees the SDK's handlers, and there is nothing to cancel.
      scope.silent = true;
      fail(error);
      throw closed ? new Outage("the connection closed", true) : error;
    } finally {
      settled = true;
      signal.removeEventListener("abort", onAbort);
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
    const transport = this.#transport;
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

  async #start(kind: "stdio" | "http" | "sse", signal: AbortSignal): Promise<Session> {
    signal.throwIfAborted();
    const transport = kind === "stdio" ? this.#child() : this.#remote(kind);
    this.#transport = transport;
    const send = transport.send.bind(transport);
    transport.send = async (message, options) => {
      const scope = callScope.getStore();
      if (!scope || !("method" in message) || message.method !== "notifications/cancelled")
        return send(message, options);
      // The cancel keeps the call's headers, and has to outlive its signal.
      const signal = AbortSignal.timeout(CANCEL_TIMEOUT_MS);
      if (!scope.silent) await callScope.run({ ...scope, signal }, () => send(message));
    };
    try {
      // Outside any call's scope, so that the session's own requests carry no caller's credential.
      const connecting = callScope.run(undefined, () => this.client.connect(transport, { timeout: LONGEST_TIMER_MS }));
      await unlessAborted(connecting, signal);
      return this;
    } catch (error) {
      const exited = kind === "stdio" && !this.usable && !(error instanceof Error && "syscall" in error);
      await this.close();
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
