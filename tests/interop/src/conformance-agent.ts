// The agent that the A2A and MCP conformance kits run against. The A2A kits say what they want in each message's id.
import { setTimeout as delay } from "node:timers/promises";
import { AgentApplication } from "@bradk/a2a-server";
import { AgentGraph, AgentState, type AgentTaskResult, ask, currentRun, type Part, type StateOf } from "@bradk/core";
import { END, START } from "@langchain/langgraph";
import { z } from "zod";

const completed = (content: string, ...parts: Part[]): AgentTaskResult => ({ taskStatus: "completed", content, parts });
const file = { kind: "file", filename: "output.txt", mediaType: "text/plain" } as const;

/** By message id prefix. The first match wins. */
const RESULTS: Record<string, AgentTaskResult> = {
  "tck-artifact-text": completed("Generated text content"),
  "tck-artifact-file-url": completed("", { ...file, url: "https://example.com/output.txt" }),
  "tck-artifact-file": completed("", { ...file, bytes: btoa("Generated file content") }),
  "tck-artifact-data": completed("", { kind: "data", data: { key: "value", count: 42 } }),
  "tck-stream-artifact-file": completed("", { ...file, bytes: btoa("Streamed file content") }),
  "tck-stream-artifact-text": completed("Streamed text content"),
  "tck-stream-artifact-chunked": completed("chunk-1 chunk-2"),
  "tck-message-response": { ...completed("Direct message response"), asMessage: true },
  "tck-reject-task": { taskStatus: "rejected", content: "rejected" },
};

async function act(): Promise<AgentTaskResult> {
  const run = currentRun();
  const id = run?.input.messageId ?? "";
  if (id.startsWith("test-resubscribe-message-id")) await delay(4000, undefined, { signal: run?.signal });
  // The 0.3 kit goes on with, and cancels, the tasks that it starts, so they have to stay open.
  else if (!id.startsWith("tck-")) for (;;) ask("What next?");
  if (id.startsWith("tck-input-required")) while (ask("What next?").startsWith("TCK history message"));
  if (id.startsWith("tck-stream-artifact-chunked")) {
    const answer = run?.openAnswer();
    answer?.write("chunk-1 ");
    answer?.close();
  }
  return Object.entries(RESULTS).find(([prefix]) => id.startsWith(prefix))?.[1] ?? completed("Hello from TCK");
}

const State = AgentState.define(z.object({ result: z.custom<AgentTaskResult>().optional() }), {
  fromQuery: () => ({}),
  toTaskResult: ({ result }) => result ?? { taskStatus: "working", content: "Working…" },
});

class ConformanceGraph extends AgentGraph<StateOf<typeof State>> {
  readonly state = State;

  setup() {
    this.graphBuilder
      .addNode("act", async () => ({ result: await act() }))
      .addEdge(START, "act")
      .addEdge("act", END);
  }
}

await new AgentApplication({
  graph: new ConformanceGraph(),
  card: {
    name: "Conformance Agent",
    description: "Does what the conformance kits ask for.",
    capabilities: { pushNotifications: true },
    skills: [{ id: "tck", name: "Conformance", description: "Acts on the message id.", tags: ["tck"] }],
  },
  // The kits register webhooks on other hosts. Those are refused, so nothing leaves loopback.
  config: {
    push: { allowedHosts: ["127.0.0.1", "localhost"], allowPrivate: true },
    // Each run of a kit starts with no tasks.
    persistence: { type: "memory" },
    checkpoints: false,
  },
}).run({ exposeMcp: true });
