import { type AgentConfig, AgentGraph, AgentState, type StateOf } from "@bradk/core";
import { ChatModelClientConfig } from "@bradk/llm";
import { agentTools, CallAgentNode, ReActLoop } from "@bradk/prebuilt";
import { END, START } from "@langchain/langgraph";
import { z } from "zod";
import { modelClient } from "../model.js";
import { supervisorRules } from "./rules.js";

const INSTRUCTIONS = `You supervise a radio network. You get a report on its cells, and the user's request.
If the user asks you to fix a cell that is slow, call call_tuning_agent with a query such as "Fix cell-2".
If that changed the cell, call call_monitoring_agent with a query such as "Check cell-2".
Then tell the user briefly what happened. Never try a refused change again.
If the user only asks a question, answer it from the report and call nothing.`;

const NO_LLM = "No MODEL is set, so the agents run on a few built-in rules. They are NOT an LLM: see .env.example.";

const State = AgentState.define(
  z.object({
    query: z.string(),
    report: z.string().default(""),
    surveyStatus: z.string().optional(),
    briefing: z.string().default(""),
    response: z.string().default(""),
  }),
  {
    fromQuery: (query) => ({ query }),
    toTaskResult({ report, surveyStatus, response }) {
      if (!surveyStatus) return { taskStatus: "working", content: "Asking for a report…" };
      if (surveyStatus === "rejected") return { taskStatus: "rejected", content: report };
      if (surveyStatus !== "completed") return { taskStatus: "failed", content: `I could not get a report. ${report}` };
      return response
        ? { taskStatus: "completed", content: response }
        : { taskStatus: "working", content: "Deciding what to do…" };
    },
  },
);

/** Calls other agents in both ways: always the monitoring agent, as a node; then whichever the model picks, as tools. */
export class SupervisorGraph extends AgentGraph<StateOf<typeof State>> {
  readonly state = State;

  setup(config: AgentConfig) {
    if (!ChatModelClientConfig.isConfigured()) config.logger.info({}, NO_LLM);
    const survey = new CallAgentNode({
      config,
      state: State,
      agentName: "Monitoring Agent",
      buildMessage: ({ query }) => query,
      outputKey: "report",
      statusKey: "surveyStatus",
    });
    const act = new ReActLoop({
      state: State,
      chatModelClient: modelClient("supervisor", INSTRUCTIONS, supervisorRules),
      tools: () => agentTools(config),
      inputKey: "briefing",
      outputKey: "response",
      maxToolCalls: 6,
    });

    this.graphBuilder
      .addNode("survey", survey.asRunnable())
      .addNode("brief", ({ report, query }) => ({ briefing: `${report}\n\nThe user's request: ${query}` }))
      .addNode("act", act.asRunnable())
      .addEdge(START, "survey")
      .addConditionalEdges("survey", ({ surveyStatus }) => (surveyStatus === "completed" ? "brief" : END), [
        "brief",
        END,
      ])
      .addEdge("brief", "act")
      .addEdge("act", END);
  }
}
