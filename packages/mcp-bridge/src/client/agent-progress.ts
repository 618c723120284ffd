import { Readable } from "node:stream";
import type { RemoteUpdate } from "@bradk/core/spi";
import type { CallOptions, McpClient } from "../sdk/client.js";
import type { Progress } from "../sdk/session.js";
import { type ToolResult, toolResult } from "./content.js";

/** Beyond this many unread updates the oldest are dropped. Bills are cumulative, so only old progress is lost. */
const MAX_UNREAD = 256;

/** Calls an agent's tool, yields its progress, and returns its result. Its time-out is time without a sign of life. */
export async function* callWithProgress(
  client: McpClient,
  params: Record<string, unknown>,
  options: CallOptions,
  toUpdate: (progress: Progress) => RemoteUpdate,
): AsyncGenerator<RemoteUpdate, ToolResult> {
  const unread = new Readable({ objectMode: true, read() {} });
  const onProgress = (progress: Progress) => {
    unread.push(toUpdate(progress));
    if (unread.readableLength > MAX_UNREAD) unread.read();
  };
  const stop = new AbortController();
  const signal = options.signal ? AbortSignal.any([options.signal, stop.signal]) : stop.signal;
  const own = { signal, whileAlive: true, retryForMs: Infinity, onProgress };
  const result = client.request("tools/call", params, toolResult, { ...options, ...own });
  const end = () => unread.push(null);
  result.then(end, end);
  try {
    yield* unread;
    return await result;
  } finally {
    stop.abort();
  }
}
