import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { Readable } from "node:stream";
import type { McpServerSettings } from "@bradk/core/spi";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { readExactly } from "./exact-messages.js";

const MAX_LOG_LINE_CHARS = 4000;

/** The transport to a server that is a child process. `onLog` gets each line of its standard error, less its secrets. */
export function childTransport(
  { command = "", args, env, cwd = "." }: Partial<McpServerSettings>,
  directory: string,
  onLog: (line: string) => void,
): StdioClientTransport {
  // Node would say that the command does not exist.
  if (!existsSync(resolve(directory, cwd))) throw new Error(`its cwd, ${cwd}, does not exist`);
  // The SDK adds only PATH, HOME and their like to `env`, and uses no shell.
  const transport = new StdioClientTransport({ command, args, env, cwd: resolve(directory, cwd), stderr: "pipe" });
  readExactly(transport);
  // Short values, such as "1" or "debug", are not secrets, and hiding them would garble the log.
  // The log is read by the line, and one value may hold another.
  const secrets = Object.values(env ?? {})
    .flatMap((value) => value.split("\n").map((line) => line.trim()))
    .filter((value) => value.length >= 8)
    .sort((a, b) => b.length - a.length);
  const log = (line: string) => {
    const shown = secrets.reduce((text, secret) => text.replaceAll(secret, "[hidden]"), line.trimEnd());
    if (shown) onLog(shown.slice(0, MAX_LOG_LINE_CHARS));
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
