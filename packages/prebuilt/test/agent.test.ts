import { ask, compileGraph, requireApproval } from "@bradk/core";
import { ChatModelClient, ChatModelClientConfig } from "@bradk/llm";
import { ScriptedModel, startModelServer } from "@bradk/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { Agent, tool } from "../src/index.js";
import { call, collect, compileNode, configOf, counted, resultsSeen, stateOf } from "./rig.js";

const thread = { threadId: "t" };
const searchWeb = tool(({ query }) => `Results for ${query}`, {
  name: "search_web",
  description: "Search the web for {name} and $& more",
  schema: z.object({ query: z.string() }),
});
const searching = ({ messages }) =>
  messages.at(-1).role === "user"
    ? call("search_web", { query: messages.at(-1).text })
    : `Found: ${messages.at(-1).text}`;

describe("on its own", () => {
  test("answers through a provider, with its tools described in a format of the user's", async () => {
    await using server = await startModelServer(searching);
    const agent = new Agent({
      llm: { provider: "openai", model: "scripted", apiKey: "sk-test", baseUrl: server.baseUrl },
      tools: [searchWeb],
      instructions: "You are a helpful assistant.",
      config: {
        exposeToolsToSystemPrompt: true,
        maxToolCalls: 10,
        toolInfoFormat: "<{name}|{description}|{input_schema}>",
      },
    });
    expect(await agent.run("Python")).toBe("Found: Results for Python");
    expect(server.requests[0].messages[0].text).toMatch(
      /^You are a helpful assistant\.\n\n.*\n\n<search_web\|Search the web for {name} and \$& more\|{.*"query".*}>$/,
    );
  });

  test("takes a config or a client, and when served with no llm, the agent's own environment", async () => {
    await using server = await startModelServer(({ messages }) => messages[0].text);
    const chatModelConfig = ChatModelClientConfig.fromEnv({ env: server.env });
    const client = new ChatModelClient({ chatModelConfig, systemInstructions: "Client's." });
    expect(await new Agent({ llm: chatModelConfig, tools: [searchWeb], instructions: "Mine." }).run("hi")).toBe(
      "Mine.",
    );
    expect(await new Agent({ llm: client }).run("hi")).toBe("Client's.");
    const runner = await compileGraph(new Agent(), { config: configOf({}, { env: server.env }) });
    expect((await runner.run("hi")).content).toBe("hi");
    await expect(new Agent().run("hi")).rejects.toThrow(/No model is configured/);
    await expect(new Agent({ llm: "gpt" }).run("hi")).rejects.toThrow(/llm is not a model/);
  });

  test("callbacks see each message, token, call and result once, across a pause", async () => {
    const seen = { messages: [], tokens: [], calls: [], results: [], questions: [] };
    const agent = new Agent({
      llm: new ScriptedModel([call("a"), call("b"), "All done."]),
      tools: [counted("a"), requireApproval(counted("b"))],
      callbacks: {
        onMessage: ({ type }) => seen.messages.push(type),
        onToken: (text) => seen.tokens.push(text),
        onToolCall: ({ name }) => seen.calls.push(name),
        onToolResult: ({ text }) => seen.results.push(text),
        onQuestion: async ({ approval }) => seen.questions.push(approval.tool) > 0,
      },
    });
    expect(await agent.run("go")).toBe("All done.");
    expect(seen).toEqual({
      messages: ["human", "ai", "tool", "ai", "tool", "ai"],
      tokens: ["All", " done."],
      calls: ["a", "b"],
      results: ["a done", "b done"],
      questions: ["b"],
    });
  });

  test("a callback that throws or rejects costs nothing but a log line", async () => {
    const logged = [];
    const callbacks = { onToolCall: () => Promise.reject(new Error("async")), onToolResult: () => JSON.parse("{") };
    const agent = new Agent({ llm: new ScriptedModel(searching), tools: [searchWeb], callbacks });
    const runner = await agent.compile({ config: configOf({}, { logger: { error: (_, line) => logged.push(line) } }) });
    expect((await runner.run("x")).content).toBe("Found: Results for x");
    expect(logged).toEqual([expect.stringMatching(/onToolCall/), expect.stringMatching(/onToolResult/)]);
  });

  test("a question with no callback, or with only wrong answers, is a clear error and runs nothing", async () => {
    const b = counted("b");
    const options = { llm: new ScriptedModel(() => call("b")), tools: [requireApproval(b)] };
    await expect(new Agent(options).run("go")).rejects.toThrow(/nobody to ask: "Approve b.*onQuestion/);
    const vague = new Agent({ ...options, callbacks: { onQuestion() {} } });
    await expect(vague.run("go")).rejects.toThrow(/5 wrong answers in a row. That was neither/);
    expect(b.calls).toEqual([]);
  });

  test("throws when the model fails, and on cancel, also while a question is open", async () => {
    const failing = new Agent({ llm: new ScriptedModel([{ error: { status: 401 } }]) });
    await expect(failing.run("go")).rejects.toMatchObject({ name: "BradkError", code: "model_error" });
    await expect(failing.run(undefined)).rejects.toMatchObject({ code: "invalid_input" });
    await expect(failing.run("go", { signal: AbortSignal.abort() })).rejects.toMatchObject({ code: "canceled" });
    const cancel = new AbortController();
    const asking = new Agent({
      llm: new ScriptedModel([call("who")]),
      tools: [counted("who", () => ask("Who?"))],
      callbacks: { onQuestion: () => new Promise(() => cancel.abort()) },
    });
    await expect(asking.run("go", { signal: cancel.signal })).rejects.toMatchObject({ code: "canceled" });
  });

  test.each([
    ["a date", z.date()],
    ["a bigint", z.bigint()],
    ["a set", z.set(z.string())],
  ])("a tool that takes %s is refused wherever it is first given", async (_what, when) => {
    await using server = await startModelServer(["Hello."]);
    const chatModelConfig = ChatModelClientConfig.fromEnv({ env: server.env });
    const tools = [tool(() => "", { name: "book", description: "", schema: z.object({ when }) })];
    for (const attempt of [
      () => new Agent({ llm: chatModelConfig, tools }).run("go"),
      () => new Agent({ llm: chatModelConfig, tools }).compile(),
      () => new Agent({ llm: chatModelConfig, tools: () => tools }).run("go"),
      async () => new ChatModelClient({ chatModelConfig, tools }),
      () => new ChatModelClient({ chatModelConfig }).invoke("go", { tools }),
    ]) {
      const message = expect.stringMatching(/"book".*z\.iso\.datetime/);
      await expect(attempt()).rejects.toMatchObject({ code: "invalid_graph", message });
    }
    expect(server.requests).toEqual([]);
  });

  test("runs at once keep apart", async () => {
    const agent = new Agent({ llm: new ScriptedModel(searching), tools: [searchWeb] });
    const queries = Array.from({ length: 20 }, (_, n) => `q${n}`);
    expect(await Promise.all(queries.map((q) => agent.run(q)))).toEqual(queries.map((q) => `Found: Results for ${q}`));
  });
});

describe("served", () => {
  test("streams live, and remembers a conversation only with checkpoints on", async () => {
    const agent = new Agent({ llm: new ScriptedModel(({ messages }) => messages.map(({ text }) => text).join(" ")) });
    const remembering = await compileGraph(agent, { config: configOf({ checkpoints: true }) });
    const forgetting = await compileGraph(agent);
    for (const runner of [remembering, forgetting]) await runner.run("a", thread);
    expect((await collect(remembering.stream("b", thread))).tokens).toEqual(["a", " a", " b"]);
    expect((await forgetting.run("b", thread)).content).toBe("b");
  });

  test("gives the model data and files", async () => {
    await using server = await startModelServer(["A dot."]);
    const runner = await new Agent().compile({ config: configOf({}, { env: server.env }) });
    const file = { kind: "file", bytes: "AAAA", mediaType: "image/png" };
    expect((await runner.run([{ kind: "data", data: { n: 1 } }, file])).content).toBe("A dot.");
    expect(server.requests[0].body.messages[0].content).toEqual([
      { type: "text", text: '{"n":1}' },
      { type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } },
    ]);
  });
});

describe("inside another run", () => {
  const bossOf = (inner, options) => {
    const llm = new ScriptedModel([call("delegate"), "Boss done."]);
    return {
      llm,
      compiled: new Agent({ llm, tools: [counted("delegate", () => inner.run("go", options))] }).compile({
        config: configOf(),
      }),
    };
  };

  test("shares its bill and its pauses, and keeps its tokens out of the answer", async () => {
    const b = counted("b");
    const worker = new ScriptedModel([call("b"), "Worker done."]);
    const { llm, compiled } = bossOf(new Agent({ llm: worker, tools: [requireApproval(b)] }));
    const runner = await compiled;
    expect((await runner.run("go", thread)).question.approval.tool).toBe("b");
    const { tokens, result } = await collect(runner.stream("yes", thread));
    expect([tokens.join(""), resultsSeen(llm), b.calls.length]).toEqual(["Boss done.", ["Worker done."], 1]);
    expect(result.usage.total.totalTokens).toBe(llm.usage.totalTokens + worker.usage.totalTokens);
  });

  test.each([
    ["the task's cancel stops both", "task", "canceled"],
    ["its own signal stops only itself", "own", "completed"],
  ])("%s", async (_, whose, taskStatus) => {
    const cancel = new AbortController();
    const worker = new ScriptedModel(() => cancel.abort() ?? { hang: true });
    const options = (owner) => (owner === whose ? { signal: cancel.signal } : {});
    const runner = await bossOf(new Agent({ llm: worker }), options("own")).compiled;
    expect((await runner.run("go", options("task"))).taskStatus).toBe(taskStatus);
    expect(worker.requests[0].signal.aborted).toBe(true);
  });

  test("stopped by its own signal, it throws canceled, as it does on its own", async () => {
    const cancel = new AbortController();
    const inner = new Agent({ llm: new ScriptedModel(() => cancel.abort("enough") ?? { hang: true }) });
    const runner = await compileNode(stateOf(), () => async () => ({
      response: await inner.run("go", cancel).catch(({ name, code, cause }) => `${name} ${code} ${cause}`),
    }));
    expect((await runner.run("go")).content).toBe("BradkError canceled enough");
  });

  test("made in a graph's setup, it has that agent's model, and a missing one stops the start", async () => {
    await using server = await startModelServer(["Hello."]);
    const makeNode = () => {
      const agent = new Agent();
      return async ({ query }) => ({ response: await agent.run(query) });
    };
    const config = configOf({ model: { provider: "openai", name: "scripted", baseUrl: server.baseUrl } });
    expect((await (await compileNode(stateOf(), makeNode, config)).run("Hi")).content).toBe("Hello.");
    await expect(compileNode(stateOf(), makeNode)).rejects.toThrow("No model is configured");
  });

  test("runs side by side in a node each resume their own work", async () => {
    const llm = new ScriptedModel(({ messages: [first, , result] }) => result?.text ?? call("who", { n: first.text }));
    const agent = new Agent({ llm, tools: [counted("who", ({ n }) => `${n}=${ask(n)}`)] });
    const runner = await compileNode(stateOf(), () => async () => ({
      response: (await Promise.all(["x", "y"].map((text) => agent.run(text)))).join(),
    }));
    let result = await runner.run("go", thread);
    while (result.question) result = await runner.run(result.question.text.toUpperCase(), thread);
    expect([result.content, llm.requests.length]).toEqual(["x=X,y=Y", 4]);
  });
});
