// What a retry takes from the record, and what it makes again.
import { ask, sleep, step, waitFor } from "@bradk/core";
import { Agent } from "@bradk/prebuilt";
import { ScriptedModel } from "@bradk/testing";
import { FakeListChatModel } from "@langchain/core/utils/testing";
import { graphOf, oneNode } from "./deployed.js";
import { serve, serveAbove } from "./organisation.js";
import { clockOf, test } from "./with-rig.js";

const HOUR = 3_600_000;
const MEMORY = { type: "memory" };
const retried = async (caller, task, state = "completed") => caller.waitFor((await caller.retry(task)).task_id, state);
const alone = async (rig, graph) => (await serve(rig, MEMORY, graph)).as("engineer");
const statesAt = async (agent) => (await agent.as("ops").read("tasks")).items.map(({ state }) => state);

/** A step that fails the first time. */
function failingOnce() {
  let tries = 0;
  return () => step("flaky", () => (++tries > 1 ? "up" : Promise.reject(new Error("down"))));
}

test("a model's reply that a worker has acted on stands", async ({ rig, expect }) => {
  const [applied, flaky] = [[], failingOnce()];
  const model = new FakeListChatModel({ responses: ["Set the tilt.", "Please set it."] });
  const worker = await serve(
    rig,
    MEMORY,
    oneNode(({ query }) => applied.push(query) && "done"),
  );
  const graph = oneNode(async (_, config) => {
    await config.remoteAgent("worker").call((await model.invoke("Plan.")).text);
    return flaky();
  });
  const engineer = (await serveAbove(rig, MEMORY, worker, { graph })).as("engineer");
  await retried(engineer, await engineer.send("go"));
  expect(applied).toEqual(["Set the tilt."]);
});

test("a worker goes on from its failure though its message would be worded otherwise", async ({ rig, expect }) => {
  const [applied, flaky] = [[], failingOnce()];
  const worker = await serve(
    rig,
    MEMORY,
    oneNode(({ query }) => step("apply", () => applied.push(query)).then(flaky)),
  );
  let sent = 0;
  const graph = oneNode(async (_, config) => (await config.remoteAgent("worker").call(`Try ${++sent}`)).content);
  const engineer = (await serveAbove(rig, MEMORY, worker, { graph })).as("engineer");
  await retried(engineer, await engineer.send("go"));
  expect(applied).toEqual(["Try 1"]);
});

test("a reply that nothing has acted on is asked for again", async ({ rig, expect }) => {
  const model = new FakeListChatModel({ responses: ["Sure!", '"parsed"'] });
  const parsing = await alone(
    rig,
    oneNode(async () => JSON.parse((await model.invoke("JSON?")).text)),
  );
  expect((await retried(parsing, await parsing.send("go"))).text).toBe("parsed");

  const llm = new ScriptedModel([{ text: "" }, { text: "" }, { text: "" }, "At last."]);
  const looping = await alone(rig, new Agent({ llm }));
  expect([(await retried(looping, await looping.send("go"))).text, llm.requests.length]).toEqual(["At last.", 4]);
});

test("a reply that a person has seen stands", async ({ rig, expect }) => {
  const model = new FakeListChatModel({ responses: ["first plan", "second plan"] });
  let tries = 0;
  const engineer = await alone(
    rig,
    oneNode(async () => {
      const { text } = await model.invoke("Plan.");
      ask("Go on?");
      if (++tries === 1) throw new Error("once");
      return text;
    }),
  );
  expect((await retried(engineer, await engineer.reply(await engineer.send("go"), "yes"))).text).toBe("first plan");
});

test("failures that were collected run again if they are thrown as causes", async ({ rig, expect }) => {
  const [ran, flaky] = [[], failingOnce()];
  const work = async () => {
    const errors = [];
    for (const each of [flaky, () => step("other", () => ran.push("other"))]) await each().catch((e) => errors.push(e));
    if (errors.length > 0) throw new AggregateError(errors);
    return "done";
  };
  const engineer = await alone(rig, oneNode(work));
  expect([(await retried(engineer, await engineer.send("go"))).text, ran]).toEqual(["done", ["other"]]);
});

test("a wait whose time-out failed the task starts afresh", async ({ rig, expect }) => {
  const clock = clockOf(rig);
  const engineer = await alone(
    rig,
    oneNode(async () => (await waitFor("a", { timeoutMs: HOUR })).toUpperCase()),
  );
  const old = await engineer.asleep(await engineer.start());
  await clock.advance(2 * HOUR);
  const task = await engineer.asleep({ id: (await engineer.retry(old)).task_id });
  await engineer.event(task, "a", "late");
  expect((await engineer.waitFor(task.id, "completed")).text).toBe("LATE");
});

test("a graph that ended with a question has it asked again, and keeps an answer", async ({ rig, expect }) => {
  const [clock, seen, flaky] = [clockOf(rig), [], failingOnce()];
  const work = async ({ query }) => {
    await step("note", () => seen.push(query));
    return { answer: query === "go" ? "Which cell?" : `${query} is ${await flaky()}` };
  };
  const toTaskResult = ({ answer }) => ({
    taskStatus: answer.endsWith("?") ? "input-required" : answer ? "completed" : "working",
    content: answer,
  });
  const engineer = await alone(
    rig,
    graphOf((it) => it.addNode("work", work).addEdge("__start__", "work"), {}, { toTaskResult }),
  );
  const old = await engineer.send("go");
  await clock.advance(25 * HOUR);
  const asking = await retried(engineer, old, "input-required");
  const done = await retried(engineer, await engineer.reply(asking, "cell-2"));
  expect([asking.statusText, done.text, seen]).toEqual(["Which cell?", "cell-2 is up", ["go", "cell-2"]]);
});

test("a worker whose conversation is held does not start afresh", async ({ rig, expect }) => {
  const [applied, flaky] = [[], failingOnce()];
  const work = ({ query }) => (query === "ask" ? ask("Well?") : step("apply", () => applied.push(query)).then(flaky));
  const worker = await serve(rig, MEMORY, oneNode(work));
  const [engineer, supervisor] = [(await serveAbove(rig, MEMORY, worker)).as("engineer"), worker.as("supervisor")];
  const old = await engineer.send("go");
  const [{ contextId }] = await supervisor.list();
  const holder = await supervisor.send("ask", { contextId });
  const refused = await retried(engineer, old, "failed");
  await supervisor.reply(holder, "yes");
  expect([(await retried(engineer, refused)).text, applied]).toEqual([expect.stringContaining("up"), ["go"]]);
});

test("the failed task's clean-up leaves alone a worker that its retry has taken over", async ({ rig, expect }) => {
  const [clock, flaky] = [clockOf(rig), failingOnce()];
  let worker = await serve(
    rig,
    rig.place("sqlite"),
    oneNode(() => sleep(HOUR).then(() => "rested")),
  );
  const graph = graphOf((builder, config) =>
    builder
      .addNode("call", async () => ({ answer: (await config.remoteAgent("worker").call("go")).content }))
      .addNode("own", async () => (await waitFor("go").then(flaky)) && {})
      .addEdge("__start__", "call")
      .addEdge("__start__", "own"),
  );
  const engineer = (await serveAbove(rig, MEMORY, worker, { graph })).as("engineer");
  const old = await engineer.asleep(await engineer.start());
  await worker.close();
  await engineer.event(old, "go");
  await engineer.waitFor(old.id, "failed");
  await clock.advance(60_000);
  worker = await worker.restart();
  const task = await engineer.asleep({ id: (await engineer.retry(old)).task_id });
  await clock.advance(2 * HOUR);
  expect([(await engineer.waitFor(task.id, "completed")).text, await statesAt(worker)]).toEqual([
    "rested",
    ["completed"],
  ]);
});
