import { AgentApplication } from "@bradk/a2a-server";
import { AgentGraph, AgentState } from "@bradk/core";
import { Agent } from "@bradk/prebuilt";
import { ScriptedModel, TestClient } from "@bradk/testing";
import { tool } from "@langchain/core/tools";
import { END, START } from "@langchain/langgraph";
import { pino } from "pino";
import { onTestFinished } from "vitest";
import { z } from "zod";

export const AUTH = {
  tokens: { engineer: "engineer-token", lead: "lead-token", ops: "ops-token" },
  roles: { "sre-lead": ["lead"] },
};

/** The options of an agent with both front ends. */
export const optionsOf = (graph, config = {}) => ({
  graph,
  card: { name: "Test Agent", description: "Does what the test says.", defaultInputModes: ["*/*"] },
  config: { "front-ends": ["ag-ui", "ai-sdk"], ...config },
  env: {},
  logger: pino({ level: "silent" }),
});

/** Serves a graph on a free port until the test ends. */
export async function serve(graph, config = {}, options = {}) {
  const running = await new AgentApplication({ ...optionsOf(graph, config), ...options }).listen({ port: 0 });
  onTestFinished(() => running.close());
  const call = async (
    path,
    { as = "engineer", body = undefined, headers = {}, method = body ? "POST" : "GET" } = {},
  ) => {
    const response = await fetch(running.url + path, {
      method,
      headers: { "content-type": "application/json", ...(as && { authorization: `Bearer ${as}-token` }), ...headers },
      body: body && JSON.stringify(body),
    });
    const text = await response.text();
    const json = response.headers.get("content-type")?.includes("json") ? JSON.parse(text) : undefined;
    return { status: response.status, headers: response.headers, text, json };
  };
  const states = async () => (await call("/bradk/tasks")).json.items.map(({ state }) => state);
  return { ...running, call, states, a2a: new TestClient(running.url) };
}

const State = AgentState.define(z.object({ parts: z.any(), result: z.any().optional() }), {
  fromQuery: (_query, input) => ({ parts: input.parts }),
  toTaskResult: ({ result }) =>
    typeof result === "string"
      ? { taskStatus: "completed", content: result }
      : (result ?? { taskStatus: "working", content: "Thinking…" }),
});

/** A graph of one node. `answer(parts)` returns text or a whole task result. */
export const graphOf = (answer) =>
  new (class extends AgentGraph {
    state = State;
    setup() {
      this.graphBuilder
        .addNode("answer", async ({ parts }) => ({ result: await answer(parts) }))
        .addEdge(START, "answer")
        .addEdge("answer", END);
    }
  })();

/** An agent whose model calls `set_power` for each number in the message, and then says how many results it has. */
export function powerAgent(guard = (plain) => plain, run = ({ dbm }) => `private result ${dbm}`) {
  const ran = [];
  const setPower = tool(
    (args) => {
      ran.push(args.dbm);
      return run(args);
    },
    { name: "set_power", description: "Sets a cell's power.", schema: z.object({ dbm: z.number().max(50) }) },
  );
  const llm = new ScriptedModel(({ messages }) => {
    const { role, text } = messages.at(-1);
    const numbers = role === "user" && text.match(/\d+/g);
    return numbers ? { toolCalls: numbers.map((dbm) => ({ name: "set_power", args: { dbm: Number(dbm) } })) } : "Done.";
  });
  return { graph: new Agent({ llm, tools: [guard(setPower)] }), ran, llm };
}

/** A promise that the test resolves. */
export function latch() {
  let open = () => {};
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}
