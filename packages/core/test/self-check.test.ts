import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { awaitAllCallbacks } from "@langchain/core/callbacks/promises";
import { CompiledStateGraph, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { Pregel } from "@langchain/langgraph/pregel";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";

const { peerDependencies } = JSON.parse(readFileSync(new URL("../package.json", import.meta.url), "utf8"));
const installed = (name) => createRequire(import.meta.url)(`${name}/package.json`).version;

/** Compiles a graph with a copy of the package that has checked nothing yet. */
async function compileAfresh() {
  vi.resetModules();
  const { compileGraph } = await import("../src/index.js");
  return compileGraph(new StateGraph(MessagesAnnotation).addNode("work", () => ({})).addEdge(START, "work"));
}

/** Makes each node's config pass through `change`, as a release of LangGraph might. */
function changeNodeConfigs(change) {
  const { attachNode } = CompiledStateGraph.prototype;
  vi.spyOn(CompiledStateGraph.prototype, "attachNode").mockImplementation(function (name, node) {
    const func = node?.runnable.func;
    if (func) node.runnable.func = (state, config) => func(state, change(config));
    return attachNode.call(this, name, node);
  });
}

afterEach(() => void vi.restoreAllMocks());

test("a missing private method stops the compile, which names the installed versions and the supported ranges", async () => {
  const original = Pregel.prototype._ownCheckpointConfig;
  Pregel.prototype._ownCheckpointConfig = undefined;
  const error = await compileAfresh().catch((thrown) => thrown);
  Pregel.prototype._ownCheckpointConfig = original;

  expect(error).toMatchObject({ code: "missing_package", message: expect.stringContaining("_ownCheckpointConfig") });
  for (const name of ["@langchain/langgraph", "@langchain/core"]) {
    const versions = `${name} ${installed(name)} is installed, and bradk supports ${peerDependencies[name]}.`;
    expect(error.message).toContain(versions);
  }
  await expect(compileAfresh()).resolves.toBeDefined();
});

test("so does a graph that ignores the checkpointer it is given", async () => {
  await compileAfresh();
  vi.spyOn(Pregel.prototype, "_resolveCheckpointer").mockReturnValue(undefined);
  await expect(compileAfresh()).rejects.toThrow("has changed how a graph is given a checkpointer");
});

test("so does a config key that has gone", async () => {
  changeNodeConfigs(({ configurable: { __pregel_call: _gone, ...configurable }, ...rest }) => ({
    ...rest,
    configurable,
  }));
  await expect(compileAfresh()).rejects.toThrow("has changed the config key __pregel_call");
});

test("so does a node's metadata in another form", async () => {
  changeNodeConfigs((config) => ({ ...config, metadata: { ...config.metadata, langgraph_path: ["push", 0] } }));
  await expect(compileAfresh()).rejects.toThrow("has changed a node's metadata");
});

test("the check sends nothing to LangSmith", async () => {
  const paths = [];
  const server = createServer((request, response) => response.end(`${paths.push(request.url)}`)).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv("LANGSMITH_ENDPOINT", `http://127.0.0.1:${server.address().port}`);
  vi.stubEnv("LANGSMITH_TRACING", "true");
  await compileAfresh();
  await awaitAllCallbacks();
  expect(paths).toEqual([]);
});
