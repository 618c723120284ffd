// A supervisor and a worker. A message is a job's name and the tools to call, such as "a read_kpi apply_config".
// Each model or tool call is told to the world, and its result holds its name as `<job.role.step>`.
import { type AgentConfig, AgentGraph, AgentState, currentRun, requireApproval, type StateOf } from "@bradk/core";
import { ChatModelClient } from "@bradk/llm";
import { agentTool, ReActLoop, tool } from "@bradk/prebuilt";
import { type ModelReply, type ModelRequest, ScriptedModel } from "@bradk/testing";
import type { BaseMessage } from "@langchain/core/messages";
import { END, START } from "@langchain/langgraph";
import { z } from "zod";
import { WAITS } from "./waits.js";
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
  /** For the chaos script: the worker also has the tools of `WAITS`, and the world is told of starts and keys. */
  waits?: boolean;
}

/** Either agent: a ReAct loop on a scripted model. */
export class TeamGraph extends AgentGraph<StateOf<typeof TeamState>> {
  readonly state = TeamState;

  constructor(private readonly member: Member) {
    super();
  }

  setup(config: AgentConfig): void {
    const { role, maxHistoryMessages, waits } = this.member;
    const waiting = waits ? Object.keys(WAITS).map((kind) => this.#tool(kind)) : [];
    const tools =
      role === "supervisor"
        ? [agentTool(config.remoteAgent("worker"), { name: "call_worker" })]
        : [this.#tool("read_kpi"), requireApproval(this.#tool("apply_config")), ...waiting];
    const chatModel = new ScriptedModel((request) => this.#reply(request), { keepRequests: false });
    const loop = new ReActLoop({
      state: TeamState,
      chatModelClient: new ChatModelClient({ chatModel, tools }),
      inputKey: "query",
      outputKey: "response",
      messagesKey: "messages",
      maxHistoryMessages,
    });
    const graph = this.graphBuilder.addNode("loop", loop.asRunnable()).addEdge("loop", END);
    if (!waits) graph.addEdge(START, "loop");
    else
      graph
        .addNode("start", ({ query }) => this.#start(query))
        .addEdge(START, "start")
        .addEdge("start", "loop");
  }

  /** A schedule sends the same message each time, so the job of each of its tasks is named for that task. */
  async #start(message: string): Promise<{ query: string }> {
    const { taskId = "", input } = currentRun() ?? {};
    const scheduledAt = input?.metadata?.scheduled_at?.toString();
    const query = scheduledAt ? message.replace(/^\w+/, taskId) : message;
    await tell(this.member.world, { role: this.member.role, taskId, query, scheduledAt });
    return { query };
  }

  #tool(kind: string) {
    const schema = z.object({ name: z.string() });
    const run = async ({ name }: z.output<typeof schema>) => {
      const wait = WAITS[kind]?.wait;
      return this.#call({ name, kind, ...(wait && { event: await wait() }) });
    };
    return tool(run, { name: kind, description: kind, schema });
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
    const { world, replica, waits } = this.member;
    await tell(
      world,
      { ...call, ...(waits && { key: run?.idempotencyKey }), replica, caller: run?.caller?.name },
      run?.signal,
    );
    return `<${call.name}>`;
  }
}
