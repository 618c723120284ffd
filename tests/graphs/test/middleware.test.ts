import { BradkError, fromLangGraph, isControlFlow } from "@bradk/core";
import { ScriptedModel, startModelServer } from "@bradk/testing";
import { AIMessage } from "@langchain/core/messages";
import { MemorySaver, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ChatOpenAI } from "@langchain/openai";
import {
  createAgent,
  createMiddleware,
  initChatModel,
  llmToolSelectorMiddleware,
  modelCallLimitMiddleware,
  modelFallbackMiddleware,
  modelRetryMiddleware,
  piiMiddleware,
  summarizationMiddleware,
  todoListMiddleware,
  toolCallLimitMiddleware,
  toolRetryMiddleware,
  toolStrategy,
} from "langchain";
import { expect, onTestFinished } from "vitest";
import { z } from "zod";
import { cellTool, data, runnerOf, test, thread } from "./rig.js";

const usage = { inputTokens: 10, outputTokens: 5 };
const calling = (name, args = { cell: 1 }) => ({ toolCalls: [{ name, args }], usage });
const read = cellTool("read", () => "fine");

async function served(name, script) {
  const server = await startModelServer(script);
  onTestFinished(() => server.close());
  const model = new ChatOpenAI({
    model: name,
    apiKey: "sk-any",
    maxRetries: 0,
    configuration: { baseURL: server.baseUrl },
  });
  return { model, requests: server.requests };
}

async function streamed(runner, text, options) {
  let tokens = "";
  for await (const event of runner.stream(text, options)) {
    if (event.type === "token") tokens = tokens.slice(0, event.offset) + event.text;
    if (event.type === "result") return { ...event.result, tokens };
  }
}

const stubborn = (spare) => [
  modelRetryMiddleware({ initialDelayMs: 0 }),
  modelFallbackMiddleware(spare),
  toolRetryMiddleware({ initialDelayMs: 0 }),
];

test("a fallback's answer is streamed and billed under its own model", async () => {
  const main = await served("main", () => ({ error: { status: 500 } }));
  const spare = await served("spare", () => ({ text: "From the spare.", usage }));
  const result = await streamed(
    await runnerOf(createAgent({ model: main.model, middleware: stubborn(spare.model) })),
    "hi",
  );
  expect(result).toMatchObject({
    content: "From the spare.",
    tokens: "From the spare.",
    usage: { byModel: { spare: usage } },
  });
});

test.for([
  [{ maxTokens: 10 }, 1],
  [{ maxToolCalls: 1 }, 2],
])("no retry or fallback goes on past the budget %o", async ([limits, calls]) => {
  const main = await served("main", () => calling("read"));
  const spare = await served("spare", () => "From the spare.");
  const agent = createAgent({ model: main.model, tools: [read], middleware: stubborn(spare.model) });
  const result = await (await runnerOf(agent, { limits })).run("hi");
  expect([result.error?.code, main.requests.length, spare.requests.length]).toEqual(["budget_exceeded", calls, 0]);
});

test("nor past a cancel, which ends the model's request", async () => {
  const cancel = new AbortController();
  const main = await served("main", () => cancel.abort() ?? { hang: true });
  const spare = await served("spare", () => "From the spare.");
  let hasGivenUp = false;
  const wrapModelCall = (request, next) => next(request).finally(() => (hasGivenUp = true));
  const middleware = [createMiddleware({ name: "outer", wrapModelCall }), ...stubborn(spare.model)];
  const result = await (await runnerOf(createAgent({ model: main.model, middleware }))).run("hi", {
    signal: cancel.signal,
  });
  await expect.poll(() => hasGivenUp && main.requests[0].signal.aborted).toBe(true);
  expect([result.taskStatus, main.requests.length, spare.requests.length]).toEqual(["canceled", 1, 0]);
});

test("an error keeps its code and its words through middleware", async () => {
  const known = [];
  const wrapModelCall = (request, next) =>
    next(request).catch((error) => known.push(isControlFlow(error)) && Promise.reject(error));
  for (const code of ["no_such_cell", "depth_exceeded"]) {
    const inner = createMiddleware({
      name: "inner",
      wrapModelCall: () => Promise.reject(new BradkError(code, "Not here.")),
    });
    const middleware = [createMiddleware({ name: "outer", wrapModelCall }), inner];
    const runner = await runnerOf(createAgent({ model: new ScriptedModel([]), middleware }));
    expect(await runner.run("hi")).toMatchObject({ content: "Not here.", error: { code } });
  }
  expect(known).toEqual([false, true]);
});

test("a summary is billed, is not streamed, and is what the conversation keeps", async () => {
  const model = new ScriptedModel(({ messages }) => ({ text: `${messages.length} seen`, usage }));
  const writer = new ScriptedModel(() => ({ text: "They spoke of cells.", usage }));
  const summarise = summarizationMiddleware({ model: writer, trigger: { messages: 5 }, keep: { messages: 1 } });
  const runner = await runnerOf(createAgent({ model, middleware: [summarise] }), { checkpoints: true });
  const turns = [];
  for (const text of ["a", "b", "c", "d"]) turns.push(await streamed(runner, text, thread));
  expect(turns.map(({ tokens, usage }) => [tokens, usage.total.totalTokens])).toEqual([
    ["1 seen", 15],
    ["3 seen", 15],
    ["2 seen", 30],
    ["4 seen", 15],
  ]);
});

test("a tool selector's call is billed, though it drops its callbacks", async () => {
  const picker = await served("picker", () => ({ text: '{"tools":["read"]}', usage }));
  const model = new ScriptedModel(({ tools }) => ({ text: tools.map(({ name }) => name).join(), usage }));
  const middleware = [llmToolSelectorMiddleware({ model: picker.model })];
  const runner = await runnerOf(createAgent({ model, tools: [read, cellTool("wipe", () => "")], middleware }));
  expect(await streamed(runner, "hi")).toMatchObject({ tokens: "read", usage: { total: { totalTokens: 30 } } });
});

test("LangChain's limits count over a run and a conversation as they do without bradk", async () => {
  const limited = () => {
    const model = new ScriptedModel(({ messages }) =>
      messages.at(-1).role === "tool" ? messages.at(-1).text : calling("read"),
    );
    const middleware = [
      modelCallLimitMiddleware({ runLimit: 2, threadLimit: 5, exitBehavior: "end" }),
      toolCallLimitMiddleware({ threadLimit: 2 }),
    ];
    return createAgent({ model, tools: [read], middleware, checkpointer: new MemorySaver() });
  };
  const [alone, runner] = [limited(), await runnerOf(limited())];
  const answers = [];
  for (const text of ["a", "b", "c", "d"]) {
    const { messages } = await alone.invoke({ messages: [text] }, { configurable: { thread_id: "t" } });
    answers.push((await runner.run(text, thread)).content);
    expect(answers.at(-1)).toBe(messages.at(-1).text);
  }
  expect(answers.join("|")).toMatch(/^fine\|fine\|Tool call limit exceeded.*\|Model call limits exceeded/);
});

const masking = createMiddleware({
  name: "mask",
  wrapModelCall: async (request, next) =>
    new AIMessage((await next(request)).text.replace(/\S+@\S+/, "[REDACTED_EMAIL]")),
});

test.for([
  ["piiMiddleware", piiMiddleware("email", { strategy: "redact", applyToOutput: true })],
  ["a wrapModelCall", masking],
])("no token shows what %s removes", async ([, guard]) => {
  const agent = createAgent({ model: new ScriptedModel(() => "Write to noc@example.com"), middleware: [guard] });
  const outer = new StateGraph(MessagesAnnotation)
    .addNode("agent", (state) => agent.invoke(state))
    .addEdge(START, "agent");
  for (const graph of [agent, agent.graph, outer])
    expect(await streamed(await runnerOf(graph), "hi")).toMatchObject({
      content: "Write to [REDACTED_EMAIL]",
      tokens: "",
    });
});

test("a middleware's state starts from its defaults, and its context is given", async () => {
  const greeter = createMiddleware({
    name: "greeter",
    stateSchema: z.object({ turns: z.number().default(0), _seen: z.array(z.string()).default([]) }),
    contextSchema: z.object({ user: z.string() }),
    beforeAgent: ({ turns, _seen }, { context }) => ({ turns: turns + 1, _seen: [..._seen, context.user] }),
    afterAgent: ({ turns, _seen }) => ({ messages: [new AIMessage(`${turns} ${_seen}`)] }),
  });
  const agent = createAgent({ model: new ScriptedModel(() => "Hello."), middleware: [greeter, todoListMiddleware()] });
  const runner = await runnerOf(fromLangGraph(agent, { context: { user: "ops" } }), { checkpoints: true });
  expect([(await runner.run("a", thread)).content, (await runner.run("b", thread)).content]).toEqual([
    "1 ops",
    "2 ops,ops",
  ]);
});

test("a structured response is a data part", async () => {
  const model = new ScriptedModel(({ tools }) => calling(tools[0].name, { cell: 7 }));
  const agent = createAgent({ model, responseFormat: toolStrategy(z.object({ cell: z.int() })) });
  expect((await (await runnerOf(agent)).run("hi")).parts).toEqual(data({ cell: 7 }));
});

test("a model that is named, in an agent inside a graph, is streamed and billed once", async () => {
  const server = await startModelServer(() => ({ text: "Hello.", usage }));
  onTestFinished(() => server.close());
  const model = await initChatModel("openai:main", { apiKey: "sk-any", configuration: { baseURL: server.baseUrl } });
  const outer = new StateGraph(MessagesAnnotation)
    .addNode("agent", createAgent({ model }).graph)
    .addEdge(START, "agent");
  expect(await streamed(await runnerOf(outer), "hi")).toMatchObject({
    tokens: "Hello.",
    usage: { total: usage, byModel: { main: usage } },
  });
});
