import { END, START } from "@langchain/langgraph";
import { z } from "zod";
import { Packer } from "../src/codec/packer.js";
import { AgentConfig, AgentGraph, AgentState } from "../src/index.js";

export const schema = z.object({ query: z.string(), answer: z.string().default("") });

export const stateOptions = {
  fromQuery: (query) => ({ query }),
  toTaskResult: ({ answer }) =>
    answer ? { taskStatus: "completed", content: answer } : { taskStatus: "working", content: "Thinking…" },
};

/** Compiles a graph that `wire(graphBuilder)` builds. */
export function compile(wire, { state = AgentState.define(schema, stateOptions), settings = {} } = {}) {
  class Wired extends AgentGraph<object> {
    readonly state = state;
    setup() {
      return void wire(this.graphBuilder);
    }
  }
  return new Wired().compile({ config: AgentConfig.from(settings, { env: {} }) });
}

/** Compiles a graph of one node, which returns the answer. */
export function oneNode(answer, { node = {}, ...options } = {}) {
  const wire = (builder) =>
    builder
      .addNode("work", async (state) => ({ answer: await answer(state) }), node)
      .addEdge(START, "work")
      .addEdge("work", END);
  return compile(wire, options);
}

/** For values that are small enough to need no pieces. */
export const packer = new Packer(async () => new Map());

/** A job for `engineOf(runner).execute`, on a task that has had `texts` as its messages. Nothing is stored. */
export function jobOf(texts, task = {}) {
  const messages = texts.map((text) => ({ parts: [{ kind: "text", text }] }));
  return {
    task: { id: "t", contextId: "c", messages, approvals: [], terms: { depth: 0, limits: {} }, ...task },
    threadId: "c",
    durable: false,
    steps: new Map(),
    save: async () => {},
    packer,
    logger: console,
    onEvent() {},
  };
}

export async function collect(events) {
  const all = [];
  for await (const event of events) all.push(event);
  return all;
}
