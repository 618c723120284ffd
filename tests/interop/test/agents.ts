import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { AgentApplication } from "@bradk/a2a-server";
import { AgentGraph, AgentState, ask } from "@bradk/core";
import { ChatModelClient, ChatModelClientConfig } from "@bradk/llm";
import { Agent, agentTools, CallAgentNode } from "@bradk/prebuilt";
import { END, START } from "@langchain/langgraph";
import { vi } from "vitest";
import { z } from "zod";
import { pythonOf, SCRIPTS } from "./pythons.js";

/** Python gets none of the shell's keys, proxies or tracing. */
export const PYTHON_ENV = { PATH: process.env.PATH, LANGSMITH_TRACING: "false", OTEL_SDK_DISABLED: "true" };

const State = AgentState.define(z.object({ query: z.string(), answer: z.string().default("") }), {
  fromQuery: (query) => ({ query }),
  toTaskResult: ({ answer }) => ({ taskStatus: answer ? "completed" : "working", content: answer || "Thinking…" }),
});

function serve(name, nodeFor, config = {}) {
  const graph = new (class extends AgentGraph {
    state = State;
    setup(config) {
      this.graphBuilder.addNode("node", nodeFor(config)).addEdge(START, "node").addEdge("node", END);
    }
  })();
  const env = { URL: "http://127.0.0.1", LOG_LEVEL: "warn" };
  const app = new AgentApplication({ graph, config, env, card: { name, description: "A bradk agent." } });
  return app.listen({ port: 0, mcpPort: 0, exposeMcp: true });
}

/** Asks a question when it is told "greet", and otherwise gives the model's answer. */
export function ourWorker(model) {
  const client = new ChatModelClient({ chatModelConfig: ChatModelClientConfig.fromEnv({ env: model.env }) });
  return serve("Our Agent", () => async ({ query }) => ({
    answer: query === "greet" ? `Hello, ${ask("Who are you?")}` : (await client.invoke(query)).text,
  }));
}

/** Passes each message on to one remote agent. */
export function ourCaller(url, protocol, agentName = "Their Agent") {
  const options = { state: State, agentName, buildMessage: ({ query }) => query, outputKey: "answer" };
  const nodeFor = (config) => new CallAgentNode({ config, ...options }).asRunnable();
  return serve("Our Caller", nodeFor, { "remote-agents": [{ name: "theirs", url, protocol }] });
}

/** An `Agent` that takes pictures, and has one remote agent as a tool. */
export function ourSupervisor(url, llm) {
  return new AgentApplication({
    graph: (config) => new Agent({ llm, tools: () => agentTools(config) }),
    config: { "remote-agents": [{ name: "theirs", url }] },
    card: { name: "Our Supervisor", description: "Delegates.", defaultInputModes: ["text", "image/*"] },
    env: { LOG_LEVEL: "warn" },
  }).listen({ port: 0 });
}

/** The kit cannot listen on port 0, since its card has to name the port. */
async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

/** Runs python/kit_agent.py on one release of the kit. */
export async function theirAgent(kit, config, { env = {}, streaming = true } = {}) {
  const cwd = await mkdtemp(join(tmpdir(), "bradk-interop-"));
  const [port, mcpPort] = await freePorts(2);
  const [url, mcpUrl] = [`http://127.0.0.1:${port}`, `http://127.0.0.1:${mcpPort}/mcp`];
  const modes = { defaultInputModes: ["text"], defaultOutputModes: ["text"] };
  const card = { name: "Their Agent", description: "A Python agent.", version: "1", ...modes, skills: [] };
  await writeFile(join(cwd, "agent.json"), JSON.stringify({ ...card, capabilities: { streaming } }));
  await writeFile(join(cwd, "config.yaml"), JSON.stringify({ ...config, endpoint: { url } }));
  const origins = [url, ...(kit === "2026.3" ? [new URL(mcpUrl).origin] : [])];
  const options = { cwd, env: { ...PYTHON_ENV, ...env, URL: "http://127.0.0.1", PORT: port, MCP_PORT: mcpPort } };
  return { url, mcpUrl, ...(await start(pythonOf(kit), join(SCRIPTS, "kit_agent.py"), options, origins)) };
}

/** Runs a script of node/ or python/ that serves another kit's worker, and whose `call` uses that kit's client. */
export async function theirPeer(program, script, env = {}) {
  const cwd = await mkdtemp(join(tmpdir(), "bradk-interop-"));
  const [port] = await freePorts(1);
  const url = `http://127.0.0.1:${port}`;
  const options = {
    cwd,
    env: { ...PYTHON_ENV, MASTRA_TELEMETRY_DISABLED: "1", DO_NOT_TRACK: "1", ...env, PORT: port },
  };
  const running = await start(program, join(import.meta.dirname, "..", script), options, [url]);
  async function call(request) {
    const headers = { "content-type": "application/json" };
    const response = await fetch(`${url}/call`, { method: "POST", headers, body: JSON.stringify(request) });
    if (!response.ok) throw new Error(`The peer's client failed: ${await response.text()}`);
    return response.json();
  }
  return { url, call, ...running };
}

/** Resolves once the script says that it listens on each of `origins`. Closing it removes its `cwd`. */
async function start(program, script, options, origins) {
  const child = spawn(program, [script], options);
  let log = "";
  for (const output of [child.stdout, child.stderr]) output.on("data", (chunk) => (log += chunk));
  const exited = once(child, "close");
  const close = async () => {
    child.kill("SIGKILL");
    await exited;
    await rm(options.cwd, { recursive: true });
  };
  const listening = () => origins.every((at) => log.includes(`running on ${at}`));
  await vi.waitUntil(() => listening() || child.exitCode !== null, { timeout: 150_000 }).catch(() => {});
  if (listening()) return { close, log: () => log };
  await close();
  throw new Error(`${script} did not start:\n${log}`);
}
