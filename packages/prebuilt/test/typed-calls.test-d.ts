// Compiled by types.test.ts, which fails if an expected error is absent.
import { type AgentConfig, AgentState } from "@bradk/core";
import { z } from "zod";
import { agentTool, CallAgentNode } from "../src/index.js";

const inputSchema = z.object({ cell: z.string(), hours: z.int().default(24) });
const outputSchema = z.object({ cause: z.string(), score: z.number().default(1) });
const fields = z.object({ cell: z.string(), hours: z.number().optional(), report: outputSchema.optional() });

const state = AgentState.define(fields, {
  inputSchema,
  outputSchema,
  fromQuery: (_query, { data }) => ({ cell: data.cell, hours: data.hours + 1 }),
  toTaskResult: ({ cell }) => ({ taskStatus: "completed", data: { cause: cell } }),
});

AgentState.define(fields, {
  inputSchema,
  outputSchema,
  // @ts-expect-error
  fromQuery: (_query, { data }) => ({ cell: data.site }),
  // @ts-expect-error
  toTaskResult: ({ cell }) => ({ taskStatus: "completed", content: "", data: { reason: cell } }),
});

export async function calls(config: AgentConfig) {
  const worker = config.remoteAgent("worker", state);
  const score: number = (await worker.call({ cell: "a" })).data.score;
  // @ts-expect-error
  (await worker.call({ cell: "a" })).data.reason;
  // @ts-expect-error
  await worker.call("a");
  const cause: string = (await config.remoteAgent("worker", { outputSchema }).call("Why?")).data.cause;

  const good = { config, state, agentName: "worker", inputSchema, outputSchema, outputKey: "report" } as const;
  new CallAgentNode({ ...good, buildMessage: ({ cell }) => ({ cell }) });
  // @ts-expect-error
  new CallAgentNode({ ...good, buildMessage: ({ cell }) => ({ site: cell }) });
  // @ts-expect-error
  new CallAgentNode({ ...good, outputKey: "cell", buildMessage: ({ cell }) => ({ cell }) });
  return [score, cause, agentTool(worker), agentTool(config.remoteAgent("worker"))];
}
