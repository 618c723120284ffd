import { AgentApplication } from "@bradk/a2a-server";
import { AgentGraph, AgentState, requireApproval } from "@bradk/core";
import { tool } from "@langchain/core/tools";
import { END, START } from "@langchain/langgraph";
import { z } from "zod";

/** A graph from `query` to `answer`, whose nodes and edges `build` adds. */
export function graphOf(build) {
  class Graph extends AgentGraph {
    state = AgentState.define(z.object({ query: z.string(), answer: z.string().default("") }), {
      fromQuery: (query) => ({ query }),
      toTaskResult: ({ answer }) => ({ taskStatus: answer ? "completed" : "working", content: answer }),
    });
    setup(config) {
      build(this.graphBuilder, config);
    }
  }
  return new Graph();
}

/** A graph whose second node is `work`. */
export const graphThat = (work) =>
  graphOf((builder) =>
    builder
      .addNode("get ready", () => ({}))
      .addNode("work", async ({ query }) => ({ answer: await work(query) }))
      .addEdge(START, "get ready")
      .addConditionalEdges("get ready", () => "go", { go: "work", skip: END })
      .addEdge("work", END),
  );

/** Gives what starts `graph` as an agent in dev mode. */
export const served =
  (graph, config = {}) =>
  ({ port, name }) =>
    new AgentApplication({
      graph,
      card: { name, description: "Plans." },
      config,
      env: { BRADK_DEV: "1", LOG_LEVEL: "silent" },
    }).listen({ port });

export const agentThat = (work, config) => served(graphThat(work), config);

/** The tool `apply_change`, which needs approval. */
export function guardedChange(run, rule) {
  const schema = z.object({ cell: z.string(), tilt: z.int().max(10) });
  return requireApproval(tool(run, { name: "apply_change", description: "Tilts a cell.", schema }), rule);
}
