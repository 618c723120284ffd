import { AgentConfig, AgentGraph, AgentState } from "@bradk/core";
import { ChatModelClient } from "@bradk/llm";
import { ScriptedModel } from "@bradk/testing";
import { END, START } from "@langchain/langgraph";
import { z } from "zod";
import { ReActLoop, tool } from "../src/index.js";

const silent = { debug() {}, info() {}, warn() {}, error() {}, child: () => silent };

export const configOf = (settings = {}, options = {}) => AgentConfig.from(settings, { logger: silent, ...options });

export const stateOf = (fields = {}, options = {}) =>
  AgentState.define(z.object({ query: z.string(), response: z.string().default(""), ...fields }), {
    fromQuery: (query) => ({ query }),
    toTaskResult: ({ response, progress = "" }) =>
      response ? { taskStatus: "completed", content: response } : { taskStatus: "working", content: progress },
    ...options,
  });

/** Compiles a graph of the one node that `makeNode(config)` returns. */
export function compileNode(state, makeNode, config = configOf(), nodeOptions = {}) {
  class OneNode extends AgentGraph {
    state = state;
    setup(config) {
      this.graphBuilder.addNode("work", makeNode(config), nodeOptions).addEdge(START, "work").addEdge("work", END);
    }
  }
  return new OneNode().compile({ config });
}

/** A ReActLoop on a scripted model, compiled. */
export async function loopOf(script, { state = stateOf(), settings, clientTools, nodeOptions, ...options } = {}) {
  const model = new ScriptedModel(script);
  const chatModelClient = new ChatModelClient({
    chatModel: model,
    systemInstructions: "Be brief.",
    tools: clientTools,
  });
  const loop = new ReActLoop({ state, chatModelClient, inputKey: "query", outputKey: "response", ...options });
  return { model, runner: await compileNode(state, () => loop.asRunnable(), configOf(settings), nodeOptions) };
}

/** A tool that keeps the arguments of its calls in `calls`. */
export function counted(name, work = () => `${name} done`, schema = z.looseObject({}), fields = {}) {
  const calls = [];
  const run = (args, config) => {
    calls.push(args);
    return work(args, config);
  };
  return Object.assign(tool(run, { name, description: `Does ${name}.`, schema, ...fields }), { calls });
}

export const call = (name, args = {}, id = undefined) => ({ toolCalls: [{ name, args, id }] });
export const calls = (...replies) => ({ toolCalls: replies.flatMap((reply) => reply.toolCalls) });

/** The tool results in the model's last request. */
export const resultsSeen = (model) =>
  model.requests.at(-1).messages.flatMap(({ role, text }) => (role === "tool" ? [text] : []));

export async function collect(events) {
  const all = [];
  for await (const event of events) all.push(event);
  const texts = (type) => all.filter((event) => event.type === type).map(({ text }) => text);
  return { statuses: texts("status"), tokens: texts("token"), result: all.at(-1).result };
}

export function latch() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}
