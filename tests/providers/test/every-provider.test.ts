import { AgentGraph, AgentState, requireApproval } from "@bradk/core";
import { ChatModelClient, ChatModelClientConfig } from "@bradk/llm";
import { Agent } from "@bradk/prebuilt";
import { START } from "@langchain/langgraph";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import {
  calling,
  counted,
  modelServer,
  refusalsOf,
  requestsOf,
  SERVERS,
  scratchDatabase,
  serve,
  streamed,
} from "./rig.js";

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const MODES = { streamed, blocking: (client, ...args) => client.send(...args) };

function tuner() {
  const read = counted("read_kpi", ({ cell }) => `${cell} is slow`);
  const apply = counted("apply", ({ cell }) => `${cell} is tuned`);
  return {
    read,
    apply,
    agent: () => new Agent({ instructions: "Tune cells.", tools: [read, requireApproval(apply)] }),
  };
}

const resultsIn = ({ messages }) => messages.flatMap(({ role, text }) => (role === "tool" ? [text] : []));

describe.each(Object.keys(SERVERS))("%s", (name) => {
  const options = SERVERS[name];

  describe.each(Object.keys(MODES))("%s", (mode) => {
    const ask = MODES[mode];

    test("a tool loop, parallel calls, an approval across a restart, and a second turn", async () => {
      const model = await modelServer(
        [
          { text: "Looking.", ...calling(["read_kpi", "a"]) },
          calling(["read_kpi", "b"], ["read_kpi", "c"]),
          calling(["read_kpi", "d"], ["apply", "a"]),
          "Cell a is tuned.",
          calling(["read_kpi", "e"]),
          "Cell e is slow too.",
        ].map((reply) =>
          /llama|nvidia/.test(name) && reply.toolCalls ? { ...reply, reasoning: "Let me see." } : reply,
        ),
        options,
      );
      const { read, apply, agent } = tuner();
      const persistence = scratchDatabase();
      const before = await serve(agent(), model.env, { persistence });
      const waiting = await ask(before.client, "Tune cell a");
      expect([waiting.state, refusalsOf(model), apply.calls]).toEqual(["input-required", [], []]);
      await before.close();

      const { client } = await serve(agent(), model.env, { persistence });
      const { id: taskId, contextId } = waiting;
      const done = await ask(client, { resume: true }, { taskId, contextId });
      expect(refusalsOf(model)).toEqual([]);
      expect(done).toMatchObject({ state: "completed", text: "Cell a is tuned." });
      const second = await ask(client, "And e?", { contextId });
      expect(refusalsOf(model)).toEqual([]);
      expect(second).toMatchObject({ state: "completed", text: "Cell e is slow too." });

      expect([read.calls.length, apply.calls, requestsOf(model).length]).toEqual([5, [{ cell: "a" }], 6]);
      const last = requestsOf(model).at(-1);
      expect(resultsIn(last)).toEqual(["a is slow", "b is slow", "c is slow", "d is slow", "a is tuned", "e is slow"]);
      expect(last.tools.map(({ name }) => name)).toEqual(["read_kpi", "apply"]);
      requestsOf(model)
        .slice(1)
        .forEach(({ messages }, index) => {
          const earlier = requestsOf(model)[index].messages;
          expect(messages.slice(0, earlier.length), "the history only grows").toEqual(earlier);
        });
      // Some providers take a history without its reasoning, and then answer worse. Three of them show none.
      const shows = !/Chat Completions|mistral|gemini-compatible/.test(name);
      const replies = last.messages.filter(({ toolCalls }) => toolCalls);
      expect(replies.map(({ reasoning }) => reasoning !== undefined)).toEqual(Array(4).fill(shows));
      const billed = [done, second].map(({ metadata }) => metadata.usage_total.total_tokens);
      expect(billed[0] + billed[1]).toBe(model.usage.totalTokens);
    });

    test("structured output", async () => {
      const answer = { count: 3, unit: "cells" };
      const replies = [{ ...answer, count: 0 }, answer].map((args) => ({ toolCalls: [{ name: "respond", args }] }));
      const model = await modelServer(replies, options);
      class Counting extends AgentGraph {
        state = AgentState.define(z.object({ query: z.string(), found: z.string().default("") }), {
          fromQuery: (query) => ({ query }),
          toTaskResult: ({ found }) => ({ taskStatus: found ? "completed" : "working", content: found }),
        });
        setup() {
          const client = new ChatModelClient({ chatModelConfig: ChatModelClientConfig.fromEnv() });
          const schema = z.object({ count: z.number().positive(), unit: z.literal("cells") });
          const count = async ({ query }) => ({ found: JSON.stringify(await client.invokeStructured(query, schema)) });
          this.graphBuilder.addNode("count", count).addEdge(START, "count");
        }
      }
      const task = await ask((await serve(new Counting(), model.env)).client, "How many?");
      expect([task.text, refusalsOf(model), requestsOf(model).length]).toEqual([JSON.stringify(answer), [], 2]);
    });

    test("a file", async () => {
      const model = await modelServer(() => "Seen.", options);
      const { client } = await serve(tuner().agent(), model.env);
      const csv = Buffer.from("name\nMüller", "latin1").toString("base64");
      const file = (filename, mediaType, raw) => ({ filename, mediaType, raw });
      const send = (...files) => ask(client, [{ text: "Look." }, ...files]);

      expect((await send(file("staff.csv", "text/csv; charset=windows-1252", csv))).text).toBe("Seen.");
      expect(requestsOf(model)[0].messages.at(-1).text).toContain("[File staff.csv]\nname\nMüller");
      const shown = await send(file("plot.png", "image/png", PNG));
      if (name === "deepseek")
        expect(shown).toMatchObject({ state: "failed", statusText: expect.stringContaining("plot.png") });
      else
        expect(requestsOf(model).at(-1).messages.at(-1).files).toMatchObject([{ mediaType: "image/png", data: PNG }]);
      expect(await send(file("logs.zip", "application/zip", "UEsFBg=="))).toMatchObject({
        state: "failed",
        statusText: expect.stringContaining("logs.zip (application/zip)"),
        metadata: { error: { code: "unsupported" } },
      });
      expect(refusalsOf(model)).toEqual([]);
    });

    test("a cancel", async () => {
      const model = await modelServer([{ text: "one two", cutAfterTokens: 1, hang: true }], options);
      const { client } = await serve(tuner().agent(), model.env);
      const ended = ask(client, "Tune cell a", { contextId: "c" });
      await expect.poll(() => requestsOf(model).length).toBe(1);
      const [{ id }] = await client.list({ contextId: "c" });
      await client.cancel(id);
      expect((await ended).state).toBe("canceled");
      await expect.poll(() => requestsOf(model)[0].signal.aborted).toBe(true);
    });
  });

  test("one tool is called again and again, and the hints break no signature", async () => {
    const script = ({ tools, toolChoice }) =>
      toolChoice === "none" || tools.length === 0 ? "Still slow." : calling(["read_kpi", "a"]);
    const model = await modelServer(script, options);
    const agent = new Agent({ instructions: "Tune cells.", tools: [tuner().read], config: { maxToolCalls: 5 } });
    const { client } = await serve(agent, model.env);
    const { text, contextId } = await client.send("Watch a");
    expect([text, (await client.send("Again", { contextId })).text]).toEqual(["Still slow.", "Still slow."]);
    expect(requestsOf(model)[3].messages.at(-1).text).toContain("same tool call");
    expect(new Set(requestsOf(model).map(({ messages }) => messages[0].text))).toEqual(new Set(["Tune cells."]));
    expect(refusalsOf(model)).toEqual([]);
  });

  test("eight long turns on a model that takes 1,500 tokens all complete", async () => {
    const long = (word) => `${word} `.repeat(150).trim();
    const script = ({ messages }) => (messages.at(-1).role === "tool" ? long("answer") : calling(["read_kpi", "a"]));
    const model = await modelServer(script, { ...options, contextWindow: 1500 });
    const read = counted("read_kpi", () => long("figure"));
    const { client } = await serve(new Agent({ tools: [read] }), model.env);
    const tasks = [];
    for (let turn = 1; turn <= 8; turn++)
      tasks.push(await client.send(`Turn ${turn}: ${long("word")}`, { contextId: "c" }));
    expect(tasks.map(({ state, statusText }) => (state === "completed" ? state : statusText))).toEqual(
      Array(8).fill("completed"),
    );
    expect(read.calls).toHaveLength(8);
    expect(tasks[0].metadata.context_trimmed).toBeUndefined();
    expect(tasks[7].metadata.context_trimmed.dropped_messages).toBeGreaterThan(0);
    const { messages } = requestsOf(model).at(-1);
    expect(messages[0].text).toContain("left out");
    expect(messages.at(-1).text).toBe(long("figure"));
  });

  test("it takes over a conversation that each other provider has had a turn of", async () => {
    const persistence = scratchDatabase();
    const order = [
      ...Object.keys(SERVERS).filter((other) => other !== name && /Resp|^deep|^anth|^goo|^openr/.test(other)),
      name,
    ];
    for (const each of order) {
      const secret = `Thought of ${each}`;
      const script = ({ messages }) => ({
        reasoning: secret,
        ...(messages.at(-1).role === "tool" ? { text: "Slow." } : calling(["read_kpi", "a"])),
      });
      const model = await modelServer(script, SERVERS[each]);
      const { client, close } = await serve(tuner().agent(), model.env, { persistence });
      expect((await client.send("Look at a", { contextId: "c" })).text, JSON.stringify(refusalsOf(model))).toBe(
        "Slow.",
      );
      await close();
      const sent = JSON.stringify(requestsOf(model).map(({ body }) => body));
      expect(sent.replaceAll(secret, "")).not.toContain("Thought of");
      expect(resultsIn(requestsOf(model).at(-1))).toHaveLength(order.indexOf(each) + 1);
      const foreign = requestsOf(model)
        .at(-1)
        .messages.filter(({ toolCalls }) => toolCalls)
        .slice(0, -1);
      expect(foreign.filter(({ reasoning }) => reasoning?.trim())).toEqual([]);
    }
  });
});
