import { type AgentConfig, AgentGraph, AgentState, type StateOf } from "@bradk/core";
import { END, START } from "@langchain/langgraph";
import { z } from "zod";
import { modelClient } from "../model.js";
import { KpiCheck } from "./kpi-check.js";
import { monitoringRules } from "./rules.js";

const INSTRUCTIONS = "You get a table of radio cells. In one sentence, say which are slow, or that none is.";

const State = AgentState.define(
  z.object({
    query: z.string(),
    table: z.string().default(""),
    summary: z.string().optional(),
    problem: z.string().optional(),
  }),
  {
    fromQuery: (query) => ({ query }),
    toTaskResult({ table, summary, problem }) {
      if (problem) return { taskStatus: "rejected", content: problem };
      if (summary === undefined) return { taskStatus: "working", content: "" };
      return { taskStatus: "completed", content: `${summary}\n\n${table}` };
    },
  },
);

/** Measures with a custom workflow, then has the model sum up. The figures never pass through the model. */
export class MonitoringGraph extends AgentGraph<StateOf<typeof State>> {
  readonly state = State;

  setup(config: AgentConfig) {
    const client = modelClient("monitoring", INSTRUCTIONS, monitoringRules);
    this.graphBuilder
      .addNode("measure", new KpiCheck(config).asRunnable())
      .addNode("summarise", async ({ table }) => ({ summary: (await client.invoke(table)).text }))
      .addEdge(START, "measure")
      .addConditionalEdges("measure", ({ problem }) => (problem ? END : "summarise"), ["summarise", END])
      .addEdge("summarise", END);
  }
}
