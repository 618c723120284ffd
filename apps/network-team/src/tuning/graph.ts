import { type AgentConfig, AgentGraph, AgentState, type StateOf } from "@bradk/core";
import { ReActLoop } from "@bradk/prebuilt";
import type { BaseMessage } from "@langchain/core/messages";
import { END, START } from "@langchain/langgraph";
import { z } from "zod";
import { modelClient } from "../model.js";
import { wholeNumber } from "../whole-number.js";
import { appliedIn } from "./applied.js";
import { followUp } from "./follow-up.js";
import { tuningRules } from "./rules.js";

const INSTRUCTIONS = `You fix one radio cell. First call read_kpis for it.
If its sinr_db is below 15, call apply_change with setting "tilt" and value 6.
Otherwise, if its load_percent is above 80, call apply_change with setting "bandwidth" and value 40.
Then say in one sentence what happened. If the change was refused, say so and stop.`;

const State = AgentState.define(
  z.object({
    query: z.string(),
    messages: z.array(z.custom<BaseMessage>()).default([]),
    response: z.string().default(""),
    checks: z.array(z.string()).optional(),
  }),
  {
    fromQuery: (query) => ({ query }),
    toTaskResult: ({ response, checks }) =>
      checks
        ? { taskStatus: "completed", content: [response, ...checks].join("\n\n") }
        : { taskStatus: "working", content: response || "Choosing a change…" },
  },
);

/**
 * A model with the network's MCP tools, and then a check of what it changed. There is no approval code here: config.yaml
 * guards `apply_change`.
 */
export class TuningGraph extends AgentGraph<StateOf<typeof State>> {
  readonly state = State;

  setup(config: AgentConfig) {
    // In the playground and in evals, nobody wants to wait.
    const seconds = config.env.CHECK_AFTER || (config.env.BRADK_DEV === "1" ? "0" : "15");
    const waitMs = 1000 * wholeNumber("CHECK_AFTER", seconds, 0, 30 * 86_400);
    const tune = new ReActLoop({
      state: State,
      chatModelClient: modelClient("tuning", INSTRUCTIONS, tuningRules),
      tools: () => config.listTools("network"),
      inputKey: "query",
      outputKey: "response",
      messagesKey: "messages",
      maxToolCalls: 5,
    });
    this.graphBuilder
      .addNode("tune", tune.asRunnable())
      .addNode("check", async ({ messages }) => {
        const checks: string[] = [];
        // The last change first, so that each rollback starts from what its change left.
        for (const applied of messages.flatMap((message) => appliedIn(message) ?? []).reverse())
          checks.push(await followUp(config, applied, checks.length === 0 ? waitMs : 0));
        return { checks };
      })
      .addEdge(START, "tune")
      .addEdge("tune", "check")
      .addEdge("check", END);
  }
}
