import { once } from "node:events";
import { createServer, request as httpRequest } from "node:http";
import { AgentGraph, AgentState } from "@bradk/core";
import { TestClient } from "@bradk/testing";
import { END, START } from "@langchain/langgraph";
import { pino } from "pino";
import { onTestFinished } from "vitest";
import { z } from "zod";
import { AgentApplication } from "../src/index.js";

export const card = { name: "Test Agent", description: "Does what the test says." };

const State = AgentState.define(
  z.object({ query: z.string(), before: z.array(z.string()).default([]), result: z.any().optional() }),
  {
    fromQuery: (query) => ({ query }),
    updateAfterCheckpointRestore: ({ before, query }) => ({ before: [...before, query] }),
    toTaskResult: ({ result }) => {
      if (result === undefined) return { taskStatus: "working", content: "Thinking…" };
      return typeof result === "string" ? { taskStatus: "completed", content: result } : result;
    },
  },
);

/** A graph of one node. `answer(query, earlierQueries)` returns text or a whole task result. */
export function graphOf(answer) {
  return new (class extends AgentGraph<z.output<typeof State.schema>> {
    readonly state = State;
    setup() {
      this.graphBuilder
        .addNode("answer", async ({ query, before }) => ({ result: await answer(query, before) }))
        .addEdge(START, "answer")
        .addEdge("answer", END);
    }
  })();
}

/** Serves a graph, or a function for `graphOf`, on a free port until the test ends. */
export async function serve(graph, { exposeMcp = false, port = 0, mcpPort = 0, ...options } = {}) {
  const logs = [];
  const logger = pino({ level: "debug" }, { write: (line) => logs.push(JSON.parse(line)) });
  const app = new AgentApplication({
    graph: typeof graph === "function" ? graphOf(graph) : graph,
    card,
    config: {},
    env: {},
    logger,
    ...options,
  });
  const running = await app.listen({ port, mcpPort, exposeMcp });
  onTestFinished(() => running.close());
  return {
    ...running,
    logs,
    client: new TestClient(running.url),
    legacy: new TestClient(running.url, { version: "0.3" }),
  };
}

export async function freePort() {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** A promise that the test resolves. */
export function latch() {
  let open: (value?: unknown) => void = () => {};
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

export async function collect(events) {
  const all = [];
  for await (const event of events) all.push(event);
  return all;
}

/** One HTTP request with exactly these bytes and headers, `Host` included. An object body is sent as JSON. */
export function raw(url, { method = "POST", headers = {}, body = undefined } = {}) {
  const bytes = body === undefined || typeof body === "string" || Buffer.isBuffer(body) ? body : JSON.stringify(body);
  return new Promise((resolve, reject) => {
    const options = {
      method,
      headers: { ...(bytes !== undefined && { "content-type": "application/json" }), ...headers },
    };
    const request = httpRequest(url, options, async (response) => {
      const text = Buffer.concat(await response.toArray()).toString();
      const json = response.headers["content-type"]?.includes("json") && text ? JSON.parse(text) : undefined;
      resolve({ status: response.statusCode, headers: response.headers, text, json });
    });
    request.on("error", reject).end(bytes);
  });
}

export const rpc = (method, params) => ({ jsonrpc: "2.0", id: 7, method, params });

/** A 0.3 `message/send`. */
export const sendOf = (message = {}) =>
  rpc("message/send", { message: { messageId: "1", role: "user", parts: [{ kind: "text", text: "hi" }], ...message } });
