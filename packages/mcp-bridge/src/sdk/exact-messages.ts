// The SDK parses what a server sends with JSON.parse, so large integers are made strings before it sees them.
import { jsonIn, MAX_MESSAGE_BYTES, quoteLargeIntegers } from "@bradk/core/spi";
import type { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { deserializeMessage } from "@modelcontextprotocol/sdk/shared/stdio.js";
import { z } from "zod";

const toolList = z.object({ result: z.object({ tools: z.array(z.unknown()) }) });

/** A server's message, with each integer that would be rounded as a string of its digits. */
export function exactMessage(json: string): string {
  const quoted = quoteLargeIntegers(json);
  // A schema's bounds, such as the largest int64, have to stay numbers.
  return quoted === json || toolList.safeParse(jsonIn(json)).success ? json : quoted;
}

/** Makes a child's lines pass through `exactMessage`. The SDK has no option for it, so its reader is replaced. */
export function readExactly(transport: StdioClientTransport): void {
  // A character to a byte, since a chunk may end inside a UTF-8 sequence.
  let unfinished = "";
  let lines: string[] = [];
  const clear = () => {
    [lines, unfinished] = [[], ""];
  };
  const append = (chunk: Buffer) => {
    if (unfinished.length + chunk.length > MAX_MESSAGE_BYTES) {
      clear();
      throw new Error(`A message is over the limit of ${MAX_MESSAGE_BYTES} bytes.`);
    }
    const [first, ...rest] = chunk.toString("latin1").split("\n");
    lines = lines.concat(unfinished + first, rest);
    unfinished = lines.pop() ?? "";
  };
  const readMessage = () => {
    const line = lines.shift();
    return line === undefined ? null : deserializeMessage(exactMessage(Buffer.from(line, "latin1").toString()));
  };
  Object.assign(transport, { _readBuffer: { append, readMessage, clear } });
}
