import { sleep, step } from "@bradk/core";
import { Agent } from "@bradk/prebuilt";
import { ScriptedModel } from "@bradk/testing";
import { tool } from "@langchain/core/tools";
import { FakeListChatModel } from "@langchain/core/utils/testing";
import { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { describe } from "vitest";
import { z } from "zod";
import { oneNode } from "./deployed.js";
import { AUTH, eventually, serve, serveAbove, setTilt } from "./organisation.js";
import { needs, STORES, test } from "./with-rig.js";

const MEMORY = { type: "memory" };
const CONTENT = { history: { content: true } };

/** The entries as an indented tree. */
function treeOf({ entries }, parent = null, depth = 0) {
  return entries
    .filter(({ parent_id }) => parent_id === parent)
    .flatMap(({ id, kind, name, status }) => [
      `${"  ".repeat(depth)}${kind} ${name} ${status}`,
      ...treeOf({ entries }, id, depth + 1),
    ]);
}

/** Makes each kind of call, and ends with one that needs a lead. */
function busyAgent() {
  const check = tool(({ cell }) => sleep(5).then(() => step("read", () => `secret reading of ${cell}`)), {
    name: "check",
    description: "Checks.",
    schema: z.object({ cell: z.string() }),
  });
  const calls = [
    { name: "check", args: { cell: "cell-7" } },
    { name: "nowhere" },
    { name: "set_tilt", args: { tilt: "up" } },
  ];
  const rounds = [...calls, { name: "set_tilt", args: { tilt: 3 } }, { name: "set_tilt", args: { tilt: 4 } }];
  const usage = { inputTokens: 9, outputTokens: 1 };
  const chatModel = new ScriptedModel([
    ...rounds.map((call) => ({ toolCalls: [call], usage })),
    { text: "Done.", usage },
  ]);
  return new Agent({ llm: chatModel, instructions: "secret prompt", tools: [check, setTilt([])] });
}

async function runBusy(agent) {
  const first = await agent.as("engineer").send("secret query");
  const waiting = treeOf(await agent.as("engineer").timeline(first));
  const second = await agent.as("lead").reply(first, { resume: { approved: false, reason: "Too low" } });
  return { waiting, task: await agent.as("deputy").reply(second, "yes") };
}

const BUSY = [
  "node agent succeeded",
  ...["model ScriptedModel succeeded", "tool check succeeded", "  wait sleep succeeded", "  step read succeeded"],
  ...["model ScriptedModel succeeded", "tool nowhere failed", "model ScriptedModel succeeded", "tool set_tilt failed"],
  ...["model ScriptedModel succeeded", "tool set_tilt refused", "question set_tilt refused"],
  ...[
    "model ScriptedModel succeeded",
    "question set_tilt succeeded",
    "tool set_tilt succeeded",
    "model ScriptedModel succeeded",
  ],
].map((line, at) => (at > 0 ? `  ${line}` : line));

describe.concurrent.for(STORES)("on %s", (type) => {
  test(
    "a timeline has each node, call, question and wait once, lasts as long as its task, and holds no content",
    needs(type),
    async ({ rig, expect }) => {
      const place = rig.place(type);
      let agent = await serve(rig, place, busyAgent());
      const { waiting, task } = await runBusy(agent);
      expect([waiting[0], ...waiting.slice(-2)]).toEqual([
        "node agent waiting",
        "  tool set_tilt waiting",
        "  question set_tilt waiting",
      ]);
      if (type !== "memory") agent = await agent.restart();
      const timeline = await agent.as("engineer").timeline(task);
      expect(treeOf(timeline)).toEqual(BUSY);
      const of = (kind) => timeline.entries.filter((entry) => entry.kind === kind);
      expect(of("model").map(({ usage }) => usage.total_tokens)).toEqual(Array(6).fill(10));
      expect(of("question")).toMatchObject([{ by: "lead", role: "sre-lead", reason: "Too low" }, { by: "deputy" }]);
      expect(timeline.entries.every((each) => each.started_at <= each.ended_at && each.agent === "Agent")).toBe(true);
      expect(JSON.stringify([timeline, await agent.as("ops").timeline(task)])).not.toMatch(/secret|cell-7/);
      if (type === "memory") return;
      await agent.restart(busyAgent(), { persistence: { taskRetention: 0.001 } });
      await eventually(async () => expect(await rig.sql(place, "SELECT key FROM steps")).toEqual([]));
    },
  );
});

test("with history.content it has prompts, arguments and results, until that is turned off", async ({
  rig,
  expect,
}) => {
  const agent = await serve(rig, rig.place("sqlite"), busyAgent(), CONTENT);
  const { task } = await runBusy(agent);
  const { entries, content } = await agent.as("engineer").timeline(task);
  const first = (kind, name) => entries.find((entry) => entry.kind === kind && entry.name === name);
  expect([
    content,
    first("model", "ScriptedModel"),
    first("tool", "check"),
    first("tool", "nowhere").reason,
  ]).toMatchObject([
    true,
    {
      input: [
        { role: "system", content: "secret prompt" },
        { role: "user", content: "secret query" },
      ],
      output: { tool_calls: [{ name: "check" }] },
    },
    { input: { cell: "cell-7" }, output: "secret reading of cell-7" },
    expect.stringContaining("There is no tool named"),
  ]);
  expect(JSON.stringify(await agent.as("deputy").timeline(task))).not.toContain("secret");
  expect(JSON.stringify(await (await agent.restart(busyAgent(), {})).as("ops").timeline(task))).not.toContain("secret");
});

test("content past the size of a reply is fetched by its entry", async ({ rig, expect }) => {
  const large = (letter) => step(letter, () => letter.repeat(5_000_000));
  const engineer = (
    await serve(
      rig,
      MEMORY,
      oneNode(() =>
        large("a")
          .then(() => large("b"))
          .then(() => "done"),
      ),
      CONTENT,
    )
  ).as("engineer");
  const task = await engineer.send("go");
  const [, a, b] = (await engineer.timeline(task)).entries;
  expect([a.output.length, b.output, b.content_omitted]).toEqual([5_000_000, undefined, true]);
  expect(
    (await engineer.read(`tasks/${task.id}/timeline?entry=${b.id}`)).entries.map(({ output }) => output.length),
  ).toEqual([5_000_000]);
});

test("what is running shows at once, and is stopped by a cancel; a subgraph's node has its path", async ({
  rig,
  expect,
}) => {
  const chatModel = new ScriptedModel([{ hang: true }]);
  const inner = new StateGraph(MessagesAnnotation)
    .addNode("work", () => chatModel.invoke("hi"))
    .addEdge(START, "work")
    .compile();
  const engineer = (
    await serve(
      rig,
      MEMORY,
      oneNode(() => inner.invoke({ messages: [] })),
    )
  ).as("engineer");
  const task = await engineer.start();
  await eventually(() => expect(chatModel.requests).toHaveLength(1));
  const lines = (status) => [`node work ${status}`, `  node work ${status}`, `    model ScriptedModel ${status}`];
  expect(treeOf(await engineer.timeline(task))).toEqual(lines("running"));
  await engineer.cancel(task.id);
  const timeline = await engineer.timeline(task);
  expect([treeOf(timeline), timeline.entries[1].path]).toEqual([lines("stopped"), ["work", "work"]]);
});

describe.concurrent.for(["a2a", "mcp"])("in a team over %s", (protocol) => {
  const failing = () =>
    oneNode(() =>
      step("query", () => Promise.reject(new Error("disk full for supervisor-token", { cause: new Error("ENOSPC") }))),
    );

  test("an operator reads the real error two hops down, after the workers are gone, and the caller does not", async ({
    rig,
    expect,
  }) => {
    const worker = await serve(rig, MEMORY, failing(), {}, { exposeMcp: true, name: "Worker" });
    const middle = await serveAbove(rig, MEMORY, worker, { protocol, exposeMcp: true, name: "Middle" });
    const top = await serveAbove(rig, MEMORY, middle, { protocol });
    const task = await top.as("engineer").send("go");
    await Promise.all([worker.close(), middle.close()]);
    const [own, operators] = [await top.as("engineer").timeline(task), await top.as("ops").timeline(task)];
    const lines = ["node delegate", "agent Middle", "node delegate", "agent Worker", "node work", "step query"];
    expect(treeOf(own)).toEqual(lines.map((line, depth) => `${"  ".repeat(depth)}${line} failed`));
    expect(own.error).toEqual({ code: "remote_error", message: task.statusText });
    expect(JSON.stringify(own)).not.toMatch(/disk full|ENOSPC|\.ts/);
    const error = { message: "disk full for [redacted]: ENOSPC", stack: expect.stringContaining("timeline.test.ts:") };
    expect(operators.entries.find(({ kind }) => kind === "step")).toMatchObject({ agent: "Worker", error });
  });

  test("a worker tells only a relay its errors, and shows its entries while it waits", async ({ rig, expect }) => {
    const auth = { ...AUTH, roles: { ...AUTH.roles, relay: [] } };
    const graph = oneNode(({ query }) =>
      query === "fail" ? Promise.reject(new Error("disk full")) : sleep(3_600_000),
    );
    const worker = await serve(rig, MEMORY, graph, { auth, ...CONTENT }, { exposeMcp: true });
    const top = await serveAbove(rig, MEMORY, worker, { protocol });
    const failed = await top.as("ops").timeline(await top.as("engineer").send("fail"));
    expect([failed.entries.length, JSON.stringify(failed).match(/disk full|"input"/)]).toEqual([3, null]);
    const task = await top.as("engineer").asleep(await top.as("engineer").start());
    expect(treeOf(await top.as("engineer").timeline(task)).at(-1)).toBe("      wait sleep waiting");
    await worker.close();
    expect((await top.as("engineer").timeline(task)).entries.at(-1).reason).toBe("Its timeline could not be read.");
  });
});

test("why a worker did not run a call is for operators", async ({ rig, expect }) => {
  const llm = new ScriptedModel([{ toolCalls: [{ name: "nowhere" }] }, "Done."]);
  const top = await serveAbove(rig, MEMORY, await serve(rig, MEMORY, new Agent({ llm, tools: [setTilt([])] })));
  const task = await top.as("engineer").send("go");
  const reasonFor = async (name) =>
    (await top.as(name).timeline(task)).entries.find(({ kind }) => kind === "tool").reason;
  expect([await reasonFor("engineer"), await reasonFor("ops")]).toEqual([
    "The call was not run.",
    expect.stringContaining("set_tilt"),
  ]);
});

test.concurrent("a tool that a replay runs again shows each run, with the model that it calls", async ({
  rig,
  expect,
}) => {
  const model = new FakeListChatModel({ responses: ["said"] });
  const read = tool(async () => (await model.invoke("Read.")).text, {
    name: "read",
    description: "Reads.",
    schema: z.object({}),
  });
  const graph = oneNode(async () => (await read.invoke({}).then(() => sleep(50))) ?? "done");
  const engineer = (await serve(rig, MEMORY, graph)).as("engineer");
  expect(treeOf(await engineer.timeline(await engineer.send("go")))).toEqual([
    "node work succeeded",
    "  tool read succeeded",
    "    model FakeListChatModel succeeded",
    "  wait sleep succeeded",
    "  tool read succeeded",
  ]);
});
