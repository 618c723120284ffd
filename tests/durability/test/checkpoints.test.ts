import { ask } from "@bradk/core";
import { AIMessage } from "@langchain/core/messages";
import {
  Annotation,
  DeltaChannel,
  entrypoint,
  MemorySaver,
  MessagesAnnotation,
  START,
  StateGraph,
  task,
} from "@langchain/langgraph";
import { describe } from "vitest";
import { deployer } from "./deployed.js";
import { test } from "./with-rig.js";

const say = (value) => ({ messages: [new AIMessage(JSON.stringify(value))] });
const oneNode = (work, State = MessagesAnnotation) =>
  new StateGraph(State).addNode("work", work).addEdge(START, "work");
const WithList = Annotation.Root({ list: Annotation() });

describe.concurrent.for(["memory", "sqlite"])("after a pause: %s", (type) => {
  async function answered(rig, graph) {
    const client = await deployer(rig, rig.place(type))(graph);
    return JSON.parse((await client.reply(await client.send("hi"), "yes")).text);
  }

  test("a subgraph goes on from its own checkpoint, beside a delta channel", async ({ rig, expect }) => {
    let runs = 0;
    const inner = oneNode(() => ({ list: [++runs] }), WithList)
      .addNode("ask", ({ list }) => ({ list: [...list, ask("Go on?")] }))
      .addEdge("work", "ask")
      .compile();
    const log = () => new DeltaChannel((all, writes) => [...all, ...writes.flat()]);
    const graph = oneNode(() => ({ log: ["a"] }), Annotation.Root({ ...MessagesAnnotation.spec, log }))
      .addNode("inner", async () => say((await inner.invoke({})).list))
      .addEdge("work", "inner");
    expect(await answered(rig, graph)).toEqual([1, "yes"]);
  });

  test("a subgraph's result is as it was before its caller changed it", async ({ rig, expect }) => {
    const inner = oneNode(() => ({ list: ["a"] }), WithList).compile();
    const graph = oneNode(async () => {
      const { list } = await inner.invoke({});
      list.push("b");
      return say([...list, ask("Go on?")]);
    });
    expect(await answered(rig, graph)).toEqual(["a", "b", "yes"]);
  });

  test("a task's result is as it was before its caller changed it", async ({ rig, expect }) => {
    const fetchList = task("fetch", () => ["a"]);
    const graph = oneNode(async () => {
      const list = await fetchList();
      list.push("b");
      return say([...list, ask("Go on?")]);
    });
    expect(await answered(rig, graph)).toEqual(["a", "b", "yes"]);
  });

  test("a reducer that works in place has a finished branch's write once", async ({ rig, expect }) => {
    const list = Annotation({ reducer: (all, more) => all.push(...more) && all, default: () => [] });
    const graph = oneNode(() => ({ list: ["first"] }), Annotation.Root({ ...MessagesAnnotation.spec, list }))
      .addNode("a", () => ({ list: ["a"] }))
      .addNode("b", () => ({ list: [ask("Go on?")] }))
      .addNode("end", ({ list }) => say(list))
      .addEdge("work", "a")
      .addEdge("work", "b")
      .addEdge(["a", "b"], "end");
    expect(await answered(rig, graph)).toEqual(["first", "a", "yes"]);
  });

  test("the state is as it was before the node that asked changed it", async ({ rig, expect }) => {
    const graph = oneNode(() => ({ list: ["a"] }), Annotation.Root({ ...MessagesAnnotation.spec, ...WithList.spec }))
      .addNode("ask", ({ list }) => list.push("b") && say([...list, ask("Go on?")]))
      .addEdge("work", "ask");
    expect(await answered(rig, graph)).toEqual(["a", "b", "yes"]);
  });

  test("an entrypoint's input is as it was before the entrypoint changed it", async ({ rig, expect }) => {
    const flow = entrypoint("flow", async (list) => list.push("b") && [...list, ask("Go on?")]);
    expect(
      await answered(
        rig,
        oneNode(async () => say(await flow.invoke(["a"]))),
      ),
    ).toEqual(["a", "b", "yes"]);
  });
});

test("the last node does not run again after a restart while a graph's own checkpointer is slow", async ({
  rig,
  expect,
}) => {
  let [runs, isWriting] = [0, false];
  const graphOn = (checkpointer) => oneNode(() => say(++runs)).compile({ checkpointer });
  const hanging = Object.assign(new MemorySaver(), {
    put: () => {
      isWriting = true;
      return new Promise(() => {});
    },
  });
  const deploy = deployer(rig, rig.place("sqlite"));
  const { id } = await (await deploy(graphOn(hanging))).send("hi", { blocking: false });
  await expect.poll(() => isWriting, { timeout: 30_000 }).toBe(true);
  expect((await (await deploy(graphOn(new MemorySaver()))).waitFor(id, "completed")).text).toBe("1");
});
