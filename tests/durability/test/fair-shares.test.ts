import { ask, currentRun, sleep } from "@bradk/core";
import { ScriptedModel, startTestClock } from "@bradk/testing";
import { describe } from "vitest";
import { oneNode } from "./deployed.js";
import { eventually, serve, serveAbove } from "./organisation.js";
import { needs, STORES, test } from "./with-rig.js";

const model = new ScriptedModel(() => ({ text: "ok", usage: { inputTokens: 9, outputTokens: 1 } }));
/** Makes as many model calls as its message says. */
const spending = () =>
  oneNode(async ({ query }) => {
    for (let left = Number(query); left > 0; left--) await model.invoke("hi");
    return "done";
  });
const refusalOf = (pending) =>
  pending.then(
    () => "taken",
    ({ status, data }) => [status, Number(data[0].metadata.retryAfterSeconds)],
  );

describe.for(STORES)("on %s", (type) => {
  /** Two replicas on Postgres, and one elsewhere. */
  async function replicas(rig, graph, limits) {
    const place = rig.place(type);
    const first = await serve(rig, place, graph(), { limits });
    return [first, type === "postgres" ? await serve(rig, place, graph(), { limits }) : first];
  }

  test(
    "a caller's running and waiting tasks are capped across replicas, and others' are not",
    needs(type),
    async ({ rig, expect }) => {
      const work = { run: () => new Promise(() => {}), ask: () => ask("Go?"), sleep: () => sleep(3_600_000) };
      const limits = { perCaller: { maxRunningTasks: 3, maxWaitingTasks: 2 } };
      const both = await replicas(rig, () => oneNode(({ query }) => work[query]()), limits);
      const tries = await Promise.all(
        Array.from({ length: 8 }, (_, n) => refusalOf(both[n % 2].as("engineer").start("run"))),
      );
      expect(tries.filter((each) => each === "taken")).toHaveLength(3);
      expect(tries).toContainEqual([429, 1]);

      const lead = both[0].as("lead");
      const asked = await lead.send("ask");
      await lead.asleep(await lead.start("sleep"));
      expect(await refusalOf(both[1].as("lead").start("ask"))).toEqual([429, 60]);
      await lead.reply(asked, "yes");
      expect(await refusalOf(lead.start("ask"))).toBe("taken");
    },
  );

  test(
    "a caller's tokens are capped for a period, in a running task too, across restarts",
    needs(type),
    async ({ rig, expect }) => {
      const clock = startTestClock();
      rig.defer(clock.stop);
      let [agent, other] = await replicas(rig, spending, { perCaller: { maxTokens: 50, period: 3600 } });
      expect((await agent.as("engineer").send("3")).state).toBe("completed");
      const cut = await other.as("engineer").send("9");
      expect([cut.metadata.error.code, cut.metadata.usage_total.total_tokens]).toEqual(["budget_exceeded", 20]);
      expect(cut.statusText).toMatch(/per-caller.max-tokens is 50 in 3600 s. Try again in 3\d{3} s/);
      if (type !== "memory") agent = await agent.restart();
      await clock.advance(1_800_000);
      const [status, seconds] = await refusalOf(agent.as("engineer").send("1"));
      expect([status, Math.round(seconds / 100)]).toEqual([429, 18]);
      expect((await agent.as("lead").send("1")).state).toBe("completed");
      await clock.advance(1_800_000);
      expect((await agent.as("engineer").send("5")).state).toBe("completed");
    },
  );

  test("queued tasks start in turn by caller", needs(type), async ({ rig, expect }) => {
    const started = [];
    let open = () => {};
    const opened = new Promise((resolve) => {
      open = resolve;
    });
    const graph = oneNode(() => started.push(currentRun().caller.name) && opened.then(() => "done"));
    const agent = await serve(rig, rig.place(type), graph, { limits: { maxRunningTasks: 1 } });
    for (const name of [...Array(8).fill("engineer"), "lead", "lead"]) await agent.as(name).start();
    open();
    await eventually(() => expect(started).toHaveLength(10));
    expect(started.lastIndexOf("lead")).toBeLessThanOrEqual(4);
  });
});

test("a caller's cost counts its workers' too, and holds for them", async ({ rig, expect }) => {
  const prices = { ScriptedModel: { input: 1000, output: 1000 } };
  const worker = await serve(rig, { type: "memory" }, spending(), { prices });
  const top = await serveAbove(rig, { type: "memory" }, worker, {
    config: { limits: { perCaller: { maxCost: 0.045 } } },
  });
  expect((await top.as("engineer").send("2")).metadata.cost_total).toBe(0.02);
  const cut = await top.as("engineer").send("50");
  expect([cut.metadata.error.code, cut.metadata.cost_total]).toEqual(["budget_exceeded", 0.03]);
  await expect(top.as("engineer").send("1")).rejects.toThrow("per-caller.max-cost is 0.045");
});

test("a supervisor that is past its cap at a worker is told which, and when to come back", async ({ rig, expect }) => {
  const worker = await serve(rig, { type: "memory" }, spending(), { limits: { perCaller: { maxTokens: 10 } } });
  const engineer = (await serveAbove(rig, { type: "memory" }, worker)).as("engineer");
  await engineer.send("1");
  expect((await engineer.send("1")).statusText).toMatch(
    /per-caller.max-tokens is 10 in 86400 s.*Try again in 86\d{3} s/,
  );
});

test("a caller's large requests leave room for others'", async ({ rig, expect }) => {
  const config = { limits: { perCaller: { maxBytesInFlight: 150_000 } } };
  let running = 0;
  const agent = await serve(
    rig,
    { type: "memory" },
    oneNode(() => ++running && new Promise(() => {})),
    config,
  );
  const large = "x".repeat(100_000);
  agent
    .as("engineer")
    .send(large)
    .catch(() => {});
  await eventually(() => expect(running).toBe(1));
  expect([await refusalOf(agent.as("engineer").start(large)), await refusalOf(agent.as("lead").start(large))]).toEqual([
    [429, 1],
    "taken",
  ]);
});
