import { getContextVariable, setContextVariable } from "@langchain/core/context";
import { RunnableLambda } from "@langchain/core/runnables";
import { LangChainTracer } from "@langchain/core/tracers/tracer_langchain";
import { getConfig, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { expect, test } from "vitest";
import { compileGraph, step } from "../src/index.js";
import { collect, oneNode } from "./rig.js";

/** Calls a chain with a handler of its own, and returns what that handler was told. */
async function seenByChain() {
  let seen: unknown;
  const handleChainStart = (_chain, _input, _id, _parent, tags, metadata, _type, name) => {
    seen = { tags, name, node: metadata.langgraph_node, keys: Object.keys(metadata).sort() };
  };
  const { callbacks } = getConfig();
  await RunnableLambda.from(() => "").invoke("", { callbacks: callbacks.copy([{ name: "own", handleChainStart }]) });
  return seen;
}

test("code in a node inherits the same whether or not the run reports its nodes", async () => {
  const runner = await oneNode(async () => JSON.stringify([await seenByChain(), await step("inner", seenByChain)]));
  const unreported = await runner.run("go");
  const reported = (await collect(runner.stream("go"))).at(-1).result;
  expect(JSON.parse(unreported.content)).toMatchObject([{ node: "work" }, { node: "work" }]);
  expect(unreported.content).toBe(reported.content);
});

test("a context variable reaches the steps inside, and does not leak out of one", async () => {
  const runner = await oneNode(async () => {
    setContextVariable("who", "node");
    const inside = await step("inner", () => {
      const inherited = getContextVariable("who");
      setContextVariable("who", "step");
      return inherited;
    });
    return `${inside} ${getContextVariable("who")}`;
  });
  expect((await runner.run("go")).content).toBe("node node");
});

test("LangSmith's tracer is told of each node, and of the chains in its steps as its children", async () => {
  const runs = [];
  const client = { createRun: async (run) => void runs.push(run), updateRun: async () => {} };
  const tracer = Object.assign(new LangChainTracer({ client }), { awaitHandlers: true });
  const chain = RunnableLambda.from(() => "done").withConfig({ runName: "chain" });
  const graph = new StateGraph(MessagesAnnotation)
    .addNode("work", async () => ({ messages: [["ai", await step("inner", () => chain.invoke(""))]] }))
    .addEdge(START, "work")
    .compile()
    .withConfig({ callbacks: [tracer] });
  await (await compileGraph(graph)).run("go");
  const named = (name) => runs.find((run) => run.name === name);
  expect(named("chain").parent_run_id).toBe(named("work").id);
});
