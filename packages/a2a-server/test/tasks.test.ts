import { setTimeout as delay } from "node:timers/promises";
import { Message } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";
import { AgentGraph, AgentState, BradkError, currentRun } from "@bradk/core";
import { MemoryStore } from "@bradk/core/spi";
import { ChatModelClient } from "@bradk/llm";
import { ScriptedModel } from "@bradk/testing";
import { END, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { card, collect, latch, raw, rpc, sendOf, serve } from "./rig.js";

const viaModel = (script) => {
  const client = new ChatModelClient({ chatModel: new ScriptedModel(script), maxRetries: 0 });
  return async (query) => (await client.invoke(query)).text;
};
const untilAborted = () => delay(600_000, undefined, { signal: currentRun().signal });
const usage = { inputTokens: 7, outputTokens: 3 };

describe.each(["client", "legacy"])("through the %s", (who) => {
  test("a send blocks until the task is completed, and a get agrees", async () => {
    const client = (await serve(viaModel([{ text: "four", usage }])))[who];
    const task = await client.send("2 + 2");
    expect(task).toMatchObject({ state: "completed", text: "four" });
    const total = { input_tokens: 7, output_tokens: 3, total_tokens: 10, inference_time: expect.any(Number) };
    expect(task.metadata).toMatchObject({ usage_total: total, usage_by_agent: { "Test Agent": total } });
    expect(await client.get(task.id)).toMatchObject({ state: "completed", text: "four", metadata: task.metadata });
  });

  test("a stream opens with the task, shows steps, has all usage in by the artifact, and closes with the state", async () => {
    const client = (await serve(viaModel([{ text: "one two three", usage }])))[who];
    const events = await collect(client.stream("count"));
    expect(events[0].kind).toBe("task");
    expect(events.map((event) => event.statusText)).toContain("Thinking…");
    expect(events.at(-1)).toMatchObject({ kind: "status-update", state: "completed", text: "one two three" });
    expect(events.at(-2).kind).toBe("artifact-update");
    expect(events.slice(0, -1).reduce((sum, event) => sum + event.metadata.usage.total_tokens, 0)).toBe(10);
    expect(events.at(-1).metadata).toMatchObject({ usage: { total_tokens: 0 }, usage_total: { total_tokens: 10 } });
    expect(events.slice(1).every((event) => event.statusText !== "")).toBe(true);
  });

  test("a send that does not block returns at once, and a subscriber sees the rest", async () => {
    const { open, opened } = latch();
    const client = (await serve(() => opened))[who];
    const { id, state } = await client.send("go", { blocking: false });
    expect(state).toBe("submitted");
    const events = client.subscribe(id);
    expect((await events.next()).value.kind).toBe("task");
    open("done");
    expect((await collect(events)).at(-1)).toMatchObject({ state: "completed", text: "done" });
  });

  test("cancel aborts the work, is final, and can be repeated", async () => {
    let signal;
    const client = (
      await serve(() => {
        signal = currentRun().signal;
        return untilAborted();
      })
    )[who];
    const { id } = await client.send("go", { blocking: false });
    await expect.poll(() => signal).toBeDefined();
    expect((await client.cancel(id)).state).toBe("canceled");
    expect(signal.aborted).toBe(true);
    expect((await client.cancel(id)).state).toBe("canceled");
    expect((await client.get(id)).state).toBe("canceled");
  });

  test("an unknown task is not found", async () => {
    const client = (await serve(() => "ok"))[who];
    const calls = [
      client.get("nope"),
      client.cancel("nope"),
      collect(client.subscribe("nope")),
      client.send("hi", { taskId: "nope" }),
    ];
    for (const result of await Promise.allSettled(calls)) expect(result.reason).toMatchObject({ code: -32001 });
  });

  test("an answer carries data and files, and so does a message", async () => {
    const parts = [
      { kind: "data", data: { n: 1 } },
      { kind: "file", bytes: "aGk=", mediaType: "text/plain", filename: "a.txt" },
    ];
    const client = (
      await serve(() => ({ taskStatus: "completed", content: JSON.stringify(currentRun().input.parts), parts }))
    )[who];
    const task = await client.send([{ text: "look" }, { data: { a: [1] } }]);
    expect(JSON.parse(task.text)).toEqual([
      { kind: "text", text: "look" },
      { kind: "data", data: { a: [1] } },
    ]);
    expect(task.data).toEqual([{ n: 1 }]);
    const file = who === "client" ? { raw: "aGk=", filename: "a.txt" } : { file: { bytes: "aGk=", name: "a.txt" } };
    expect((task.raw.task ?? task.raw).artifacts[0].parts[2]).toMatchObject(file);
  });

  test("a graph can reject a task, or answer with a bare message", async () => {
    const answer = (query) =>
      query === "no"
        ? { taskStatus: "rejected", content: "Not mine." }
        : { taskStatus: "completed", content: "Hello.", asMessage: true };
    const client = (await serve(answer))[who];
    expect(await client.send("no")).toMatchObject({ state: "rejected", statusText: "Not mine." });
    expect(await client.send("hi")).toMatchObject({ kind: "message", id: "", text: "Hello." });
  });
});

describe("the live answer", () => {
  const words = Array.from({ length: 30 }, (_, index) => `w${index}`).join(" ");
  const chunks = (events) =>
    events.filter((event) => event.kind === "artifact-update").map((event) => event.raw.artifactUpdate ?? event.raw);

  test("comes in chunks over 1.0 and whole over 0.3, which closes with final", async () => {
    const { client, legacy } = await serve(viaModel(() => ({ text: words, tokenDelayMs: 8 })));
    const live = await collect(client.stream("go"));
    expect(chunks(live).length).toBeGreaterThan(2);
    expect(
      chunks(live)
        .slice(1)
        .every((chunk) => chunk.append),
    ).toBe(true);
    expect(live.at(-1).text).toBe(words);
    expect((await client.get(live[0].id)).raw.artifacts[0].parts).toEqual([{ text: words }]);

    const whole = await collect(legacy.stream("go"));
    expect(chunks(whole).map((chunk) => chunk.artifact.parts)).toEqual([[{ kind: "text", text: words }]]);
    expect(whole.filter((event) => event.raw.final)).toEqual([whole.at(-1)]);
  });

  test("is replaced when the final text differs, and withdrawn when the task fails", async () => {
    const draft = viaModel(() => "a draft");
    const { client } = await serve(async (query) => {
      await draft(query);
      if (query === "fail") throw new Error("late");
      return "The answer.";
    });
    const events = await collect(client.stream("go"));
    expect(chunks(events).at(-1).append ?? false).toBe(false);
    expect(events.at(-1).text).toBe("The answer.");
    expect((await collect(client.stream("fail"))).at(-1)).toMatchObject({ state: "failed", text: "" });
  });

  test("reaches a subscriber who joins halfway from its start", async () => {
    const { open, opened } = latch();
    const { client } = await serve(async () => {
      const answer = currentRun().openAnswer();
      answer.write("first ");
      await opened;
      answer.write("second");
      return "first second";
    });
    for await (const event of client.stream("go")) {
      if (event.text !== "first " || event.kind !== "artifact-update") continue;
      for await (const seen of client.subscribe(event.id)) {
        if (seen.text === "first ") open();
        if (seen.state === "completed") expect(seen.text).toBe("first second");
      }
      break;
    }
  });

  test("of 5,000 tokens takes a handful of store writes, and leaves no history", async () => {
    let writes = 0;
    const store = new MemoryStore();
    const work = store.work.bind(store);
    const counted =
      (write) =>
      (...args) => {
        writes++;
        return write(...args);
      };
    store.work = (handler, options) =>
      work(
        (lease) => handler({ ...lease, update: counted(lease.update), saveSteps: counted(lease.saveSteps) }),
        options,
      );
    const text = "word ".repeat(5000);
    const { client } = await serve(viaModel([text]), { store });
    const last = (await collect(client.stream("go"))).at(-1);
    expect(last.text).toBe(text);
    expect(writes).toBeLessThan(10);
    expect((await client.get(last.id)).raw.history).toHaveLength(1);
  });

  test("reaches the official client", async () => {
    const { url } = await serve(viaModel([{ text: words, tokenDelayMs: 8 }]));
    const client = await new ClientFactory().createFromUrl(url);
    const message = Message.fromJSON({ messageId: "1", role: "ROLE_USER", parts: [{ text: "go" }] });
    const events = (await collect(client.sendMessageStream({ message }))).map((event) => event.payload);
    const parts = events
      .filter((event) => event.$case === "artifactUpdate")
      .map((event) => event.value.artifact.parts[0].content.value);
    expect(parts.length).toBeGreaterThan(2);
    expect(parts.join("")).toBe(words);
  });
});

test("closing the stream after any event loses nothing", async () => {
  const { client } = await serve(viaModel(() => ({ text: "a b c d e f", tokenDelayMs: 20 })));
  const count = (await collect(client.stream("go"))).length;
  const hangUpAfter = async (_, k) => {
    let seen = 0;
    let id;
    for await (const event of client.stream("go")) {
      id = event.id;
      if (seen++ === k) break;
    }
    return (await client.waitFor(id, "completed")).text;
  };
  expect(await Promise.all(Array.from({ length: count }, hangUpAfter))).toEqual(Array(count).fill("a b c d e f"));
});

test("a stream is a bare message when the first state says so", async () => {
  const state = AgentState.define(z.object({ done: z.boolean() }), {
    fromQuery: () => ({ done: false }),
    toTaskResult: ({ done }) => ({ taskStatus: done ? "completed" : "working", content: "Hello.", asMessage: true }),
  });
  class Greeter extends AgentGraph<{ done: boolean }> {
    readonly state = state;
    setup() {
      this.graphBuilder.addNode("greet", () => ({ done: true })).addEdge(START, "greet");
    }
  }
  const { client } = await serve(new Greeter());
  expect(await collect(client.stream("hi"))).toMatchObject([{ kind: "message", text: "Hello." }]);
});

test("a plain LangGraph graph is served with live tokens, usage and memory", async () => {
  const model = new ScriptedModel(({ messages }) => ({
    text: `seen ${messages.length} messages`,
    usage,
    tokenDelayMs: 30,
  }));
  const graph = new StateGraph(MessagesAnnotation)
    .addNode("chat", async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
    .addEdge(START, "chat")
    .addEdge("chat", END)
    .compile();
  const { client } = await serve(graph, { config: { checkpoints: true } });
  const events = await collect(client.stream("one"));
  expect(events.map((event) => event.text.trim())).toContain("seen");
  expect(events.at(-1).metadata.usage_total.total_tokens).toBe(10);
  expect((await client.send("two", { contextId: events[0].contextId })).text).toBe("seen 3 messages");
});

describe("a failure", () => {
  test("keeps an exception's text in the log, and the agent goes on", async () => {
    const { client, logs } = await serve((query) => {
      if (query === "boom") throw new Error("password=hunter2");
      return "fine";
    });
    const task = await client.send("boom");
    expect(task).toMatchObject({ state: "failed", metadata: { error: { code: "internal" } } });
    expect(JSON.stringify(task.raw)).not.toContain("hunter2");
    expect(logs.find((line) => line.err?.message.includes("hunter2"))).toMatchObject({
      taskId: task.id,
      contextId: task.contextId,
    });
    expect((await client.send("again")).text).toBe("fine");
  });

  test("shows a BradkError's own words and code", async () => {
    const { client } = await serve(() => Promise.reject(new BradkError("no_cell", "There is no cell 9.")));
    const task = await client.send("9");
    expect(task.statusText).toBe("There is no cell 9.");
    expect(task.raw.task.status.message.metadata).toEqual({ error: { code: "no_cell" } });
  });

  test.each([null, undefined, "text", 42])("that throws %s fails only its task", async (thrown) => {
    const { client } = await serve(() => Promise.reject(thrown));
    expect((await client.send("go")).state).toBe("failed");
  });
});

describe("a conversation", () => {
  const recall = async (query, before) => {
    await delay(20);
    if (query === "boom") throw new Error("boom");
    return [...before, query].join(",");
  };

  test("runs its messages in order, and leaves a failed turn out of its memory", async () => {
    const { client } = await serve(recall, { config: { checkpoints: true } });
    const contextId = "c".repeat(200);
    const sent = [];
    for (const text of ["a", "boom", "b", "c"]) sent.push(await client.send(text, { contextId, blocking: false }));
    expect((await client.waitFor(sent[3].id, "completed")).text).toBe("a,b,c");
  });

  test("remembers nothing with checkpoints off", async () => {
    const { client } = await serve(recall);
    const { contextId } = await client.send("a");
    expect((await client.send("b", { contextId })).text).toBe("b");
  });

  test("lets a queued task be cancelled without running it", async () => {
    const { open, opened } = latch();
    const ran = [];
    const { client } = await serve((query) => {
      ran.push(query);
      return opened;
    });
    const { contextId } = await client.send("first", { blocking: false });
    const queued = await client.send("second", { contextId, blocking: false });
    expect((await client.cancel(queued.id)).state).toBe("canceled");
    open("done");
    await client.send("third", { contextId });
    expect(ran).toEqual(["first", "third"]);
  });

  test("takes no message for a task that is running or has ended", async () => {
    const { open, opened } = latch();
    const { client } = await serve(() => opened);
    const { id } = await client.send("first", { blocking: false });
    await expect(client.send("more", { taskId: id })).rejects.toMatchObject({ code: -32004 });
    open("done");
    await client.waitFor(id, "completed");
    await expect(client.send("more", { taskId: id })).rejects.toMatchObject({ code: -32004 });
  });
});

test("a resent message joins its first run; other content is refused; a short id never counts", async () => {
  let runs = 0;
  const { client, url } = await serve(async () => `run ${await delay(30, ++runs)}`);
  const messageId = crypto.randomUUID();
  const tasks = await Promise.all([1, 2, 3].map(() => client.send("go", { messageId })));
  tasks.push((await collect(client.stream("go", { messageId }))).at(-1));
  expect(new Set(tasks.map((task) => `${task.id} ${task.text}`)).size).toBe(1);
  expect(runs).toBe(1);
  await expect(client.send("other", { messageId })).rejects.toThrow(/already used for other content/);
  await raw(url, { body: sendOf() });
  await raw(url, { body: sendOf() });
  expect(runs).toBe(3);
});

test("a list pages through the tasks, newest first, and filters them", async () => {
  const { client } = await serve((query) => (query === "bad" ? Promise.reject(new Error("bad")) : query));
  const sent = [];
  for (const text of ["a", "bad", "b", "c", "d"]) sent.unshift(await delay(3, await client.send(text)));
  const first = await client.rpc("ListTasks", { pageSize: 3 });
  const second = await client.rpc("ListTasks", { pageSize: 3, pageToken: first.nextPageToken });
  expect([...first.tasks, ...second.tasks].map((task) => task.id)).toEqual(sent.map((task) => task.id));
  expect(second).toMatchObject({ totalSize: 5, nextPageToken: "" });
  expect(first.tasks[0].artifacts).toBeUndefined();
  expect(await client.list({ state: "failed" })).toHaveLength(1);
  expect(await client.list({ contextId: sent[0].contextId })).toMatchObject([{ text: "d" }]);
  await expect(client.rpc("ListTasks", { pageToken: "junk" })).rejects.toMatchObject({ code: -32602 });
});

test("the default store forgets the oldest ended tasks, and never one that is running", async () => {
  const { open, opened } = latch();
  const { client } = await serve((query) => (query === "slow" ? opened : query), {
    config: { persistence: { max_tasks: 3 } },
  });
  const slow = await client.send("slow", { blocking: false });
  const first = await client.send("0");
  for (const text of "12345") await client.send(text);
  await expect(client.get(first.id)).rejects.toMatchObject({ code: -32001 });
  expect(await client.list()).toHaveLength(4);
  open("kept");
  expect((await client.waitFor(slow.id, "completed")).text).toBe("kept");
});

describe("bad requests get the right JSON-RPC error", () => {
  const v1 = (parts) => rpc("SendMessage", { message: { messageId: "1", role: "ROLE_USER", parts } });
  const cases = [
    ["malformed JSON", '{"jsonrpc":', -32700],
    ["an empty body", "", -32700],
    ["bytes that are not UTF-8", Buffer.from([0x22, 0xff, 0x22]), -32700],
    ["a batch", [sendOf()], -32600],
    ["no jsonrpc field", { id: 1, method: "tasks/get" }, -32600],
    ["an object as id", { ...sendOf(), id: {} }, -32600],
    ["an unknown method", rpc("tasks/dance", {}), -32601],
    ["a method named like a property", rpc("constructor", {}), -32601],
    ["no params", rpc("message/send"), -32602],
    ["no parts", sendOf({ parts: [] }), -32602],
    ["only blank text", sendOf({ parts: [{ kind: "text", text: " " }] }), -32602],
    ["a null part", sendOf({ parts: [null] }), -32602],
    ["an object as text", sendOf({ parts: [{ kind: "text", text: {} }] }), -32602],
    ["an unknown kind", sendOf({ parts: [{ kind: "video" }] }), -32602],
    ["a file with no content", sendOf({ parts: [{ kind: "file", file: {} }] }), -32602],
    ["no messageId", sendOf({ messageId: undefined }), -32602],
    ["a NUL in the contextId", sendOf({ contextId: "a\0b" }), -32602],
    ["a misspelt limit", sendOf({ metadata: { "urn:bradk:team:v1": { limits: { max_token: 1 } } } }), -32602],
    ["an empty 1.0 part", v1([{}]), -32602],
    ["a number as 1.0 text", v1([{ text: 5 }]), -32602],
    ["a part of two kinds", v1([{ text: "a", url: "http://localhost/" }]), -32602],
    ["a file that the card does not take", v1([{ raw: "aGk=", mediaType: "image/png" }]), -32005],
    ["a negative historyLength", rpc("GetTask", { id: "a", historyLength: -1 }), -32602],
  ];

  test("and run nothing", async () => {
    let runs = 0;
    const { url } = await serve(() => `run ${++runs}`);
    const codes = [];
    for (const [name, body] of cases) codes.push([name, (await raw(url, { body })).json.error?.code]);
    expect(codes).toEqual(cases.map(([name, , code]) => [name, code]));
    expect(runs).toBe(0);
    expect((await raw(url, { body: sendOf({ parts: [{ kind: "text", text: 1 }] }) })).json).toMatchObject({
      id: 7,
      error: { message: "params.message.parts[0].text must be text." },
    });
  });
});

test("the version comes from the header, or else from the method's name", async () => {
  const { url } = await serve(() => "ok");
  const v1 = rpc("SendMessage", { message: { message_id: "1", role: "ROLE_USER", parts: [{ text: "hi" }] } });
  const call = async (body, version) =>
    (await raw(url, { body, headers: version ? { "a2a-version": version } : {} })).json;
  expect((await call(v1)).result.task.status.state).toBe("TASK_STATE_COMPLETED");
  expect((await call(v1, "1.0.3")).result.task.status.state).toBe("TASK_STATE_COMPLETED");
  expect((await call(sendOf(), "0.3.0")).result.status.state).toBe("completed");
  expect((await call(sendOf(), "1.0")).error.code).toBe(-32601);
  expect((await call(v1, "9.9")).error.code).toBe(-32009);
});

test("a 0.3 send whose configuration says nothing of blocking blocks", async () => {
  const { url } = await serve(() => delay(30, "ok"));
  const body = sendOf({ parts: [{ type: "text", text: "hi" }] });
  body.params.configuration = { acceptedOutputModes: ["text"] };
  expect((await raw(url, { body })).json.result.status.state).toBe("completed");
});

test("a card that turns streaming off is kept to", async () => {
  const { client, legacy } = await serve(() => "ok", { card: { ...card, capabilities: { streaming: false } } });
  for (const caller of [client, legacy])
    await expect(collect(caller.stream("hi"))).rejects.toMatchObject({ code: -32004 });
});
