// The SDK parses what a server sends with JSON.parse, so large integers are made strings before it sees them.
import { MAX_MESSAGE_BYTES, quoteLargeIntegers } from "@bradk/core/spi";
import type { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { deserializeMessage } from "@modelcontextprotocol/sdk/shared/stdio.js";

function isToolList(json: string): boolean {
  try {
    return Array.isArray(JSON.parse(json).result?.tools);
  } catch {
    return false;
  }
}

/** A server's message, with each integer that would be rounded as a string of its digits. */
export function exactMessage(json: string): string {
  const quoted = quoteLargeIntegers(json);
  // A schema's bounds, such as the largest int64, have to stay numbers.
  return quoted === json || isToolList(json) ? json : quoted;
}

/** Makes a child's lines pass through `exactMessage`. The SDK has no option for it, so its reader is replaced. */
export function readExactly(transport: StdioClientTransport): void {
  let lines: string[] = [];
  let unfinished: Buffer[] = [];
  let size = 0;
  const clear = () => {
    [lines, unfinished, size] = [[], [], 0];
  };
  const append = (chunk: Buffer) => {
    size += chunk.length;
    if (size > MAX_MESSAGE_BYTES) {
      clear();
      throw new Error(`A message is over the limit of ${MAX_MESSAGE_BYTES} bytes.`);
    }
    const end = chunk.lastIndexOf("\n");
    if (end < 0) return void unfinished.push(chunk);
    lines = lines.concat(
      Buffer.concat([...unfinished, chunk.subarray(0, end)])
        .toString()
        .split("\n"),
    );
    unfinished = [chunk.subarray(end + 1)];
    size = chunk.length - end - 1;
  };
  const readMessage = () => {
    const line = lines.shift();
    return line === undefined ? null : deserializeMessage(exactMessage(line));
  };
  Object.assign(transport, { _readBuffer: { append, readMessage, clear } });
}
