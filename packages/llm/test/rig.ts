import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { AgentConfig, AgentGraph, AgentState } from "@bradk/core";
import { startModelServer } from "@bradk/testing";
import { HumanMessage, ToolMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import { START } from "@langchain/langgraph";
import { onTestFinished } from "vitest";
import { z } from "zod";
import { ChatModelClient, ChatModelClientConfig } from "../src/index.js";

/** One provider of each wire format. */
export const PROVIDERS = ["openai", "deepseek", "anthropic", "google", "ollama"];

export const roll = tool(({ sides }) => `Rolled ${sides}`, {
  name: "roll",
  description: "Rolls a die",
  schema: z.object({ sides: z.number() }),
});
export const rolling = (...sides) => ({ toolCalls: sides.map((sides) => ({ name: "roll", args: { sides } })) });

/** A strict server, and a client of it. `model` is config.yaml's section. */
export async function strict(serverOptions, script, { model, ...options } = {}, atEnd = onTestFinished) {
  const server = await startModelServer(script, serverOptions);
  atEnd(() => server.close());
  const chatModelConfig = ChatModelClientConfig.fromEnv({ env: server.env, model });
  return { server, chatModelConfig, client: new ChatModelClient({ chatModelConfig, ...options }) };
}

/** A client of a server that answers as no scripted one does. `answer` returns a status, and each event's JSON or raw text. */
export async function handWritten(answer, fields = {}) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const body = await json(request);
    requests.push({ path: request.url, body });
    const [status, ...events] = answer(body, request.url);
    const frame = (event) => {
      if (typeof event === "string") return event;
      return status === 200 && body.stream ? `data: ${JSON.stringify(event)}\n\n` : JSON.stringify(event);
    };
    response.writeHead(status).end(events.map(frame).join(""));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const baseUrl = `http://127.0.0.1:${server.address().port}/v1`;
  const chatModelConfig = new ChatModelClientConfig({
    provider: "openai",
    model: "m",
    baseUrl,
    maxRetries: 0,
    ...fields,
  });
  return { requests, client: new ChatModelClient({ chatModelConfig, tools: [roll] }) };
}

/** A chunk of Chat Completions. */
export const delta = (delta, finish_reason = null) => ({ choices: [{ delta, finish_reason }] });

/** Asks for a roll, and returns the conversation with the results of the model's calls. */
export async function rolled(client) {
  const call = await client.invoke("Roll", { tools: [roll] });
  return [new HumanMessage("Roll"), call, ...call.tool_calls.map(({ id }) => new ToolMessage("Six", id))];
}

/** A runner whose one node answers with `respond(query)`. */
export function runnerOf(respond, settings = {}) {
  const silent = { debug() {}, info() {}, warn() {}, error() {}, child: () => silent };
  class Graph extends AgentGraph {
    state = AgentState.define(z.object({ query: z.string(), response: z.string().default("") }), {
      fromQuery: (query) => ({ query }),
      toTaskResult: ({ response }) => ({ taskStatus: response ? "completed" : "working", content: response }),
    });
    setup() {
      this.graphBuilder
        .addNode("answer", async ({ query }) => ({ response: await respond(query) }))
        .addEdge(START, "answer");
    }
  }
  return new Graph().compile({ config: AgentConfig.from(settings, { logger: silent }) });
}

/** A run's result, with every token that was sent and the text that a caller is left with. */
export async function watch(events) {
  let [all, live] = ["", ""];
  for await (const event of events) {
    if (event.type === "token") [all, live] = [all + event.text, live.slice(0, event.offset) + event.text];
    if (event.type === "result") return { ...event.result, all, live };
  }
}
