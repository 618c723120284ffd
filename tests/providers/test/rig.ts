import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { AgentApplication } from "@bradk/a2a-server";
import { tool } from "@bradk/prebuilt";
import { startModelServer, TestClient } from "@bradk/testing";
import { onTestFinished } from "vitest";
import { z } from "zod";

/** Each strict server, by what it stands for. */
export const SERVERS = {
  "OpenAI's Responses API": { provider: "openai" },
  "OpenAI's Chat Completions": { provider: "openai", model: "gpt-4.1-mini" },
  ...Object.fromEntries(
    "azure deepseek gemini-compatible mistral openrouter nvidia llama.cpp anthropic google ollama"
      .split(" ")
      .map((provider) => [provider, { provider }]),
  ),
};

export async function modelServer(script, options) {
  const server = await startModelServer(script, options);
  onTestFinished(() => server.close());
  return server;
}

export function scratchDatabase() {
  const directory = mkdtempSync(join(tmpdir(), "bradk-providers-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  return { type: "sqlite", url: join(directory, "agent.db") };
}

/** Serves a graph that remembers its conversations. */
export async function serve(graph, env, settings = {}) {
  const config = { checkpoints: true, ...settings };
  const card = { name: "Tuner", description: "Tunes cells.", defaultInputModes: ["*/*"] };
  const app = await new AgentApplication({ graph, config, card, env: { ...env, LOG_LEVEL: "silent" } }).listen({
    port: 0,
  });
  onTestFinished(() => app.close());
  return { client: new TestClient(app.url), close: () => app.close() };
}

/** A tool that keeps the arguments of its calls in `calls`. */
export function counted(name, work, schema = z.object({ cell: z.string() })) {
  const calls = [];
  const run = (args) => {
    calls.push(args);
    return work(args);
  };
  return Object.assign(tool(run, { name, description: `Does ${name}.`, schema }), { calls });
}

export const calling = (...calls) => ({ toolCalls: calls.map(([name, cell]) => ({ name, args: { cell } })) });

/** The task as a stream's last event leaves it. */
export async function streamed(client, ...args) {
  let last;
  for await (last of client.stream(...args));
  return last;
}

// Mistral's API refuses `stream_options`, which only its refusal of a client's first call can tell.
const isFirstContact = (model, { body }) => model.env.MODEL.includes("stral") && "stream_options" in body;
export const requestsOf = (model) => model.requests.filter((request) => !isFirstContact(model, request));
export const refusalsOf = (model) => model.refusals.filter(({ message }) => !message.includes("body.stream_options"));
