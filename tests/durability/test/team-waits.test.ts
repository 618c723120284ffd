import { ask, sleep, waitFor } from "@bradk/core";
import { ScriptedModel } from "@bradk/testing";
import { describe } from "vitest";
import { z } from "zod";
import { graphOf, oneNode } from "./deployed.js";
import { serve, serveAbove } from "./organisation.js";
import { clockOf, test } from "./with-rig.js";

const HOUR = 3_600_000;
const MEMORY = { type: "memory" };
const model = new ScriptedModel(() => ({ text: "ok", usage: { inputTokens: 9, outputTokens: 1 } }));
const spend = async (calls) => {
  for (let left = calls; left > 0; left--) await model.invoke(`call ${left}`);
};

describe.for(["a2a", "mcp"])("over %s", (protocol) => {
  async function chain(rig, graph) {
    const worker = await serve(rig, rig.place("sqlite"), graph, {}, { exposeMcp: true });
    const middle = await serveAbove(rig, MEMORY, worker, { protocol, exposeMcp: true, name: "Middle" });
    const top = await serveAbove(rig, MEMORY, middle, { protocol });
    const engineer = top.as("engineer");
    return { worker, middle, top, engineer, task: await engineer.asleep(await engineer.start()) };
  }

  test("supervisors sleep with their worker, also while it is down, and the bill adds up", async ({ rig, expect }) => {
    const clock = clockOf(rig);
    const graph = oneNode(() =>
      spend(1)
        .then(() => sleep(2 * HOUR))
        .then(() => spend(2))
        .then(() => "checked"),
    );
    const { worker, top, engineer, task } = await chain(rig, graph);
    expect([task.metadata.waiting, task.metadata.usage_total.total_tokens]).toMatchObject([
      { kind: "timer", agents: ["worker"] },
      10,
    ]);
    const metrics = await (
      await fetch(new URL("/metrics", top.url), { headers: { authorization: "Bearer ops-token" } })
    ).text();
    expect(metrics).toMatch(/bradk_tasks_open{state="working"} 0\n.*\nbradk_tasks_open{state="sleeping"} 1/);
    await worker.close();
    await clock.advance(2 * HOUR + 20_000);
    expect((await engineer.get(task.id)).state).toBe("working");
    await worker.restart();
    await clock.advance(60_000);
    const done = await engineer.waitFor(task.id, "completed");
    expect([done.text, done.metadata.usage_total.total_tokens]).toEqual(["checked", 30]);
  });

  test("an event for the worker is sent to the top, early or late, and a cancel goes all the way down", async ({
    rig,
    expect,
  }) => {
    const graph = oneNode(async () => `${await waitFor("first", { schema: z.string() })} ${await waitFor("second")}`);
    const { worker, engineer, task } = await chain(rig, graph);
    expect((await engineer.event(task, "first", 1)).status).toBe(400);
    await engineer.event(task, "second", "b");
    await engineer.event(task, "first", "a");
    expect((await engineer.waitFor(task.id, "completed")).text).toBe("a b");

    await engineer.cancel((await engineer.asleep(await engineer.start())).id);
    expect((await worker.as("ops").read("tasks")).items.map(({ state }) => state)).toEqual(["canceled", "completed"]);
  });
});

test("a worker that has lost its sleeping task fails the call", async ({ rig, expect }) => {
  const worker = await serve(
    rig,
    MEMORY,
    oneNode(() => sleep(HOUR)),
  );
  const engineer = (await serveAbove(rig, MEMORY, worker)).as("engineer");
  const task = await engineer.asleep(await engineer.start());
  await worker.restart();
  expect((await engineer.waitFor(task.id, "failed")).statusText).toContain("no longer knows the task");
});

test.for([
  [6, "completed", 100],
  [9, "failed", 100],
])(
  "a branch of %i calls gets a sleeping worker's share, and the two keep to one budget",
  async ([calls, state, tokens], { rig, expect }) => {
    const clock = clockOf(rig);
    const worker = await serve(
      rig,
      MEMORY,
      oneNode(() =>
        sleep(HOUR)
          .then(() => spend(4))
          .then(() => "checked"),
      ),
    );
    const graph = graphOf((builder, config) =>
      builder
        .addNode("delegate", async () => ({ answer: (await config.remoteAgent("worker").call("go")).content }))
        .addNode("spend", () =>
          waitFor("spend")
            .then(() => spend(calls))
            .then(() => ({})),
        )
        .addEdge("__start__", "delegate")
        .addEdge("__start__", "spend"),
    );
    const engineer = (await serveAbove(rig, MEMORY, worker, { graph, config: { limits: { maxTokens: 100 } } })).as(
      "engineer",
    );
    const task = await engineer.asleep(await engineer.start());
    await engineer.event(task, "spend");
    await clock.advance(HOUR + 5000);
    expect((await engineer.waitFor(task.id, state)).metadata.usage_total.total_tokens).toBe(tokens);
  },
);

test("events reach a worker that has a question open, which stays the same question", async ({ rig, expect }) => {
  const [clock, got] = [clockOf(rig), []];
  const graph = graphOf((builder) =>
    builder
      .addNode("asking", () => ({ answer: ask("Go?") }))
      .addNode("waiting", async () => got.push([await waitFor("first"), await waitFor("second")]) && {})
      .addEdge("__start__", "asking")
      .addEdge("__start__", "waiting"),
  );
  const engineer = (await serveAbove(rig, MEMORY, await serve(rig, MEMORY, graph))).as("engineer");
  const task = await engineer.send("go");
  await engineer.event(task, "first", 1);
  await engineer.event(task, "second", 2);
  await clock.advance(60_000);
  expect([got, (await engineer.get(task.id)).question.id]).toEqual([[[1, 2]], task.question.id]);
  expect((await engineer.reply(task, "yes")).text).toBe("yes");
});
