import { setTimeout as delay } from "node:timers/promises";
import { AgentGraph, AgentState, ask } from "@bradk/core";
import { Agent, agentTool, agentTools, CallAgentNode } from "@bradk/prebuilt";
import { ScriptedModel, startMockAgent, startModelServer } from "@bradk/testing";
import { describe, expect } from "vitest";
import { z } from "zod";
import { oneNode } from "./deployed.js";
import { eventually, serve, serveAbove } from "./organisation.js";
import { Incident, noting, Report, schemasOn, typedGraph } from "./typed-graphs.js";
import { test } from "./with-rig.js";

const MEMORY = { type: "memory" };
const SCHEMAS = { inputSchema: Incident, outputSchema: Report };
const calling = (value, schemas = SCHEMAS) =>
  oneNode(async (_state, config) => JSON.stringify((await config.remoteAgent("worker", schemas).call(value)).data));
const call = (args) => ({ toolCalls: [{ name: "call_agent", args }] });
const parametersIn = (model) => model.requests.at(-1).body.tools[0].function.parameters;
const failure = (words) => ({ state: "failed", statusText: expect.stringMatching(words) });

async function modelOf(rig, script) {
  const server = await startModelServer(script);
  rig.defer(() => server.close());
  return [server, { provider: "openai", model: "gpt-4.1-mini", baseUrl: server.baseUrl, apiKey: "key" }];
}

describe.each(["a2a", "mcp"])("over %s", (protocol) => {
  test("a typed call sends a value and gets one, also across a question and a restart", async ({ rig }) => {
    const graph = typedGraph(({ hours }) => ({ cause: ask("Which?"), score: hours }));
    const worker = await serve(rig, MEMORY, graph, {}, { exposeMcp: true });
    const above = await serveAbove(rig, await rig.place("sqlite"), worker, { protocol, graph: calling({ cell: "a" }) });
    const asked = await above.as("engineer").send("go");
    const done = await (await above.restart()).as("engineer").reply(asked, "power");
    expect(JSON.parse(done.text)).toEqual({ cause: "power", score: 24 });
  });

  test("null and other empty values cross both ways as they are", async ({ rig }) => {
    const values = [null, "", "null", 0, false, [], {}];
    const schemas = { inputSchema: z.json(), outputSchema: z.json() };
    const echo = typedGraph((given) => given, schemas);
    const worker = await serve(rig, MEMORY, echo, {}, { exposeMcp: true });
    const graph = oneNode(async (_state, config) => {
      const got = [];
      for (const value of values) got.push((await config.remoteAgent("worker", schemas).call(value)).data);
      return JSON.stringify(got);
    });
    const above = await serveAbove(rig, MEMORY, worker, { protocol, graph });
    expect(await above.as("engineer").send("go")).toMatchObject({ text: JSON.stringify(values) });
  });

  test("a worker's input schema is its tool's, and follows a deploy", async ({ rig }) => {
    const got = [];
    const worker = await serve(rig, MEMORY, typedGraph(noting(got)), {}, { exposeMcp: true });
    const [model, llm] = await modelOf(rig, [
      call({ cell: "a" }),
      "One.",
      call({ cell: "b" }),
      call({ site: "b" }),
      "Two.",
    ]);
    const graph = (config) => new Agent({ llm, tools: [agentTool(config.remoteAgent("worker"))] });
    const client = (await serveAbove(rig, MEMORY, worker, { protocol, graph })).as("engineer");
    expect((await client.send("go")).text).toBe("One.");
    expect(parametersIn(model)).toMatchObject({ properties: { cell: { type: "string" } }, required: ["cell"] });
    expect(model.requests.at(-1).messages.at(-1).text).toBe('{"cause":"load","score":1}');

    await worker.restart(typedGraph(noting(got), { ...SCHEMAS, inputSchema: z.object({ site: z.string() }) }));
    expect((await client.send("go")).text).toBe("Two.");
    expect(parametersIn(model).required).toEqual(["site"]);
    expect(got).toEqual([{ cell: "a", hours: 24 }, { site: "b" }]);
  });
});

test("a value that does not fit is not sent", async ({ rig }) => {
  const worker = await serve(rig, MEMORY, typedGraph(noting([])));
  const client = (await serveAbove(rig, MEMORY, worker, { graph: calling({ cell: 7 }) })).as("engineer");
  expect(await client.send("go")).toMatchObject(failure(/was not called.*\(cell: /));
  expect(await worker.as("supervisor").list()).toEqual([]);
});

test("an answer that does not fit fails on arrival, and a retry with the right schema repeats no work", async ({
  rig,
}) => {
  const got = [];
  const worker = await serve(rig, MEMORY, typedGraph(noting(got)));
  const stale = calling({ cell: "a" }, { ...SCHEMAS, outputSchema: z.object({ reason: z.string() }) });
  const above = await serveAbove(rig, await rig.place("sqlite"), worker, { graph: stale });
  const failed = await above.as("engineer").send("go");
  expect(failed).toMatchObject(failure(/completed the task, but .*\(reason: is missing\)/));
  const client = (await above.restart(calling({ cell: "a" }))).as("engineer");
  const done = await client.waitFor((await client.retry(failed)).task_id, "completed");
  expect([JSON.parse(done.text).cause, got.length]).toEqual(["load", 1]);
});

test("an agent that takes only text gets JSON text, and its JSON text is checked", async ({ rig }) => {
  const worker = await startMockAgent(() => '{"cause": "power"}');
  rig.defer(() => worker.close());
  const client = (await serveAbove(rig, MEMORY, worker, { graph: calling({ cell: "a" }) })).as("engineer");
  expect(JSON.parse((await client.send("go")).text)).toEqual({ cause: "power", score: 1 });
  expect(worker.messages[0].text).toBe('{"cell":"a"}');
});

test("CallAgentNode writes the value to its field, and a failure to errorKey", async ({ rig }) => {
  const worker = await serve(
    rig,
    MEMORY,
    typedGraph(({ cell }) => ({ cause: cell })),
  );
  const fields = {
    query: z.string(),
    report: Report.optional(),
    status: z.string().optional(),
    why: z.string().optional(),
  };
  const graph = new (class extends AgentGraph {
    state = AgentState.define(z.object(fields), {
      fromQuery: (query) => ({ query }),
      toTaskResult: ({ query: _, ...data }) => ({
        taskStatus: data.status ? "completed" : "working",
        content: "",
        data,
      }),
    });
    setup(config) {
      const keys = { outputKey: "report", statusKey: "status", errorKey: "why" };
      const buildMessage = ({ query }) => ({ cell: query });
      const node = new CallAgentNode({
        config,
        state: this.state,
        agentName: "worker",
        ...SCHEMAS,
        ...keys,
        buildMessage,
      });
      this.graphBuilder.addNode("call", node.asRunnable()).addEdge("__start__", "call");
    }
  })();
  const client = (await serveAbove(rig, MEMORY, worker, { graph })).as("engineer");
  expect((await client.send("load")).data).toEqual([
    { report: { cause: "load", score: 1 }, status: "completed", why: "" },
  ]);
  expect((await client.send("rain")).data).toEqual([{ status: "failed", why: expect.stringContaining("cause: ") }]);
});

test("a schema that is no object is the tool's one field, and the caller's files go along", async ({ rig }) => {
  const card = { name: "Agent", description: "", defaultInputModes: ["*/*"] };
  const options = { fromQuery: (_query, { data, parts }) => ({ given: [data, parts.at(-1).filename] }) };
  const worker = await serve(
    rig,
    MEMORY,
    typedGraph((given) => given, { inputSchema: z.array(z.int()) }, options),
    {},
    { card },
  );
  const llm = new ScriptedModel([call({ value: [1, 2] }), "Done."]);
  const graph = (config) => new Agent({ llm, tools: () => agentTools(config) });
  const client = (await serveAbove(rig, MEMORY, worker, { graph, card })).as("engineer");
  await client.send([{ text: "go" }, { raw: "AAAA", mediaType: "image/png", filename: "a.png" }]);
  expect(llm.requests.at(-1).messages.at(-1).text).toBe('[[1,2],"a.png"]');
});

test("a supervisor takes no task until a worker that is still starting has published its schemas", async ({ rig }) => {
  const leaf = await serve(
    rig,
    MEMORY,
    oneNode(() => "ok"),
  );
  const spare = await serve(
    rig,
    MEMORY,
    oneNode(() => "ok"),
  );
  await spare.close();
  let compile;
  const compiled = new Promise((resolve) => {
    compile = () => resolve(typedGraph(noting([])));
  });
  const middle = serveAbove(rig, MEMORY, leaf, {
    graph: () => compiled,
    port: Number(new URL(spare.url).port),
    name: "Agent",
  });
  expect(schemasOn(await eventually(() => spare.as().card()))).toEqual({ pending: true });

  const [model, llm] = await modelOf(rig, ["Done."]);
  const graph = (config) => {
    delay(200).then(compile);
    return new Agent({ llm, tools: [agentTool(config.remoteAgent("worker"))] });
  };
  await (await serveAbove(rig, MEMORY, spare, { graph })).as("engineer").send("go");
  expect(parametersIn(model).required).toEqual(["cell"]);
  await middle;
});
