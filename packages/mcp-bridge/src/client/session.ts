import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { Readable } from "node:stream";
import type { Logger } from "@bradk/core";
import { LONGEST_TIMER_MS, type McpServerSettings, unlessAborted } from "@bradk/core/spi";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport, SseError } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport, StreamableHTTPError } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";
import { readExactly } from "./exact-messages.js";
import { callScope, HttpRefusal, MAX_MESSAGE_BYTES, serverFetch } from "./http.js";

/** A server or agent of the config, and what reaching it takes. */
export interface Target {
  entry: Pick<McpServerSettings, "name" | "timeout" | "headers" | "forwardCredential"> &
    Partial<Pick<McpServerSettings, "url" | "command" | "args" | "env" | "cwd" | "type">>;
  logger: Logger;
  directory: string;
  /** Called when the tools have changed, or news of a change may have been missed. */
  onChange?(): void;
}

const MAX_LOG_LINE_CHARS = 4000;
const GOODBYE_MS = 1000;

/** One initialized connection, or one child process. It is replaced, never mended. */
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

  private constructor(private readonly target: Target) {
    this.client.onerror = (err) => target.logger.debug({ err, dependency: target.entry.name }, "MCP transport error.");
    this.client.onclose = () => {
      this.usable = false;
      this.ended = true;
      target.onChange?.();
    };
    this.client.setNotificationHandler(ToolListChangedNotificationSchema, () => target.onChange?.());
  }

  /** Makes one attempt. A URL with no `type` that turns Streamable HTTP away is tried as an old SSE server. */
  static async open(target: Target, signal: AbortSignal): Promise<Session> {
    const { url, type } = target.entry;
    if (!url) return new Session(target).#start("stdio", signal);
    try {
      return await new Session(target).#start(type === "sse" ? "sse" : "http", signal);
    } catch (error) {
      if (type || !(error instanceof HttpRefusal && [400, 404, 405].includes(error.status))) throw error;
      return new Session(target).#start("sse", signal).catch(() => Promise.reject(error));
    }
  }

  /** Runs a request, which a retired session waits for before it closes. */
  async use<T>(request: (client: Client) => Promise<T>): Promise<T> {
    this.#requests++;
    try {
      return await request(this.client);
    } finally {
      if (--this.#requests === 0 && !this.usable) void this.close();
    }
  }

  /** Takes no more requests. Those in flight keep their own outcome, which closing now would make unknown. */
  retire(): void {
    this.usable = false;
    if (this.#requests === 0) void this.close();
  }

  /** With `goodbye`, the server is first told to forget the session. */
  close(goodbye = false): Promise<void> {
    const transport = this.#transport;
    const close = async () => {
      if (goodbye && transport instanceof StreamableHTTPClientTransport) {
        await unlessAborted(transport.terminateSession(), AbortSignal.timeout(GOODBYE_MS)).catch(() => {});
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
      const signal = AbortSignal.timeout(5 * GOODBYE_MS);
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
    const { entry, onChange } = this.target;
    const fetch = serverFetch({
      headers: entry.headers,
      inSession: (headers) =>
        kind === "sse" ? this.client.getServerVersion() !== undefined : headers.has("mcp-session-id"),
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
    const { entry, logger, directory } = this.target;
    const { name, command = "", args, env, cwd = "." } = entry;
    // Node would say that the command does not exist.
    if (!existsSync(resolve(directory, cwd))) throw new Error(`its cwd, ${cwd}, does not exist`);
    // The SDK adds only PATH, HOME and their like to `env`, and uses no shell.
    const transport = new StdioClientTransport({
      command,
      args,
      env,
      cwd: resolve(directory, cwd),
      stderr: "pipe",
    });
    readExactly(transport, MAX_MESSAGE_BYTES);
    // Short values, such as "1" or "debug", are not secrets, and hiding them would garble the log.
    // The log is read by the line, and one value may hold another.
    const secrets = Object.values(env ?? {})
      .flatMap((value) => value.split("\n").map((line) => line.trim()))
      .filter((value) => value.length >= 8)
      .sort((a, b) => b.length - a.length);
    const log = (line: string) => {
      if (!line.trim()) return;
      this.#logged = true;
      const shown = secrets.reduce((text, secret) => text.replaceAll(secret, "[hidden]"), line.trimEnd());
      logger.info({ dependency: name }, `${name}: ${shown.slice(0, MAX_LOG_LINE_CHARS)}`);
    };
    let unfinished = "";
    if (transport.stderr instanceof Readable) {
      transport.stderr.setEncoding("utf8").on("data", (text: string) => {
        const lines = (unfinished + text).split("\n");
        unfinished = (lines.pop() ?? "").slice(0, 2 * MAX_LOG_LINE_CHARS);
        lines.forEach(log);
      });
      transport.stderr.on("end", () => log(unfinished));
    }
    return transport;
  }
}
