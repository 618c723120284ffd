import { AgentConfig, AgentGraph, AgentState, ask } from "@bradk/core";
import { startModelServer } from "@bradk/testing";
import { END, START } from "@langchain/langgraph";
import { describe, expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import { ChatModelClient, ChatModelClientConfig } from "../src/index.js";

const state = AgentState.define(z.object({ query: z.string(), response: z.string().default("") }), {
  fromQuery: (query) => ({ query }),
  toTaskResult: ({ response }) => ({ taskStatus: response ? "completed" : "working", content: response }),
});

/** A one-node agent whose model is named only in its config. */
async function start(script, respond) {
  const server = await startModelServer(script);
  onTestFinished(() => server.close());
  class Graph extends AgentGraph {
    state = state;
    setup() {
      const client = new ChatModelClient({ chatModelConfig: ChatModelClientConfig.fromEnv() });
      this.graphBuilder
        .addNode("answer", async ({ query }) => ({ response: await respond(client, query) }))
        .addEdge(START, "answer")
        .addEdge("answer", END);
    }
  }
  const config = AgentConfig.from({ model: { provider: "openai", name: "scripted", base_url: server.baseUrl } });
  return { server, runner: await new Graph().compile({ config }) };
}

async function watch(events) {
  const tokens = [];
  for await (const event of events) {
    if (event.type === "token") tokens.push(event.text);
    if (event.type === "result") return { ...event.result, live: tokens.join("") };
  }
}

const plain = async (client, query) => (await client.invoke(query)).text;

describe("inside a run", () => {
  it("is billed once, whether or not a caller watches", async () => {
    const reply = { text: "One two three", usage: { inputTokens: 10, outputTokens: 3 } };
    const { server, runner } = await start(() => reply, plain);
    const usage = { total: { totalTokens: 13 }, byModel: { scripted: { totalTokens: 13 } } };
    expect(await watch(runner.stream("Count"))).toMatchObject({ live: reply.text, content: reply.text, usage });
    expect(await runner.run("Count")).toMatchObject({ content: reply.text, usage });
    expect(server.requests.map(({ stream }) => stream)).toEqual([true, true]);
  });

  it("keeps drafts, batches and structured calls out of the answer", async () => {
    const { server, runner } = await start(["Draft", "Batch", '{"n": 1}', "The answer"], async (client) => {
      await client.invoke("a", { answer: false });
      await client.batch(["b"]);
      await client.invokeStructured("c", z.object({ n: z.number() }));
      let text = "";
      for await (const token of client.stream("d")) text += token;
      return text;
    });
    expect(await watch(runner.stream("Go"))).toMatchObject({ live: "The answer", content: "The answer" });
    expect(server.requests).toHaveLength(4);
  });

  it("repeats after a pause only the calls that were not recorded", async () => {
    const { server, runner } = await start(["Kept", "First", "Second"], async (client) => {
      let kept = "";
      for await (const token of client.stream("a")) kept += token;
      const again = await client.invoke("b", { record: false });
      return [kept, again.text, ask("Name?")].join(" ");
    });
    expect((await runner.run("Go", { threadId: "t" })).taskStatus).toBe("input-required");
    const { content, usage } = await runner.run("Ada", { threadId: "t" });
    expect(content).toBe("Kept Second Ada");
    expect(usage.total.totalTokens).toBe(server.usage.totalTokens);
  });

  it("is cancelled with the run, even when the call has a signal of its own", async () => {
    const { signal } = new AbortController();
    const { server, runner } = await start([{ hang: true }], (client) => client.invoke("a", { signal }));
    const cancel = new AbortController();
    const result = runner.run("Go", { signal: cancel.signal });
    await expect.poll(() => server.requests.length).toBe(1);
    cancel.abort();
    expect((await result).taskStatus).toBe("canceled");
    await expect.poll(() => server.requests[0].signal.aborted).toBe(true);
  });

  it("fails the task with a safe message", async () => {
    const { runner } = await start([{ error: { status: 401, message: "Private detail" } }], plain);
    expect(await runner.run("Go")).toMatchObject({
      taskStatus: "failed",
      content: "The model provider answered HTTP 401. Check the API key and its permissions.",
      error: { code: "model_error" },
    });
  });
});
