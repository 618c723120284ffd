import { ask, currentRun, requireApproval, sleep, step } from "@bradk/core";
import { Agent } from "@bradk/prebuilt";
import { ScriptedModel, startMockAgent, startTestClock } from "@bradk/testing";
import { tool } from "@langchain/core/tools";
import { describe } from "vitest";
import { z } from "zod";
import { graphOf, oneNode } from "./deployed.js";
import { threeAlices } from "./issuer.js";
import { AUTH, eventually, serve, serveAbove, setTilt } from "./organisation.js";
import { needs, STORES, test } from "./with-rig.js";

const MEMORY = { type: "memory" };

/** What has run, and a switch that makes `flaky` work. */
function worldOf() {
  const world = {
    ran: [],
    isUp: false,
    run: (name) => world.ran.push(name) && name,
    flaky: (name = "flaky") =>
      step(name, () => (world.run(name) && world.isUp ? "up" : Promise.reject(new Error("down")))),
  };
  return world;
}

const retried = async (caller, task, state = "completed") => caller.waitFor((await caller.retry(task)).task_id, state);

describe.concurrent.for(STORES)("on %s", (type) => {
  test(
    "a retry goes on from the failure, repeats nothing that finished, and is made once",
    needs(type),
    async ({ rig, expect }) => {
      const [world, tilts, keys] = [worldOf(), [], []];
      const guarded = setTilt(tilts);
      const graph = graphOf(
        (builder) =>
          builder
            .addNode("first", () => ({ large: world.run("first").repeat(20_000) }))
            .addNode("beside", () => world.run("beside") && {})
            .addNode("second", async ({ large }) => {
              await step("handled", () => Promise.reject(new Error(world.run("handled")))).catch(() => {});
              const said = [await step("finished", () => world.run("finished")), await guarded.invoke({ tilt: 4 })];
              keys.push(currentRun().idempotencyKey);
              await world
                .flaky()
                .catch((error) => step("notify", () => world.run("notify")).then(() => Promise.reject(error)));
              return { answer: [large.length, ...said].join() };
            })
            .addEdge("__start__", "first")
            .addEdge("first", "second")
            .addEdge("first", "beside"),
        { large: z.string().default("") },
      );
      let agent = await serve(rig, rig.place(type), graph);
      const old = await agent.as("lead").reply(await agent.as("engineer").send("x".repeat(50_000)), "yes");
      const again = await retried(agent.as("engineer"), old, "failed");
      if (type !== "memory") agent = await agent.restart();
      world.isUp = true;
      const both = await Promise.all([agent.as("ops").retry(again), agent.as("engineer").retry(again)]);
      expect(both[0].task_id).toBe(both[1].task_id);
      const done = await agent.as("engineer").waitFor(both[0].task_id, "completed");

      expect([done.text, done.raw.history[0].parts[0].text.length]).toEqual(["100000,finished,tilt is 4", 50_000]);
      expect(world.ran.sort()).toEqual(["beside", "finished", "first", "flaky", "flaky", "flaky", "handled", "notify"]);
      expect([tilts.length, new Set(keys).size]).toEqual([1, 1]);
      expect(done.metadata).toMatchObject({ retry_of: again.id, approvals: [{ by: "lead", outcome: "succeeded" }] });
      expect(await agent.as("engineer").get(again.id)).toMatchObject({
        state: "failed",
        metadata: { retry_of: old.id, retried_as: done.id },
      });
      expect((await agent.as("ops").retry(old)).task_id).toBe(again.id);
      expect(await agent.as("ops").retry(done)).toMatchObject({ status: 409, error: { code: "not_retryable" } });
    },
  );

  test(
    "a retry has the conversation as its task found it, and undoes no turn that came since",
    needs(type),
    async ({ rig, expect }) => {
      const world = worldOf();
      const work = async ({ query, seen }) => {
        if (query === "flaky") await world.flaky();
        const all = [...seen, query];
        return { answer: all.map((text) => text.slice(0, 5)).join(), seen: query === "reset" ? [query] : all };
      };
      const fields = { seen: z.array(z.string()).default([]) };
      const options = { updateAfterCheckpointRestore: ({ seen }) => ({ seen }) };
      const graph = graphOf((builder) => builder.addNode("work", work).addEdge("__start__", "work"), fields, options);
      const engineer = (await serve(rig, rig.place(type), graph, { checkpoints: true })).as("engineer");
      const say = (text, contextId) => engineer.send(text, { contextId });
      await Promise.all([say("large".repeat(50_000), "overtaken"), say("one", "quiet")]);
      const [overtaken, quiet] = [await say("flaky", "overtaken"), await say("flaky", "quiet")];
      await say("reset", "overtaken");
      world.isUp = true;
      expect([(await retried(engineer, overtaken)).text, (await retried(engineer, quiet)).text]).toEqual([
        "large,flaky",
        "one,flaky",
      ]);
      expect([(await say("next", "overtaken")).text, (await say("next", "quiet")).text]).toEqual([
        "reset,next",
        "one,flaky,next",
      ]);
    },
  );
});

test.concurrent("a retry runs today's code, after a graph that ended as failed too", async ({ rig, expect }) => {
  const world = worldOf();
  const toTaskResult = ({ answer }) => ({
    taskStatus: answer === "bad" ? "failed" : answer ? "completed" : "working",
    content: answer,
  });
  const ending = (answer) =>
    graphOf(
      (builder) =>
        builder
          .addNode("first", () => world.run("first") && {})
          .addNode("last", () => ({ answer }))
          .addEdge("first", "last")
          .addEdge("__start__", "first"),
      {},
      { toTaskResult },
    );
  const before = await serve(rig, rig.place("sqlite"), ending("bad"));
  const old = await before.as("engineer").send("go");
  const done = await retried((await before.restart(ending("good"))).as("engineer"), old);
  expect([old.state, done.text, world.ran]).toEqual(["failed", "good", ["first"]]);
});

test.concurrent("a model that was down is asked again, with a bill of its own; an approved call that threw needs a new approval", async ({
  rig,
  expect,
}) => {
  const tilts = [];
  const usage = { inputTokens: 9, outputTokens: 1 };
  const chatModel = new ScriptedModel([
    { toolCalls: [{ name: "set_tilt", args: { tilt: 4 } }], usage },
    { error: { status: 400 } },
    { text: "Done.", usage },
  ]);
  const agent = await serve(rig, MEMORY, new Agent({ llm: chatModel, tools: [setTilt(tilts)] }));
  const done = await retried(
    agent.as("engineer"),
    await agent.as("lead").reply(await agent.as("engineer").send("go"), "yes"),
  );
  expect([done.text, tilts.length, done.metadata.usage_total.total_tokens]).toEqual(["Done.", 1, 10]);

  const throwing = setTilt({ push: () => JSON.parse("{") });
  const other = await serve(
    rig,
    MEMORY,
    oneNode(() => throwing.invoke({ tilt: 4 })),
  );
  const failed = await other.as("lead").reply(await other.as("engineer").send("go"), "yes");
  expect((await retried(other.as("engineer"), failed, "input-required")).statusText).toContain(
    "set_tilt failed when it last ran, so it may or may not have taken effect",
  );
});

test("a question that expired is asked afresh, and earlier answers stand", async ({ rig, expect }) => {
  const clock = startTestClock();
  rig.defer(clock.stop);
  const engineer = (
    await serve(
      rig,
      MEMORY,
      oneNode(() => `${ask("First?")} ${ask("Second?")}`),
    )
  ).as("engineer");
  const old = await engineer.reply(await engineer.send("go"), "a");
  await clock.advance(86_400_000);
  expect((await engineer.reply(await retried(engineer, old, "input-required"), "b")).text).toBe("a b");
});

test.concurrent("an operator's retry runs as the task's caller, and asks that one for its claims", async ({
  rig,
  expect,
}) => {
  const world = worldOf();
  const { auth, clientsOf } = await threeAlices(rig, { tenant: "north" });
  const graph = oneNode(() =>
    world.flaky().then(() => `${currentRun().caller.name} ${currentRun().caller.claims.tenant}`),
  );
  const agent = await serve(rig, MEMORY, graph, { auth: { ...AUTH, jwt: auth.jwt } });
  const { jwt } = clientsOf(agent);
  const old = await jwt.send("go");
  world.isUp = true;
  expect((await jwt.reply(await retried(agent.as("ops"), old, "auth-required"), "go on")).text).toBe("alice north");
});

describe.concurrent.for(["a2a", "mcp"])("in a team over %s", (protocol) => {
  test("a worker two hops down goes on from its own failure", async ({ rig, expect }) => {
    const [world, tilts] = [worldOf(), []];
    const guarded = setTilt(tilts);
    const graph = oneNode(
      async () => `${await guarded.invoke({ tilt: 4 })}, ${await world.flaky()}, ${ask("Keep it?")}`,
    );
    const worker = await serve(rig, MEMORY, graph, {}, { exposeMcp: true });
    const middle = await serveAbove(rig, MEMORY, worker, { protocol, exposeMcp: true });
    const top = await serveAbove(rig, MEMORY, middle, { protocol });
    const old = await top.as("lead").reply(await top.as("engineer").send("go"), "yes");
    const again = await retried(top.as("ops"), old, "failed");
    world.isUp = true;
    const done = await top.as("engineer").reply(await retried(top.as("ops"), again, "input-required"), "kept");
    expect([done.text, tilts.length, world.ran.length]).toEqual(["tilt is 4, up, kept", 1, 3]);
    expect(done.metadata.approvals).toMatchObject([{ by: "lead", outcome: "succeeded" }]);
    expect((await worker.as("ops").read("tasks")).items.map(({ state }) => state)).toEqual([
      "completed",
      "failed",
      "failed",
    ]);
  });

  test("a worker that the failure canceled goes on too", async ({ rig, expect }) => {
    const world = worldOf();
    const graph = oneNode(async () => {
      await step("finished", () => world.run("finished"));
      return world.isUp ? "done" : new Promise(() => {});
    });
    const worker = await serve(rig, MEMORY, graph, {}, { exposeMcp: true });
    const supervising = graphOf((builder, config) =>
      builder
        .addNode("delegate", async () => ({ answer: (await config.remoteAgent("worker").call("go")).content }))
        .addNode("own", () =>
          eventually(() => expect(world.ran).toContain("finished"))
            .then(() => world.flaky())
            .then(() => ({})),
        )
        .addEdge("__start__", "delegate")
        .addEdge("__start__", "own"),
    );
    const engineer = (await serveAbove(rig, MEMORY, worker, { protocol, graph: supervising })).as("engineer");
    const old = await engineer.send("go");
    world.isUp = true;
    expect([(await retried(engineer, old)).text, world.ran]).toEqual(["done", ["finished", "flaky", "flaky"]]);
  });
});

test.concurrent("another kit's worker is sent the message again", async ({ rig, expect }) => {
  let calls = 0;
  const worker = await startMockAgent(() => (++calls === 1 ? [{ state: "failed", text: "down" }] : "up"));
  rig.defer(() => worker.close());
  const engineer = (await serveAbove(rig, MEMORY, worker)).as("engineer");
  expect((await retried(engineer, await engineer.send("go"))).text).toBe("up");
});

test.concurrent("a retry that its conversation has no room for is refused, and can be made later", async ({
  rig,
  expect,
}) => {
  const world = worldOf();
  const engineer = (
    await serve(
      rig,
      MEMORY,
      oneNode(({ query }) => (query === "ask" ? ask("Go?") : world.flaky())),
    )
  ).as("engineer");
  const old = await engineer.send("go");
  const later = await engineer.send("ask", { contextId: old.contextId });
  expect((await engineer.retry(old)).status).toBe(409);
  await engineer.reply(later, "yes");
  world.isUp = true;
  expect((await retried(engineer, old)).text).toBe("up");
});

test("a retry is held to today's guard, and never runs an edit that was sent back", async ({ rig, expect }) => {
  const clock = startTestClock();
  rig.defer(clock.stop);
  const ran = [];
  const guardedBy = (options, isAllowed) => {
    const schema = z.object({ tilt: z.int().refine(isAllowed) });
    const guarded = requireApproval(
      tool((args) => String(ran.push(args)), { name: "t", description: "t", schema }),
      options,
    );
    return oneNode(() => guarded.invoke({ tilt: 4 }));
  };
  const before = await serve(
    rig,
    rig.place("sqlite"),
    guardedBy({ editable: true }, (tilt) => tilt < 9),
  );
  const old = await before.as("engineer").send("go");
  expect((await before.as("engineer").answer(old, { approved: true, arguments: { tilt: 13 } })).status).toBe(400);
  await clock.advance(86_400_000);
  const engineer = (await before.restart(guardedBy({ by: "sre-lead" }, () => true))).as("engineer");
  const asking = await retried(engineer, old, "input-required");
  expect([(await engineer.answer(asking, true)).status, ran]).toEqual([403, []]);
});

test.concurrent("no retry undoes an operator's cancel at a worker", async ({ rig, expect }) => {
  const worker = await serve(
    rig,
    MEMORY,
    oneNode(() => sleep(3_600_000)),
  );
  const engineer = (await serveAbove(rig, MEMORY, worker)).as("engineer");
  const task = await engineer.asleep(await engineer.start());
  await worker.as("ops").cancel((await worker.as("ops").read("tasks")).items[0].task_id);
  await engineer.waitFor(task.id, "failed");
  await retried(engineer, task, "failed");
  expect((await worker.as("ops").read("tasks")).items).toHaveLength(1);
});
