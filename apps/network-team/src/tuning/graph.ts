import { type AgentConfig, AgentGraph, AgentState, type StateOf } from "@bradk/core";
import { ReActLoop } from "@bradk/prebuilt";
import { END, START } from "@langchain/langgraph";
import { z } from "zod";
import { modelClient } from "../model.js";
import { tuningRules } from "./rules.js";

const INSTRUCTIONS = `You fix one radio cell. First call read_kpis for it.
If its sinr_db is below 15, call apply_change with setting "tilt" and value 6.
Otherwise, if its load_percent is above 80, call apply_change with setting "bandwidth" and value 40.
Then say in one sentence what happened. If the change was refused, say so and stop.`;

const State = AgentState.define(z.object({ query: z.string(), response: z.string().default("") }), {
  fromQuery: (query) => ({ query }),
  toTaskResult: ({ response }) =>
    response
      ? { taskStatus: "completed", content: response }
      : { taskStatus: "working", content: "Choosing a change…" },
});

/** A model with the network's MCP tools. There is no approval code here: config.yaml guards `apply_change`. */
export class TuningGraph extends AgentGraph<StateOf<typeof State>> {
  readonly state = State;

  setup(config: AgentConfig) {
    const tune = new ReActLoop({
      state: State,
      chatModelClient: modelClient("tuning", INSTRUCTIONS, tuningRules),
      tools: () => config.listTools("network"),
      inputKey: "query",
      outputKey: "response",
      maxToolCalls: 5,
    });
    this.graphBuilder.addNode("tune", tune.asRunnable()).addEdge(START, "tune").addEdge("tune", END);
  }
}
