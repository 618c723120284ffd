// Compiled by types.test.ts. Each mistake must be an error, and every other line must not.
import { type AgentConfig, AgentGraph, AgentState, type StateOf } from "@bradk/core";
import { ChatModelClient, ChatModelClientConfig } from "@bradk/llm";
import type { BaseMessage } from "@langchain/core/messages";
import { END, START, StateGraph } from "@langchain/langgraph";
import { z } from "zod";
import { Agent, agentTools, CallAgentNode, PrebuiltWorkflow, ReActLoop, type ToolOutcome, tool } from "../src/index.js";

const fields = z.object({
  query: z.string(),
  response: z.string().default(""),
  note: z.string().optional(),
  count: z.number().default(0),
  mode: z.enum(["fast", "slow"]).default("fast"),
  asks: z.boolean().default(false),
  tags: z.array(z.string()).default([]),
  messages: z.array(z.custom<BaseMessage>()).default([]),
});
const toTaskResult = () => ({ taskStatus: "completed" as const, content: "" });
const state = AgentState.define(fields, { fromQuery: (query) => ({ query }), toTaskResult });
const other = AgentState.define(z.object({ topic: z.string(), essay: z.string().default("") }), {
  fromQuery: (topic) => ({ topic }),
  toTaskResult,
});
const double = tool(({ n }) => n * 2, { name: "double", description: "Doubles.", schema: z.object({ n: z.number() }) });

class Shout extends PrebuiltWorkflow<{ query: string; response: string }> {
  protected run({ query }: { query: string }) {
    return { response: query.toUpperCase() };
  }
}

declare const writesElsewhere: PrebuiltWorkflow<{ query: string; summary?: string }>;
declare const countsInWords: PrebuiltWorkflow<{ count: string }>;

export class Graph extends AgentGraph<StateOf<typeof state>> {
  readonly state = state;

  setup(config: AgentConfig) {
    const chatModelClient = new ChatModelClient({ chatModelConfig: ChatModelClientConfig.fromEnv(), tools: [double] });
    const loop = new ReActLoop({ state, chatModelClient, inputKey: "query", outputKey: "response" });
    this.graphBuilder.addNode("generation", loop.asRunnable()).addEdge(START, "generation").addEdge("generation", END);
    this.graphBuilder.addNode("shout", new Shout().asRunnable());

    const good = { state, chatModelClient, inputKey: "query", outputKey: "response" } as const;
    new ReActLoop({ ...good, inputKey: "mode", messagesKey: "messages", statusKey: "note" });
    new ReActLoop({ ...good, inputKey: "note", tools: () => config.listTools() });
    new ReActLoop({ ...good, inputKey: "qeury" }); // error: Did you mean '"query"'
    new ReActLoop({ ...good, outputKey: "respones" }); // error: Did you mean '"response"'
    new ReActLoop({ ...good, inputKey: "count" }); // error: "count"
    new ReActLoop({ ...good, outputKey: "mode" }); // error: "mode"
    new ReActLoop({ ...good, messagesKey: "tags" }); // error: "tags"
    new ReActLoop({ ...good, statusKey: "asks" }); // error: "asks"

    const essay = new ReActLoop({ state: other, chatModelClient, inputKey: "topic", outputKey: "essay" });
    this.graphBuilder.addNode("essay", essay.asRunnable()); // error: not assignable
    this.graphBuilder.addNode("elsewhere", writesElsewhere.asRunnable()); // error: not assignable
    this.graphBuilder.addNode("words", countsInWords.asRunnable()); // error: not assignable

    this.graphBuilder.addNode("late", async () => ({ response: 1 })); // error: not assignable
    this.graphBuilder.addNode("fine", async ({ asks }) => (asks ? { response: "" } : { count: 1 }));
    this.graphBuilder.addNode("none", () => ({})).addNode("void", async () => {});

    const call = { config, state, agentName: "Helper", outputKey: "response", buildMessage: () => "Hi" } as const;
    const node = new CallAgentNode({
      ...call,
      buildMessage: (s) => s.query,
      statusKey: "note",
      inputRequiredKey: "asks",
    });
    this.graphBuilder.addNode("call", node.asRunnable());
    new CallAgentNode({ ...call, buildMessage: (s) => s.qeury }); // error: qeury
    new CallAgentNode({ ...call, statusKey: "mode" }); // error: "mode"
    new CallAgentNode({ ...call, inputRequiredKey: "note" }); // error: "note"

    new Agent({ llm: { provider: "ollama", model: "qwen3" }, tools: () => agentTools(config) });
    new Agent({ llm: chatModelClient, config: { maxToolCall: 3 } }); // error: maxToolCalls
  }
}

const shout = new Shout().asRunnable();
const asked = { query: "hi", response: "" };
export const shouted: (string | undefined)[] = [(await shout(asked)).response, (await shout.invoke(asked)).response];
export const piped = shout.pipe(({ response }) => response?.length);
export const plain = new StateGraph(fields).addNode("shout", shout);
shout.invoke({ topic: "hi" }); // error: 'topic' does not exist
tool(() => "text"); // error: Expected 2 arguments

const Alarm = z.object({ cell: z.string(), since: z.number().default(5) });
const Report = z.object({ severity: z.enum(["low", "high"]) });

export async function typedAgents(config: AgentConfig) {
  const triage = new Agent({ inputSchema: Alarm, outputSchema: Report });
  const schemas: [typeof Alarm, typeof Report] = [triage.inputSchema, triage.outputSchema];
  const severity: "low" | "high" = (await triage.run({ cell: "north" })).severity;
  const remote: "low" | "high" = (await config.remoteAgent("Triage", triage).call({ cell: "north" })).data.severity;
  const text: string = await new Agent({ inputSchema: Alarm }).run({ cell: "north" });
  const plain: Agent = new Agent({ instructions: await new Agent().run([{ kind: "text", text }]) });
  await triage.run("north"); // error: not assignable
  await triage.run({ cell: 1 }); // error: not assignable
  (await new Agent({ outputSchema: Report }).run("Go")).cause; // error: 'cause' does not exist
  (await new Agent({ outputSchema: { type: "object" } }).run("Go")).cause; // error: unknown
  return [schemas, severity, remote, plain];
}

export function typedLoops(chatModelClient: ChatModelClient) {
  const outcomes = z.array(z.custom<ToolOutcome>()).default([]);
  const shape = fields.extend({ alarm: Alarm.optional(), report: Report.optional(), outcomes });
  const state = AgentState.define(shape, { fromQuery: (query) => ({ query }), toTaskResult });
  const both = { state, chatModelClient, inputSchema: Alarm, outputSchema: Report };
  new ReActLoop({ ...both, inputKey: "alarm", outputKey: "report", toolOutcomesKey: "outcomes" });
  new ReActLoop({ state, chatModelClient, outputSchema: Report, inputKey: "query", outputKey: "report" });
  new ReActLoop({ ...both, inputKey: "query", outputKey: "report" }); // error: "query"
  new ReActLoop({ ...both, inputKey: "alarm", outputKey: "response" }); // error: "response"
  new ReActLoop({ ...both, inputKey: "alarm", outputKey: "report", toolOutcomesKey: "tags" }); // error: "tags"
  new ReActLoop({ state, chatModelClient, inputKey: "query", outputKey: "report" }); // error: "report"
}
