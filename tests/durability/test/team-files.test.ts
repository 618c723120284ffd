import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { AgentState, ask, attachFile, currentRun, step } from "@bradk/core";
import { Agent, agentTools, CallAgentNode, tool } from "@bradk/prebuilt";
import { ScriptedModel, startMockAgent, startModelServer } from "@bradk/testing";
import { describe } from "vitest";
import { z } from "zod";
import { graphOf, oneNode } from "./deployed.js";
import * as organisation from "./organisation.js";
import { needs, STORES, test } from "./with-rig.js";

const MEMORY = { type: "memory" };
const takes = (modes, name = "Agent") => ({ card: { name, description: name, defaultInputModes: modes } });
const serve = (rig, place, graph, config, options) =>
  organisation.serve(rig, place, graph, config, { ...takes(["*/*"]), ...options });
const serveAbove = (rig, place, worker, options) =>
  organisation.serveAbove(rig, place, worker, { ...takes(["*/*"]), ...options });
const file = (filename, mediaType, content = randomBytes(200_000)) => ({
  kind: "file",
  filename,
  mediaType,
  bytes: Buffer.from(content).toString("base64"),
});
const [PHOTO, PLOT] = [file("photo.png", "image/png"), file("plot.png", "image/png")];
const CSV = file("kpi.csv", "text/csv", "cell,load\nA,0.9\n");
const onWire = ({ kind: _, bytes: raw, ...rest }) => ({ ...rest, raw });
const say = (text, ...files) => [{ text }, ...files.map(onWire)];
const filesOf = ({ raw }) =>
  ((raw.task ?? raw).artifacts ?? []).flatMap(({ parts }) => parts).filter((part) => "raw" in part);
const filesIn = (parts) => parts.filter(({ kind }) => kind === "file");
const call = (args = {}) => ({ toolCalls: [{ name: "call_agent", args: { query: "Look.", ...args } }] });
const lastSaid = (llm) => JSON.stringify(llm.requests.at(-1).messages.at(-1));

/** A worker that notes the files of each message, and returns `made`. */
const workerGraph = (got, made = [], before = () => {}) =>
  oneNode(() => {
    before();
    got.push(filesIn(currentRun().input.parts));
    for (const each of made) attachFile(each);
    return "Looked.";
  });

const supervising =
  (llm, tools = []) =>
  (config) =>
    new Agent({ llm, tools: async () => [...tools, ...(await agentTools(config))] });

const state = AgentState.define(z.object({ query: z.string(), answer: z.string().default("") }), {
  fromQuery: (query) => ({ query }),
  toTaskResult: ({ answer }) => ({ taskStatus: answer ? "completed" : "working", content: answer }),
});

const handingOn = (options) =>
  graphOf((builder, config) => {
    const fields = { config, state, agentName: "worker", buildMessage: ({ query }) => query, outputKey: "answer" };
    builder.addNode("call", new CallAgentNode({ ...fields, ...options }).asRunnable()).addEdge("__start__", "call");
  });

describe.concurrent.for(STORES)("on %s", (type) => {
  test(
    "files cross two hops both ways, over A2A and MCP, a pause and a restart",
    needs(type),
    async ({ rig, expect }) => {
      const got = [];
      const worker = await serve(rig, MEMORY, workerGraph(got, [PLOT, CSV]), {}, { exposeMcp: true });
      const middle = await serveAbove(rig, MEMORY, worker, { protocol: "mcp", graph: handingOn() });
      const confirm = tool(() => ask("Sure?"), { name: "confirm", description: "Asks.", schema: z.object({}) });
      const llm = new ScriptedModel([call(), { toolCalls: [{ name: "confirm" }] }, "Here it is."]);
      let top = await serveAbove(rig, rig.place(type), middle, { graph: supervising(llm, [confirm]) });
      const asking = await top.as("engineer").send(say("What is this?", PHOTO));
      expect(lastSaid(llm)).toContain(JSON.stringify("[File kpi.csv]\ncell,load\nA,0.9").slice(1, -1));
      expect(lastSaid(llm)).not.toContain(PLOT.bytes.slice(0, 40));
      if (type !== "memory") top = await top.restart();
      const done = await top.as("engineer").reply(asking, "yes");
      expect([done.text, got, filesOf(done)]).toEqual(["Here it is.", [[PHOTO]], [PLOT, CSV].map(onWire)]);
    },
  );
});

test.concurrent("a model names the files that it passes on: the user's, a tool's and an earlier turn's", async ({
  rig,
  expect,
}) => {
  const [got, twin, link] = [[], file("photo.png", "image/png"), { kind: "file", url: "https://example.com/a.pdf" }];
  const report = { filename: "report.md", mediaType: "text/markdown", content: "# Zürich" };
  const write = tool(() => attachFile(report), { name: "write", description: "Writes.", schema: z.object({}) });
  const llm = new ScriptedModel([
    { toolCalls: [{ name: "write" }] },
    call({ files: ["photo.png (2)", "report.md", "file"] }),
    call({ files: [] }),
    "Sent.",
    call({ files: ["photo.jpg"] }),
    call({ files: ["report.md", "photo.png"] }),
    call(),
    "Sent again.",
  ]);
  const worker = await serve(rig, MEMORY, workerGraph(got));
  const top = await serveAbove(rig, MEMORY, worker, {
    graph: supervising(llm, [write]),
    config: { checkpoints: true },
  });
  const first = await top.as("engineer").send(say("Two photos.", PHOTO, twin, link));
  const second = await top.as("engineer").send("Again.", { contextId: first.contextId });
  const written = file(report.filename, report.mediaType, report.content);
  expect(got).toEqual([[twin, written, link], [], [written, PHOTO], []]);
  expect([filesOf(first), filesOf(second)]).toEqual([[onWire(written)], []]);
  expect(JSON.stringify(llm.requests[0].messages)).toMatch(/Attached files: .*photo.png \(2\)/);
  expect(JSON.stringify(llm.requests[5].messages.at(-1))).toMatch(/no file named .*photo.jpg.*report.md/);
});

test.concurrent("a model that cannot take a file still passes it on", async ({ rig, expect }) => {
  const [got, archive] = [[], file("logs.zip", "application/zip")];
  const server = await startModelServer([call(), "Sent."]);
  rig.defer(() => server.close());
  const llm = { provider: "openai", model: "gpt-4.1-mini", baseUrl: server.url, apiKey: "key" };
  const top = await serveAbove(rig, MEMORY, await serve(rig, MEMORY, workerGraph(got)), { graph: supervising(llm) });
  expect([(await top.as("engineer").send([archive, PHOTO, CSV].map(onWire))).text, got]).toEqual([
    "Sent.",
    [[archive, PHOTO, CSV]],
  ]);
  expect(JSON.stringify(server.requests[0].messages)).toMatch(/cell,load.*logs.zip.*cannot open.*image\/png/);
});

test.concurrent("a node with passFiles off, and a call from code, pass nothing on", async ({ rig, expect }) => {
  const got = [];
  const worker = await serve(rig, MEMORY, workerGraph(got, [PLOT]));
  for (const graph of [handingOn({ passFiles: false }), undefined]) {
    const done = await (await serveAbove(rig, MEMORY, worker, { graph })).as("engineer").send(say("Look.", PHOTO));
    expect([done.state, got.pop(), filesOf(done)]).toEqual(["completed", [], []]);
  }
});

test.concurrent("code that runs again attaches its file once, and a failed task gives none", async ({
  rig,
  expect,
}) => {
  let runs = 0;
  const graph = oneNode(async () => {
    await step("draw", () => attachFile(PLOT));
    const long = attachFile({ filename: "runs.txt", mediaType: "text/plain", content: String(++runs).repeat(40_000) });
    ask("Go on?");
    if (runs === 2) attachFile({ filename: "no content" });
    return long;
  });
  const engineer = (await serve(rig, MEMORY, graph)).as("engineer");
  const failed = await engineer.reply(await engineer.send("go"), "yes");
  expect([failed.statusText, filesOf(failed)]).toEqual([expect.stringContaining("attachFile() needs"), []]);
  const done = await engineer.waitFor((await engineer.retry(failed)).task_id, "completed");
  expect(done.text).toBe("[File runs.txt, 40000 bytes, too long to show]");
  expect(filesOf(done)).toEqual([PLOT, file("runs.txt", "text/plain", "3".repeat(40_000))].map(onWire));
});

test.concurrent("a worker's question and its reply carry their files", async ({ rig, expect }) => {
  const toTaskResult = ({ answer }) => ({ taskStatus: answer ? answer : "working", content: "Is this it?" });
  const got = [];
  const fromQuery = (query, { parts }) => got.push(filesIn(parts)) && { query };
  const work = ({ query }) => ({ answer: query === "go" ? attachFile(PLOT) && "input-required" : "completed" });
  const asking = graphOf(
    (it) => it.addNode("work", work).addEdge("__start__", "work"),
    {},
    { fromQuery, toTaskResult },
  );
  const engineer = (await serveAbove(rig, MEMORY, await serve(rig, MEMORY, asking))).as("engineer");
  const task = await engineer.send("go");
  expect(task.raw.task.status.message.parts[1]).toMatchObject({ filename: "plot.png", raw: PLOT.bytes });
  const done = await engineer.reply(task, say("No, this.", PHOTO));
  expect([done.state, got.at(-1), filesOf(done)]).toEqual(["completed", [PHOTO], []]);
});

test.concurrent("another kit's worker that needs a sign-in has the caller told, two hops up, and goes on", async ({
  rig,
  expect,
}) => {
  const worker = await startMockAgent(({ taskId }) =>
    taskId ? "Signed in." : [{ state: "auth-required", text: "Sign in at the portal." }],
  );
  rig.defer(() => worker.close());
  const engineer = (await serveAbove(rig, MEMORY, await serveAbove(rig, MEMORY, worker))).as("engineer");
  const task = await engineer.send("go");
  expect([task.state, task.statusText, worker.messages.length]).toEqual(["auth-required", "Sign in at the portal.", 1]);
  const done = await engineer.reply(task, [{ data: { code: "abc" } }]);
  expect([done.text, worker.messages[1]]).toMatchObject(["Signed in.", { parts: [{ data: { code: "abc" } }] }]);
});

test.concurrent("a worker that refuses some of the caller's files gets the rest, and both sides are told", async ({
  rig,
  expect,
}) => {
  const [got, archive] = [[], file("logs.zip", "application/zip")];
  for (const [modes, sent, missing] of [
    [["text", "image/*"], [PHOTO], "logs.zip"],
    [["text"], [], "photo.png, logs.zip"],
  ]) {
    const graph = oneNode(({ query }) => got.push(filesIn(currentRun().input.parts)) && query);
    const worker = await serve(rig, MEMORY, graph, {}, takes(modes));
    const top = await serveAbove(rig, MEMORY, worker, { graph: handingOn() });
    const note = `[Not sent, since Agent refused it: ${missing}]`;
    const { text } = await top.as("engineer").send(say("Look.", PHOTO, archive));
    expect([text, got.splice(0)]).toEqual([`Look.\n${note}\n${note}`, [sent]]);
  }
});

test.concurrent("another kit's refusal of a file is understood too", async ({ rig, expect }) => {
  const refusal = [{ error: { code: -32005, message: "Incompatible content types" } }];
  const worker = await startMockAgent(({ parts }) => (parts.length > 1 ? refusal : "Text will do."));
  rig.defer(() => worker.close());
  const top = await serveAbove(rig, MEMORY, worker, { graph: handingOn() });
  expect((await top.as("engineer").send(say("Look.", PHOTO))).text).toMatch(/^Text will do.\n.Not sent.*photo.png/);
});

test.concurrent("a reply that is too large for a worker leaves its question open, and starts nothing afresh", async ({
  rig,
  expect,
}) => {
  let orders = 0;
  const graph = oneNode(() => step("order", () => ++orders).then(() => ask("The receipt?")));
  const worker = await serve(rig, MEMORY, graph, { limits: { maxBodyBytes: 100_000 } });
  const engineer = (await serveAbove(rig, MEMORY, worker, { graph: handingOn() })).as("engineer");
  const again = await engineer.reply(await engineer.send(say("Order it.", CSV)), say("Here.", PHOTO));
  expect([again.statusText, orders]).toEqual([expect.stringContaining("did not take that answer"), 1]);
  expect([(await engineer.reply(again, "Lost it.")).text, orders]).toEqual(["Lost it.", 1]);
});

test.concurrent("a file that comes with a reply is passed on, and a namesake of an earlier turn's has another name", async ({
  rig,
  expect,
}) => {
  const [got, twin] = [[], file("photo.png", "image/png")];
  const request = tool(() => ask("A better one?"), { name: "request", description: "Asks.", schema: z.object({}) });
  const script = [call(), { toolCalls: [{ name: "request" }] }, call(), "Sent."];
  const llm = new ScriptedModel([...script, call({ files: ["photo.png", "photo.png (2)"] }), "Compared."]);
  const options = { graph: supervising(llm, [request]), config: { checkpoints: true } };
  const engineer = (await serveAbove(rig, MEMORY, await serve(rig, MEMORY, workerGraph(got)), options)).as("engineer");
  const first = await engineer.reply(await engineer.send(say("Look.", PHOTO)), say("This.", PLOT));
  await engineer.send(say("Compare.", twin), { contextId: first.contextId });
  expect([got, filesOf(first)]).toEqual([[[PHOTO], [PLOT], [PHOTO, twin]], []]);
});

test.concurrent("a worker that has gone on by itself after the sign-in still gives its answer", async ({
  rig,
  expect,
}) => {
  let signIn;
  const wait = new Promise((resolve) => {
    signIn = resolve;
  });
  const worker = await startMockAgent(() => [
    { state: "auth-required", text: "Sign in." },
    { wait },
    { artifact: "Ordered." },
    { state: "completed" },
  ]);
  rig.defer(() => worker.close());
  const engineer = (await serveAbove(rig, MEMORY, worker)).as("engineer");
  const task = await engineer.send("go");
  signIn();
  expect([task.state, (await engineer.reply(task, "Done.")).text, worker.messages.length]).toEqual([
    "auth-required",
    "Ordered.",
    1,
  ]);
});

test.concurrent("a server that takes 100 KB, as Express does by default, still gets the text", async ({
  rig,
  expect,
}) => {
  const worker = await startMockAgent(() => "Text will do.");
  const front = createServer(async (request, response) => {
    const { method, url, headers } = request;
    const body = method === "POST" ? await buffer(request) : undefined;
    if (body?.length > 102_400)
      return response.writeHead(413, { "content-type": "text/html" }).end("<pre>Too large</pre>");
    const answer = await fetch(new URL(url, worker.url), { method, headers, body });
    response.writeHead(answer.status, { "content-type": answer.headers.get("content-type") }).end(await answer.text());
  });
  await once(front.listen(0, "127.0.0.1"), "listening");
  rig.defer(() => front.close().closeAllConnections() ?? worker.close());
  const top = await serveAbove(
    rig,
    MEMORY,
    { url: `http://127.0.0.1:${front.address().port}` },
    { graph: handingOn() },
  );
  expect((await top.as("engineer").send(say("Look.", PHOTO))).text).toMatch(/^Text will do.\n.Not sent.*photo.png/);
});
