// A supervisor and a worker. A message is a job's name and the tools to call, such as "a read_kpi apply_config".
// Each model or tool call is told to the world, and its result holds its name as `<job.role.step>`.
import { type AgentConfig, AgentGraph, AgentState, currentRun, requireApproval, type StateOf } from "@bradk/core";
import { ChatModelClient } from "@bradk/llm";
import { agentTool, ReActLoop, tool } from "@bradk/prebuilt";
import { type ModelReply, type ModelRequest, ScriptedModel } from "@bradk/testing";
import type { BaseMessage } from "@langchain/core/messages";
import { END, START } from "@langchain/langgraph";
import { z } from "zod";
import { type Call, tell } from "./world.js";

export type Role = "supervisor" | "worker";

/** What each model call costs. */
export const TOKENS_PER_CALL = 10;

/** The one right answer to a message. */
export function answerTo(message: string, role: Role = "worker"): string {
  const [job, ...tools] = message.split(" ");
  const steps = [...tools.map((_tool, round) => `worker.${2 * round + 1}`), `worker.${2 * tools.length}`];
  return [...steps, ...(role === "supervisor" ? ["supervisor.2"] : [])].map((step) => `<${job}.${step}>`).join(" ");
}

/** The calls whose results are in this text. */
export const resultsIn = (text: string): string[] =>
  [...text.matchAll(/<([\w-]+\.\w+\.\d+)>/g)].flatMap(([, name]) => name ?? []);

const TeamState = AgentState.define(
  z.object({
    query: z.string(),
    response: z.string().default(""),
    messages: z.array(z.custom<BaseMessage>()).default([]),
  }),
  {
    fromQuery: (query) => ({ query }),
    toTaskResult: ({ response }) =>
      response ? { taskStatus: "completed", content: response } : { taskStatus: "working", content: "Thinking" },
  },
);

/** Who an agent is, and where the world is. */
export interface Member {
  role: Role;
  world: string;
  replica: string;
  maxHistoryMessages?: number;
}

/** Either agent: a ReAct loop on a scripted model. */
export class TeamGraph extends AgentGraph<StateOf<typeof TeamState>> {
  readonly state = TeamState;

  constructor(private readonly member: Member) {
    super();
  }

  setup(config: AgentConfig): void {
    const { role, maxHistoryMessages } = this.member;
    const tools =
      role === "supervisor"
        ? [agentTool(config.remoteAgent("worker"), { name: "call_worker" })]
        : [this.#tool("read_kpi"), requireApproval(this.#tool("apply_config"))];
    const chatModel = new ScriptedModel((request) => this.#reply(request), { keepRequests: false });
    const loop = new ReActLoop({
      state: TeamState,
      chatModelClient: new ChatModelClient({ chatModel, tools }),
      inputKey: "query",
      outputKey: "response",
      messagesKey: "messages",
      maxHistoryMessages,
    });
    this.graphBuilder.addNode("loop", loop.asRunnable()).addEdge(START, "loop").addEdge("loop", END);
  }

  #tool(kind: string) {
    const schema = z.object({ name: z.string() });
    return tool(({ name }) => this.#call({ name, kind }), { name: kind, description: kind, schema });
  }

  async #reply({ messages }: ModelRequest): Promise<ModelReply> {
    const { role } = this.member;
    const history = messages.filter((message) => message.role === "user").map(({ text }) => text);
    const query = history.at(-1) ?? "";
    const [job, ...tools] = query.split(" ");
    const turn = messages.slice(messages.findLastIndex((message) => message.role === "user"));
    const results = turn.filter((message) => message.role === "tool").map(({ text }) => text);
    const step = 2 * results.length;
    const text = await this.#call({ name: `${job}.${role}.${step}`, kind: "model", history });
    const usage = { inputTokens: TOKENS_PER_CALL - 1, outputTokens: 1 };
    const name = (role === "supervisor" ? ["call_worker"] : tools)[results.length];
    if (!name) return { text: [...results, text].join(" "), usage };
    const args = role === "supervisor" ? { query } : { name: `${job}.${role}.${step + 1}` };
    return { text, toolCalls: [{ name, args, id: `call_${job}_${step}` }], usage };
  }

  async #call(call: Omit<Call, "replica">): Promise<string> {
    const run = currentRun();
    await tell(this.member.world, { ...call, replica: this.member.replica, caller: run?.caller?.name }, run?.signal);
    return `<${call.name}>`;
  }
}
