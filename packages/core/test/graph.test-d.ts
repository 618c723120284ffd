import { Command, END, START } from "@langchain/langgraph";
import { expectTypeOf, test } from "vitest";
import { z } from "zod";
import { AgentState, ask, type GraphBuilder, type StateOf } from "../src/index.js";

const schema = z.object({ query: z.string(), count: z.number().default(0) });
const toTaskResult = () => ({ taskStatus: "working" as const, content: "" });
const State = AgentState.define(schema, { fromQuery: (query) => ({ query }), toTaskResult });
type S = StateOf<typeof State>;
declare const builder: GraphBuilder<S>;
declare const declared: GraphBuilder<S, "a" | "b">;

test("the state and an answer are inferred", () => {
  expectTypeOf<S>().toEqualTypeOf<{ query: string; count: number }>();
  expectTypeOf(ask("?")).toEqualTypeOf<string>();
  expectTypeOf(ask("?", { schema: z.number() })).toEqualTypeOf<number>();
});

test("right graphs compile", () => {
  builder
    .addNode("a", ({ count }) => ({ count: count + 1 }))
    .addNode("b", async (state) => (state.count ? { query: "x" } : { count: 1 }))
    .addNode("c", () => {})
    .addNode("d", () => new Command({ goto: "a" }))
    .addNode("e", (state) => state)
    .addEdge(START, "a")
    .addConditionalEdges("a", ({ count }) => (count > 1 ? END : "b"));
  declared.addEdge("a", "b");
});

test("mistakes in a state do not", () => {
  // @ts-expect-error a field with no default is left out
  AgentState.define(schema, { fromQuery: () => ({}), toTaskResult });
  AgentState.define(schema, {
    fromQuery: (query) => ({ query }),
    // @ts-expect-error no such status
    toTaskResult: () => ({ taskStatus: "done", content: "" }),
  });
  // @ts-expect-error a reducer for no field
  AgentState.define(schema, { fromQuery: (query) => ({ query }), toTaskResult, reducers: { cuont: Math.max } });
});

test("mistakes in a graph do not", () => {
  // @ts-expect-error a misspelt update
  builder.addNode("a", () => ({ cuont: 1 }));
  // @ts-expect-error a misspelt update beside a right one
  builder.addNode("a", ({ query }) => ({ query, cuont: 1 }));
  // @ts-expect-error the same, async
  builder.addNode("a", async ({ query }) => ({ query, cuont: 1 }));
  // @ts-expect-error an update of the wrong type
  builder.addNode("a", () => ({ count: "1" }));
  // @ts-expect-error a misspelt read
  builder.addNode("a", ({ qeury }) => ({ query: qeury }));
  // @ts-expect-error a node for another state
  builder.addNode("a", (state: { other: string }) => ({ query: state.other }));
  // @ts-expect-error a node named like a field
  builder.addNode("query", () => {});
  // @ts-expect-error an edge to no node
  declared.addEdge("a", "c");
  // @ts-expect-error an edge from no node
  declared.addEdge("c", "a");
  // @ts-expect-error an edge into START
  declared.addEdge("a", START);
  // @ts-expect-error a router's typo
  declared.addConditionalEdges("a", () => "bb");
});
