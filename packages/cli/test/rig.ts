import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { AgentApplication } from "@bradk/a2a-server";
import { startMockMcpServer, startModelServer } from "@bradk/testing";
import { onTestFinished, vi } from "vitest";
import { stringify } from "yaml";
import { bundled } from "../../../vitest.bundled.js";
import { createProgram } from "../src/program.js";
import { noCodeAgent } from "../src/serve/serve-command.js";

const main = await bundled(fileURLToPath(new URL("../src/main.ts", import.meta.url)));

export const card = { name: "Test Agent", description: "Does what the test says." };

/** A folder with these files until the test ends. An object is written as JSON or YAML, by the file's name. */
export function folder(files = {}) {
  const directory = mkdtempSync(join(tmpdir(), "bradk-cli-"));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    const encode = name.endsWith(".json") ? JSON.stringify : stringify;
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), typeof content === "string" ? content : encode(content));
  }
  return directory;
}

/** Runs `bradk` as a process, or else `script`. */
export function bradk(args, { env = {}, cwd = undefined, script = main } = {}) {
  const child = spawn(process.execPath, [script, ...args], { cwd, env: { ...process.env, BRADK_TOKEN: "", ...env } });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
  const done = once(child, "close").then(([code]) => ({ code, ...output }));
  onTestFinished(async () => {
    child.kill();
    await done;
  });
  const prints = (pattern) =>
    vi.waitFor(
      () => {
        const all = output.stdout + output.stderr;
        return pattern.exec(all) ?? Promise.reject(new Error(`No ${pattern} in: ${all}`));
      },
      { timeout: 50_000, interval: 20 },
    );
  return { child, done, prints };
}

/** Closes a mock when the test ends. */
export async function kept(starting) {
  const server = await starting;
  onTestFinished(() => server.close());
  return server;
}

/** A loopback port that nothing listens on. */
export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** Runs a command in this process, which is quicker, and gives what a process would have. */
export async function inProcess(args) {
  const output = { stdout: "", stderr: "" };
  const keep = (name, end) => (text) => {
    output[name] += `${text}${end}`;
    return true;
  };
  const spies = [
    vi.spyOn(process.stdout, "write").mockImplementation(keep("stdout", "")),
    vi.spyOn(process.stderr, "write").mockImplementation(keep("stderr", "")),
    vi.spyOn(console, "log").mockImplementation(keep("stdout", "\n")),
    vi.spyOn(console, "error").mockImplementation(keep("stderr", "\n")),
  ];
  const listeners = ["SIGINT", "SIGTERM", "SIGHUP"].map((signal) => [signal, process.listeners(signal)]);
  try {
    await createProgram().parseAsync(args, { from: "user" });
    return { code: process.exitCode, ...output };
  } finally {
    process.exitCode = undefined;
    for (const spy of spies) spy.mockRestore();
    for (const [signal, before] of listeners) {
      for (const added of process.listeners(signal)) if (!before.includes(added)) process.off(signal, added);
    }
  }
}

/** Serves the no-code agent in this process until the test ends. */
export function serve(config, env, options = {}) {
  const settings = { graph: noCodeAgent, card, config, env: { LOG_LEVEL: "silent", ...env }, ...options };
  return kept(new AgentApplication(settings).listen({ port: 0 }));
}

/** An agent whose model calls `apply`, which needs approval, or `read`, when told to. Each call is 10 + 5 tokens. */
export async function radioAgent({ config = {}, env = {} } = {}) {
  const mcp = await kept(startMockMcpServer({ apply: () => "applied", read: () => "42 Mbit/s" }));
  const model = await kept(
    startModelServer(({ messages }) => {
      const { role, text } = messages.at(-1);
      const usage = { inputTokens: 10, outputTokens: 5 };
      if (text === "hang") return { hang: true };
      if (text === "break") return { error: { status: 400 } };
      if (text === "delegate") return { toolCalls: [{ name: "call_mock_agent", args: { query: "help" } }], usage };
      if (role === "user" && ["apply", "read"].includes(text))
        return { toolCalls: [{ name: text, args: { cell: 7 } }], usage };
      return { text: `${role === "tool" ? "Result" : `Message ${messages.length}`}: ${text}`, usage };
    }),
  );
  const mcpServers = [{ name: "net", url: mcp.url, requireApproval: ["apply"] }];
  const { url } = await serve({ checkpoints: true, mcpServers, ...config }, { ...model.env, ...env });
  return { url, mcp, model };
}
