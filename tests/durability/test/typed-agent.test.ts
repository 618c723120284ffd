import { AgentState } from "@bradk/core";
import { TestClient } from "@bradk/testing";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { describe } from "vitest";
import { z } from "zod";
import { graphOf } from "./deployed.js";
import * as organisation from "./organisation.js";
import { Incident, noting, Report, schemasOn, typedGraph } from "./typed-graphs.js";
import { test } from "./with-rig.js";

const serve = (rig, graph, options) => organisation.serve(rig, { type: "memory" }, graph, { auth: undefined }, options);
const asJson = (schema) => z.toJSONSchema(schema, { io: "input" });

describe.each([
  ["zod", Incident, Report],
  ["JSON Schema", { ...asJson(Incident), additionalProperties: false }, asJson(Report)],
])("with %s", (_kind, inputSchema, outputSchema) => {
  test("a value goes in as data or as JSON text, and the answer is one data part", async ({ rig, expect }) => {
    const got = [];
    const graph = typedGraph(noting(got, { cause: "load", score: 2 }), { inputSchema, outputSchema });
    const card = { name: "A", description: "", defaultInputModes: ["text"] };
    const { url } = await serve(rig, graph, { card });
    const value = { cell: "c7", hours: 2 };
    const done = await new TestClient(url).send([{ text: "Look at this." }, { data: value }]);
    expect(done.raw.task.artifacts[0].parts).toMatchObject([{ data: { cause: "load", score: 2 } }]);
    expect((await new TestClient(url, { version: "0.3" }).send(JSON.stringify(value))).data).toEqual(done.data);
    expect(got).toEqual([value, value]);
  });

  test("bad input is rejected by field, and nothing runs", async ({ rig, expect }) => {
    const got = [];
    const client = (await serve(rig, typedGraph(noting(got), { inputSchema, outputSchema }))).as();
    for (const [input, words] of [
      [[{ data: { hours: 0 } }], /cell: is missing; hours: .*1/],
      [[{ data: { cell: 7 } }], /\(cell: [^;]*string[^;]*\)/],
      ["Look at cell 7", /a data part or JSON text, with the fields cell, hours/],
      ['{"cell": "a", "hours": 9007199254740993123}', /too large/],
      [[{ data: { cell: "a" } }, { data: { cell: "b" } }], /2 data parts/],
    ]) {
      expect(await client.send(input)).toMatchObject({ state: "rejected", statusText: expect.stringMatching(words) });
    }
    expect(got).toEqual([]);
  });

  test("an answer that does not fit fails the task, and is not sent", async ({ rig, expect }) => {
    const client = (await serve(rig, typedGraph(noting([], { cause: "rain" }), { inputSchema, outputSchema }))).as();
    const failed = await client.send([{ data: { cell: "a" } }]);
    expect(failed).toMatchObject({
      state: "failed",
      data: [],
      statusText: expect.stringMatching(/output schema \(cause: /),
    });
  });
});

test("zod's defaults are filled in, and a field that the output schema lacks is not sent", async ({ rig, expect }) => {
  const got = [];
  const client = (await serve(rig, typedGraph(noting(got, { cause: "load", internal: "x" })))).as();
  expect((await client.send([{ data: { cell: "a" } }])).data).toEqual([{ cause: "load", score: 1 }]);
  expect(got).toEqual([{ cell: "a", hours: 24 }]);
});

test("a JSON Schema names a surplus field, a long list's first faults, and fields that every object has", async ({
  rig,
  expect,
}) => {
  const properties = { constructor: { type: "string" }, list: { type: "array", items: { $ref: "#/$defs/n" } } };
  const inputSchema = { type: "object", properties, additionalProperties: false, $defs: { n: { type: "number" } } };
  const client = (
    await serve(
      rig,
      typedGraph(() => 1, { inputSchema }),
    )
  ).as();
  expect((await client.send([{ data: {} }])).state).toBe("completed");
  expect((await client.send([{ data: { lsit: [] } }])).statusText).toContain("(lsit: there is no such field)");
  expect((await client.send([{ data: { list: Array(50).fill("x") } }])).statusText).toMatch(
    /\(list\.0: .*; and 40 more\)/,
  );
});

test.for([
  [{ properties: { cell: { type: "string" } } }, "Sorry.", "with the fields cell"],
  [z.object({ id: z.string().transform(BigInt) }), [{ data: { id: "x" } }], "Cannot convert x to a BigInt"],
])(
  "a schema with no type, or whose transform throws, rejects %#",
  async ([inputSchema, message, words], { rig, expect }) => {
    const agent = await serve(rig, () => typedGraph(noting([]), { inputSchema, outputSchema: Report }));
    expect(await agent.as().send(message)).toMatchObject({
      state: "rejected",
      statusText: expect.stringContaining(words),
    });
  },
);

test("the reply to a graph that asks by ending is not held to the input schema", async ({ rig, expect }) => {
  const options = {
    fromQuery: (query, { data }) => ({ given: { ...data, query } }),
    isWaitingForHumanInput: ({ given }) => given.query !== "power",
  };
  const graph = typedGraph(({ query, hours }) => ({ cause: query, score: hours }), undefined, options);
  const client = (await serve(rig, graph)).as();
  const asked = await client.send([{ data: { cell: "a", hours: 3 } }]);
  expect((await client.reply(asked, "power")).data).toEqual([{ cause: "power", score: 3 }]);
});

test("a message that fromQuery cannot parse is rejected, naming the field", async ({ rig, expect }) => {
  const fromQuery = (query) => ({ query: Incident.parse(JSON.parse(query)).cell });
  const graph = graphOf(
    (builder) => builder.addNode("a", () => ({ answer: "ok" })).addEdge("__start__", "a"),
    {},
    { fromQuery },
  );
  const client = (await serve(rig, graph)).as();
  expect(await client.send([{ data: { cell: 7 } }])).toMatchObject({
    state: "rejected",
    statusText: expect.stringContaining("cell: "),
  });
  expect(await client.send("cell 7")).toMatchObject({ state: "rejected", statusText: expect.stringContaining("JSON") });
});

test("a schema that cannot be used is refused where it is given", ({ expect }) => {
  const define = (schemas) => () =>
    AgentState.define(z.object({}), { fromQuery: () => ({}), toTaskResult: () => ({}), ...schemas });
  expect(define({ inputSchema: { cell: z.string() } })).toThrow("inputSchema must be a zod 4 schema");
  expect(define({ outputSchema: z.object({ at: z.date() }) })).toThrow(/outputSchema: Date.*z\.iso\.datetime/);
  expect(define({ outputSchema: z.string().transform(Number) })).toThrow("no transform");
  expect(define({ outputSchema: z.preprocess((n) => n / 100, z.number()) })).toThrow("no transform");
  expect(define({ inputSchema: { properties: { a: { type: "strng" } } } })).toThrow(
    "properties.a.type: must be one of",
  );
  expect(define({ inputSchema: { items: { $ref: "#/$defs/gone" } } })).toThrow("items.$ref: must point into");
  const pair = { $defs: { a: { allOf: [{ $ref: "#/$defs/b" }] }, b: { not: { $ref: "#/$defs/a" } } } };
  for (const inputSchema of [{ $ref: "#" }, { anyOf: [{ type: "string" }, { $ref: "#" }] }, pair])
    expect(define({ inputSchema })).toThrow("$ref: leads back to itself");
  expect(define({ inputSchema: { anyOf: [{ type: "string" }, { items: { $ref: "#" } }] } })).not.toThrow();
  expect(define({ inputSchema: { required: "cell" } })).toThrow("required: must be");
});

test("the card publishes both schemas in both versions, and an untyped agent's has none", async ({ rig, expect }) => {
  const { url } = await serve(rig, () => typedGraph(noting([])));
  for (const version of ["1.0", "0.3"]) {
    expect(schemasOn(await new TestClient(url, { version }).card())).toMatchObject({
      input_schema: { type: "object", required: ["cell"] },
      output_schema: { type: "object", required: ["cause", "score"] },
    });
  }
  expect(
    schemasOn(
      await (
        await serve(
          rig,
          typedGraph(() => 1, {}),
        )
      )
        .as()
        .card(),
    ),
  ).toBeUndefined();
});

test("the MCP tool publishes both, and the SDK's client accepts each kind of result", async ({ rig, expect }) => {
  const Tree = z.object({
    span: z.tuple([z.number(), z.number()]),
    get children() {
      return z.array(Tree);
    },
  });
  const tree = { span: [1, 2], children: [{ span: [3, 4], children: [] }] };
  const { mcpUrl } = await serve(
    rig,
    typedGraph(() => tree, { inputSchema: Incident, outputSchema: Tree }),
    { exposeMcp: true },
  );
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(new URL(mcpUrl)));
  rig.defer(() => client.close());
  const { inputSchema, outputSchema } = (await client.listTools()).tools.find(({ name }) => name === "call_agent");
  expect(inputSchema.properties.data.required).toEqual(["cell"]);
  expect(outputSchema.properties.output.required).toEqual(["span", "children"]);

  const done = await client.callTool({ name: "call_agent", arguments: { data: { cell: "a" } } });
  expect(done.structuredContent.output).toEqual(tree);
  expect(JSON.parse(done.content[0].text)).toEqual(tree);
  const rejected = await client.callTool({ name: "call_agent", arguments: { data: {} } });
  expect(rejected).toMatchObject({
    isError: true,
    structuredContent: { text: expect.stringContaining("cell: is missing") },
  });
});
