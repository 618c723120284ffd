import { randomUUID } from "node:crypto";
import { Message, TaskState } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";
import { AgentApplication } from "@bradk/a2a-server";
import { startModelServer, TestClient } from "@bradk/testing";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { expect, onTestFinished, test } from "vitest";
import { RngGraph } from "../src/graph.js";
import { curl } from "./tutorial-request.js";

const QUERY = "Generate a few numbers greater than 40";
const numbersIn = (text) => text.match(/-?\d+/g).map(Number);
const draw = (args) => ({ toolCalls: [{ name: "random_number_generator", args }] });

/** Behaves as an LLM would on the tutorial's query. */
function llm({ messages }) {
  const { role, text } = messages.at(-1);
  if (messages[0].text.startsWith("Translate")) return `Voici vos nombres : ${numbersIn(text).join(" ")}`;
  return role === "tool" ? `Your numbers are ${JSON.parse(text).join(" ")}` : draw({ how_many: 3, min_value: 41 });
}

/** Serves the app on its own files. An `env` with no `directory` keeps a developer's .env out. */
async function serve(script, { exposeMcp, ...options } = {}) {
  const model = script && (await startModelServer(script));
  onTestFinished(() => model?.close());
  const agent = await new AgentApplication({
    graph: new RngGraph(),
    env: { LOG_LEVEL: "silent", ...model?.env },
    card: `${import.meta.dirname}/../agent.json`,
    config: `${import.meta.dirname}/../config.yaml`,
    ...options,
  }).listen({ port: 0, mcpPort: 0, exposeMcp });
  onTestFinished(() => agent.close());
  return { ...agent, model, client: new TestClient(agent.url) };
}

function latch() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

test.each([
  ["with no key", undefined],
  ["with a model server", llm],
])(
  "the tutorial's curl, %s, streams its steps, numbers above 40, then completed, and twice draws twice",
  async (_, script) => {
    const { url, model } = await serve(script);
    const first = await curl(url);
    const steps = first
      .filter(({ kind }) => kind === "status-update")
      .map(({ status }) => status.message.parts[0].text);
    expect(steps).toEqual(expect.arrayContaining(["Drawing numbers…", "Calling random_number_generator…"]));
    expect(first[0].kind).toBe("task");
    expect(first.filter(({ kind }) => kind === "artifact-update")).toEqual([first.at(-2)]);
    const numbers = numbersIn(first.at(-2).artifact.parts[0].text);
    expect(numbers.length).toBeGreaterThanOrEqual(3);
    expect(Math.min(...numbers)).toBeGreaterThan(40);
    expect(first.at(-1)).toMatchObject({ final: true, status: { state: "completed" } });
    expect(model?.requests.length).toBe(script && 2);

    const second = await curl(url);
    expect(second[0].id).not.toBe(first[0].id);
    expect(second.at(-1).status.state).toBe("completed");
    expect(model?.requests.length).toBe(script && 4);
  },
);

async function officialStream(url) {
  const client = await new ClientFactory().createFromUrl(url);
  const message = Message.fromJSON({ messageId: randomUUID(), role: "ROLE_USER", parts: [{ text: QUERY }] });
  return { client, events: client.sendMessageStream({ message }) };
}

test.each([
  ["with no key", undefined],
  ["with a model server", llm],
])("the official client, %s, gets the same over 1.0", async (_, script) => {
  const { client, events } = await officialStream((await serve(script)).url);
  let [text, last, steps] = ["", undefined, []];
  for await (const { payload } of events) {
    last = payload.value;
    if (payload.$case === "statusUpdate") steps.push(last.status.message.parts[0].content.value);
    if (payload.$case === "artifactUpdate") text = (last.append ? text : "") + last.artifact.parts[0].content.value;
  }
  expect(client.protocolVersion).toBe("1.0");
  expect(steps).toContain("Calling random_number_generator…");
  expect(Math.min(...numbersIn(text))).toBeGreaterThan(40);
  expect(last.status.state).toBe(TaskState.TASK_STATE_COMPLETED);
  expect((await client.getTask({ id: last.taskId })).artifacts[0].parts[0].content.value).toBe(text);
});

test("the official client gets tokens while the model is still writing", async () => {
  const stalls = { text: "Your numbers are never finished", cutAfterTokens: 3, hang: true };
  const { client, events } = await officialStream((await serve([draw({}), stalls])).url);
  let [text, id] = ["", ""];
  for await (const { payload } of events) {
    if (payload.$case !== "artifactUpdate") continue;
    text += payload.value.artifact.parts[0].content.value;
    id = payload.value.taskId;
    if (text === "Your numbers are") break;
  }
  expect(text).toBe("Your numbers are");
  expect((await client.cancelTask({ id })).status.state).toBe(TaskState.TASK_STATE_CANCELED);
});

test.each(["anthropic", "ollama", "google"])(
  "on %s, an invented tool is corrected as it is on openai",
  async (provider) => {
    const invented = { text: "Let me see.", toolCalls: [{ name: "draw numbers!", args: {} }] };
    await using model = await startModelServer([invented, draw({ min_value: 7, max_value: 7 }), "It is 7."]);
    const keys = { ANTHROPIC_API_KEY: "test", GOOGLE_API_KEY: "test" };
    const env = { LOG_LEVEL: "silent", MODEL: `${provider}:scripted`, BASE_URL: model.url, ...keys };
    let last;
    for await (last of (await serve(undefined, { env })).client.stream(QUERY));
    expect(last).toMatchObject({ state: "completed", text: "It is 7." });
    const results = model.requests[2].messages.filter(({ role }) => role === "tool").map(({ text }) => text);
    expect(results).toEqual([expect.stringContaining("no tool named"), expect.stringContaining("[7]")]);
  },
);

test("200 tasks at once overlap, and each gets its own answer and exactly its own usage", async () => {
  const all = latch();
  let waiting = 0;
  const { client, model } = await serve(async ({ messages }) => {
    const n = Number(messages[1].text);
    const spent = { delayMs: 200, usage: { inputTokens: 1000 + n, outputTokens: n } };
    if (messages.at(-1).role === "tool") return { ...spent, text: `Drew ${messages.at(-1).text}` };
    // No call is answered until all 200 are open, which tasks that queue could never reach.
    if (++waiting === 200) all.open();
    await all.opened;
    return { ...spent, ...draw({ min_value: n, max_value: n }) };
  });
  const ns = Array.from({ length: 200 }, (_, n) => n);
  const tasks = await Promise.all(ns.map((n) => client.send(String(n))));
  expect(tasks.map(({ state, text, metadata }) => [state, text, metadata.usage_total])).toEqual(
    ns.map((n) => [
      "completed",
      `Drew [${n}]`,
      {
        input_tokens: 2000 + 2 * n,
        output_tokens: 2 * n,
        total_tokens: 2000 + 4 * n,
        inference_time: expect.any(Number),
      },
    ]),
  );
  expect(model.requests).toHaveLength(400);
});

test.each(["1.0", "0.3"])("asked in French over %s, it sends the translation and never the draft", async (version) => {
  const { url, model } = await serve(llm);
  const views = [];
  for await (const view of new TestClient(url, { version }).stream("Trois nombres supérieurs à 40, en français")) {
    views.push(view);
  }
  const drawn = JSON.parse(model.requests[1].messages.at(-1).text).join(" ");
  expect(views.at(-1)).toMatchObject({ state: "completed", text: `Voici vos nombres : ${drawn}` });
  expect(JSON.stringify(views)).not.toContain("Your");
  expect(model.requests).toHaveLength(3);
  expect(model.requests[2].messages[0].text).toContain("into French");
});

test("a second turn remembers the first when checkpoints are on, but not its language", async () => {
  const { client, model } = await serve(llm, { config: { checkpoints: true } });
  const { contextId } = await client.send("Three numbers in French");
  expect((await client.send("Three more", { contextId })).text).toMatch(/^Your numbers/);
  const asked = model.requests.at(-1).messages.filter(({ role }) => role === "user");
  expect(asked.map(({ text }) => text)).toEqual(["Three numbers in French", "Three more"]);
});

test("cancel stops the model call in flight", async () => {
  const { client, model } = await serve([{ hang: true }]);
  const { id } = await client.send(QUERY, { blocking: false });
  await expect.poll(() => model.requests.length).toBe(1);
  expect((await client.cancel(id)).state).toBe("canceled");
  await expect.poll(() => model.requests[0].signal.aborted).toBe(true);
  expect([(await client.get(id)).state, model.requests.length]).toEqual(["canceled", 1]);
});

test("a caller who hangs up can fetch the finished task", async () => {
  const gone = latch();
  const { client } = await serve((request) => gone.opened.then(() => llm(request)));
  const stream = client.stream(QUERY);
  const { id } = (await stream.next()).value;
  await stream.return();
  gone.open();
  expect((await client.waitFor(id, "completed")).text).toMatch(/^Your numbers are \d+ \d+ \d+$/);
});

test("a model that errors or returns nonsense fails that task safely, and the next one works", async () => {
  const { client } = await serve([
    { error: { status: 400, message: "secret detail" } },
    { raw: "<html>secret detail</html>" },
    ...["Draft.", ""],
    ...[draw({ how_many: 1e6 }), draw({ how_many: 2 }), "Two it is."],
  ]);
  for (const query of [QUERY, QUERY, `${QUERY} in French`]) {
    const task = await client.send(query);
    expect(task).toMatchObject({ state: "failed", text: "", statusText: expect.stringContaining("model") });
    expect(JSON.stringify(task)).not.toContain("secret");
  }
  expect((await client.send(QUERY)).text).toBe("Two it is.");
});

test("the official MCP client lists and calls its two tools", async () => {
  const { mcpUrl } = await serve(undefined, { exposeMcp: true });
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(new URL(mcpUrl)));
  onTestFinished(() => client.close());
  expect((await client.listTools()).tools.map(({ name }) => name).sort()).toEqual(["call_agent", "get_agent_card"]);
  const text = async (name, args) => (await client.callTool({ name, arguments: args })).content[0].text;
  expect(JSON.parse(await text("get_agent_card", {})).name).toBe("RNG Agent");
  expect(await text("call_agent", { query: "a number from 7 to 7" })).toMatch(/^Here is your random number: 7\n/);
});
