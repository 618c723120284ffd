import { AgentConfig, ask, compileGraph, sleep, step, waitFor } from "@bradk/core";
import { Agent } from "@bradk/prebuilt";
import { ScriptedModel } from "@bradk/testing";
import { tool } from "@langchain/core/tools";
import { describe } from "vitest";
import { z } from "zod";
import { graphOf, oneNode } from "./deployed.js";
import { serve } from "./organisation.js";
import { clockOf, DURABLE, needs, STORES, test } from "./with-rig.js";

const [HOUR, DAY] = [3_600_000, 86_400_000];
const MEMORY = { type: "memory" };
const show = (value) => JSON.stringify(value ?? "nothing");

describe.for(STORES)("on %s", (type) => {
  test(
    "three sleeps of a day, in a tool, are three days of a working task that holds its conversation",
    needs(type),
    async ({ rig, expect }) => {
      const clock = clockOf(rig);
      const days = [];
      const watch = tool(
        async () => {
          for (const day of [1, 2, 3]) {
            await sleep(DAY);
            await step("check", () => days.push(day));
          }
          return "watched";
        },
        { name: "watch", description: "Watches.", schema: z.object({}) },
      );
      const chatModel = new ScriptedModel([{ toolCalls: [{ name: "watch" }] }, "All is well."]);
      const agent = await serve(rig, rig.place(type), new Agent({ llm: chatModel, tools: [watch] }), {
        limits: { taskTimeout: 30 },
      });
      const engineer = agent.as("engineer");
      const task = await engineer.asleep(await engineer.start());
      expect([task.state, task.metadata.waiting.kind]).toEqual(["working", "timer"]);
      expect(Math.round((Date.parse(task.metadata.waiting.until) - Date.now()) / HOUR)).toBe(24);
      expect((await engineer.list({ state: "working" })).map(({ id }) => id)).toEqual([task.id]);

      const other = await engineer.send("And this?", { contextId: task.contextId });
      expect([other.state, other.statusText]).toEqual(["rejected", expect.stringContaining(task.id)]);
      await expect(engineer.send("Hello?", { taskId: task.id })).rejects.toThrow(task.id);
      await clock.advance(3 * DAY - HOUR);
      expect(days).toEqual([1, 2]);
      await clock.advance(HOUR);
      expect([(await engineer.get(task.id)).text, days, chatModel.requests.length]).toEqual([
        "All is well.",
        [1, 2, 3],
        2,
      ]);
    },
  );

  test(
    "an event may come early, must fit, counts once for its key, and is taken once",
    needs(type),
    async ({ rig, expect }) => {
      const schema = z.object({ n: z.int().refine((n) => n !== 13, "is unlucky"), text: z.string().optional() });
      const graph = oneNode(async () => {
        await waitFor("start");
        const got = [];
        while (got.length < 3) got.push(await waitFor("reading", { schema }));
        return got.map(({ n, text = "" }) => `${n} ${text.length}`).join();
      });
      const engineer = (await serve(rig, rig.place(type), graph)).as("engineer");
      const task = await engineer.start();
      const send = async (data, key) => (await engineer.event(task, "reading", data, key)).status;
      expect(await Promise.all([send({ n: 1 }, "a"), send({ n: 1 }, "a")])).toEqual([200, 200]);
      expect([await send({ n: 2 }, "a"), await send({ n: "early and wrong" })]).toEqual([409, 200]);
      await engineer.event(task, "start");
      await engineer.asleep(task, ({ events }) => events[0].problem?.includes("expected number"));
      expect(await engineer.event(task, "reading", { n: "x" })).toMatchObject({
        status: 400,
        error: { message: expect.stringContaining('at "n"') },
      });
      await send({ n: 13 });
      await engineer.asleep(task, ({ events }) => events[0].problem?.includes("is unlucky"));
      await send({ n: 2, text: "x".repeat(100_000) });
      await send({ n: 3 }, "c");
      expect((await engineer.waitFor(task.id, "completed")).text).toBe("1 0,2 100000,3 0");
      expect([await send({ n: 3 }, "c"), await send({ n: 4 })]).toEqual([200, 409]);
    },
  );

  test("a wait times out, and a task that sleeps can be canceled", needs(type), async ({ rig, expect }) => {
    const clock = clockOf(rig);
    const graph = oneNode(async () => show(await waitFor("done", { timeoutMs: HOUR })));
    const engineer = (await serve(rig, rig.place(type), graph)).as("engineer");
    const [kept, canceled] = [await engineer.start(), await engineer.asleep(await engineer.start())];
    expect((await engineer.cancel(canceled.id)).metadata.waiting).toBeUndefined();
    await clock.advance(HOUR);
    expect([(await engineer.get(kept.id)).text, (await engineer.get(canceled.id)).state]).toEqual([
      '"nothing"',
      "canceled",
    ]);
  });
});

test.for(DURABLE)("a sleep keeps its first deadline across a deploy, on %s", async (type, { rig, expect, skip }) => {
  skip(needs(type).skip);
  const clock = clockOf(rig);
  const sleeping = (ms) => oneNode(() => Promise.all([sleep(ms), waitFor("go")]).then(([, data]) => show(data)));
  const before = await serve(rig, rig.place(type), sleeping(2 * HOUR));
  const task = await before.as("engineer").asleep(await before.as("engineer").start());
  await clock.advance(HOUR);
  const engineer = (await before.restart(sleeping(9 * DAY))).as("engineer");
  await engineer.event(task, "go", 7);
  expect((await engineer.asleep(task, ({ kind }) => kind === "timer")).metadata.waiting.until).toBe(
    task.metadata.waiting.until,
  );
  await clock.advance(HOUR);
  expect((await engineer.get(task.id)).text).toBe("7");
});

test("a caller who waits gets the answer, and a stream says what the task waits for", async ({ rig, expect }) => {
  const engineer = (
    await serve(
      rig,
      MEMORY,
      oneNode(() => sleep(30).then(() => "awake")),
    )
  ).as("engineer");
  expect((await engineer.send("go")).text).toBe("awake");
  const seen = [];
  for await (const { state, metadata } of engineer.stream("go")) seen.push(metadata.waiting?.kind ?? state);
  expect([seen.includes("timer"), seen.at(-1)]).toEqual([true, "completed"]);
});

test("a timer fires while another branch's question is open, which stays the same question", async ({
  rig,
  expect,
}) => {
  const clock = clockOf(rig);
  const woke = [];
  const graph = graphOf((builder) =>
    builder
      .addNode("timer", () => sleep(HOUR).then(() => woke.push(1) && {}))
      .addNode("question", () => ({ answer: ask("Go?") }))
      .addEdge("__start__", "timer")
      .addEdge("__start__", "question"),
  );
  const agent = await serve(rig, MEMORY, graph);
  const task = await agent.as("engineer").send("go");
  await clock.advance(HOUR);
  expect([woke, agent.logs.filter(({ audit }) => audit).length]).toEqual([[1], 1]);
  const done = await agent.as("engineer").reply(task, "yes");
  expect([done.text, done.raw.task.history.length, woke]).toEqual(["yes", 3, [1]]);
});

test("a caught sleep still pauses, a bad time is an error, and pending events are bounded", async ({ rig, expect }) => {
  const graph = oneNode(({ query }) => (query === "bad" ? sleep("1h") : sleep(HOUR).catch(() => "skipped")));
  const engineer = (await serve(rig, MEMORY, graph, { limits: { maxPendingEvents: 1, maxSleepingTasks: 1 } })).as(
    "engineer",
  );
  expect((await engineer.send("bad")).statusText).toBe("sleep() needs a number of milliseconds or a valid Date.");
  const task = await engineer.asleep(await engineer.start());
  await engineer.event(task, "one");
  expect((await engineer.event(task, "two")).error.message).toContain("max-pending-events is 1");
  await expect(engineer.start()).rejects.toThrow("max-sleeping-tasks is 1");
});

test("with no server, a run sleeps, takes events and is canceled by its signal", async ({ rig, expect }) => {
  const clock = clockOf(rig);
  const runner = await compileGraph(
    oneNode(() => sleep(DAY).then(() => waitFor("go"))),
    { config: AgentConfig.from({}) },
  );
  const stop = new AbortController();
  const [done, canceled] = [runner.run("a", { threadId: "t" }), runner.run("b", { signal: stop.signal })];
  await clock.advance(DAY);
  await runner.sendEvent("go", "sent", { threadId: "t" });
  stop.abort();
  expect([(await done).content, (await canceled).taskStatus]).toEqual(["sent", "canceled"]);
});

describe("waits side by side in one node", () => {
  const hoursSince = (start) => Math.round((Date.now() - start) / HOUR);
  const started = async (rig, work, options) => {
    const clock = clockOf(rig);
    const engineer = (await serve(rig, MEMORY, oneNode(work, "work", options))).as("engineer");
    return { clock, engineer, task: await engineer.asleep(await engineer.start()) };
  };

  test("each keep their own times, when each chain is a step", async ({ rig, expect }) => {
    const [start, acted] = [Date.now(), []];
    const chain = (name, first, second) =>
      step(name, async () => {
        await sleep(first * HOUR);
        await sleep(second * HOUR);
        await step("act", () => acted.push([name, hoursSince(start)]));
        await step("report", () => acted.push([name, hoursSince(start)]));
      });
    const { clock } = await started(rig, async () => String(await Promise.all([chain("a", 2, 10), chain("b", 1, 2)])));
    await clock.advance(DAY);
    expect(acted.join(" ")).toBe("b,3 b,3 a,12 a,12");
  });

  test("hold back no step that starts with them", async ({ rig, expect }) => {
    const acted = [];
    await started(rig, () => Promise.all([sleep(HOUR), step("act", () => acted.push("now"))]));
    expect(acted).toEqual(["now"]);
  });

  test.for([
    ["a finally", (act) => Promise.all([sleep(HOUR), sleep(2 * HOUR)]).finally(act)],
    ["allSettled", (act) => Promise.allSettled([sleep(HOUR), sleep(2 * HOUR)]).then(act)],
  ])("are all over before %s acts", async ([, work], { rig, expect }) => {
    const [start, acted] = [Date.now(), []];
    const { clock, engineer, task } = await started(rig, () =>
      work(() => step("act", () => acted.push(hoursSince(start)))).then(String),
    );
    await clock.advance(DAY);
    expect([(await engineer.get(task.id)).state, acted]).toEqual(["completed", [2]]);
  });

  const slowly = () => new Promise((resolve) => setTimeout(resolve, 10));
  test.for([
    ["a race of events", () => Promise.race([waitFor("b"), waitFor("a")])],
    ["a race with a timer", () => Promise.race([sleep(DAY), waitFor("a").then(() => "a")])],
    [
      "a race that goes on slowly",
      (act) =>
        Promise.race([waitFor("a"), sleep(DAY)])
          .then(slowly)
          .then(act),
    ],
    ["chains", (act) => Promise.all([sleep(DAY), waitFor("a").then(act)])],
    ["chains of waits", () => Promise.all([sleep(DAY), waitFor("a").then(() => sleep(HOUR))])],
  ])("are refused as %s, which a replay could not follow", async ([, work], { rig, expect }) => {
    const acted = [];
    const { engineer, task } = await started(rig, () => work(() => step("act", () => acted.push("acted"))));
    await engineer.event(task, "a", "data");
    const { metadata, statusText } = await engineer.waitFor(task.id, "failed");
    expect([metadata.error.code, statusText, acted]).toEqual([
      "invalid_graph",
      expect.stringContaining("timeoutMs"),
      [],
    ]);
  });

  test("a node that its retry policy runs again has the event that it took", async ({ rig, expect }) => {
    let tries = 0;
    const work = async () => {
      const data = await waitFor("a");
      if (++tries === 1) throw new Error("once");
      return data;
    };
    const { engineer, task } = await started(rig, work, {
      retryPolicy: { initialInterval: 1, jitter: false, logWarning: false },
    });
    await engineer.event(task, "a", "data");
    expect([(await engineer.waitFor(task.id, "completed")).text, tries]).toEqual(["data", 2]);
  });
});
