import type { RemoteUpdate } from "@bradk/core/spi";
import { type ToolResult, toolResult } from "./content.js";
import type { CallOptions, Link } from "./link.js";

type Report = Parameters<NonNullable<CallOptions["onProgress"]>>[0];

/** Beyond this many unread updates the oldest are dropped. Bills are cumulative, so only old progress is lost. */
const MAX_UNREAD = 256;

/** Calls an agent's tool, yields its progress, and returns its result. Its time-out is time without a sign of life. */
export async function* callWithProgress(
  link: Link,
  params: Record<string, unknown>,
  options: CallOptions,
  toUpdate: (report: Report) => RemoteUpdate,
): AsyncGenerator<RemoteUpdate, ToolResult> {
  options.signal?.throwIfAborted();
  const unread: RemoteUpdate[] = [];
  const stop = new AbortController();
  const onAbort = () => stop.abort(options.signal?.reason);
  options.signal?.addEventListener("abort", onAbort);
  let wake = () => {};
  let settled = false;
  const onProgress = (report: Report) => {
    if (unread.push(toUpdate(report)) > MAX_UNREAD) unread.shift();
    wake();
  };
  const patienceMs = Number.POSITIVE_INFINITY;
  const result = link.request("tools/call", params, {
    ...options,
    signal: stop.signal,
    whileAlive: true,
    patienceMs,
    onProgress,
  });
  const onSettled = () => {
    settled = true;
    wake();
  };
  result.then(onSettled, onSettled);
  try {
    while (!settled || unread.length > 0) {
      const update = unread.shift();
      if (update) yield update;
      else {
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
      }
    }
    return link.parse(toolResult, await result);
  } finally {
    options.signal?.removeEventListener("abort", onAbort);
    stop.abort();
  }
}
