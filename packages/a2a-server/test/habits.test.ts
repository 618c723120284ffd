// Code as someone who comes from another kit writes it.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { AgentGraph, AgentState, ask, currentRun, step } from "@bradk/core";
import { PrebuiltWorkflow, tool } from "@bradk/prebuilt";
import { AIMessage } from "@langchain/core/messages";
import { Runnable } from "@langchain/core/runnables";
import { END, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { AgentApplication } from "../src/index.js";
import { collect, serve } from "./rig.js";

const State = AgentState.define(z.object({ query: z.string(), response: z.string().default("") }), {
  fromQuery: (query) => ({ query }),
  toTaskResult: ({ response }) => ({ taskStatus: response ? "completed" : "working", content: response }),
});

test("a graph's methods need no bind: as a node, a router, `answer` or `retryOn`", async () => {
  class Translator extends AgentGraph {
    state = State;
    #seen = new Set();
    setup() {
      const retryPolicy = { retryOn: this.mayPass, initialInterval: 1, jitter: false, logWarning: false };
      this.graphBuilder
        .addConditionalEdges(START, this.route, ["translate"])
        .addEdge("translate", END)
        .addNode("translate", this.#translate, { answer: this.isAnswer, retryPolicy });
    }
    route() {
      return this.#seen.add("route") && "translate";
    }
    mayPass() {
      return Boolean(this.#seen.add("retryOn"));
    }
    isAnswer() {
      return Boolean(this.#seen.add("answer"));
    }
    #translate() {
      if (!this.#seen.has("retryOn")) throw new Error("Busy.");
      currentRun().openAnswer()?.close();
      return { response: [...this.#seen].sort().join() };
    }
  }
  const events = await collect((await new Translator().compile()).stream("hi"));
  expect(events.at(-1).result).toMatchObject({ taskStatus: "completed", content: "answer,retryOn,route" });
});

describe("a workflow's asRunnable()", () => {
  class Shout extends PrebuiltWorkflow {
    run({ query }) {
      return { response: query.toUpperCase() };
    }
  }

  test("is a Runnable, and still a function", async () => {
    const shout = new Shout().asRunnable();
    const [input, output] = [{ query: "hi" }, { response: "HI" }];
    const traced = [];
    const callbacks = [{ handleChainStart: (...args) => void traced.push(args[7]) }];
    expect([shout instanceof Runnable, typeof shout]).toEqual([true, "function"]);
    const results = [
      await shout(input),
      await shout.call(undefined, input),
      await shout.bind(undefined)(input),
      await shout.invoke(input, { callbacks }),
      await shout.withRetry().invoke(input),
      ...(await shout.batch([input])),
      ...(await collect(await shout.stream(input))),
    ];
    expect(results).toEqual(Array(7).fill(output));
    expect(traced).toEqual(["Shout"]);
    expect(await shout.pipe(({ response }) => `${response}!`).invoke(input)).toBe("HI!");
  });

  const graphs = {
    "an AgentGraph": (node) =>
      new (class extends AgentGraph {
        state = State;
        setup() {
          this.graphBuilder.addNode("work", node).addEdge(START, "work").addEdge("work", END);
        }
      })(),
    "a plain graph": (node) => new StateGraph(MessagesAnnotation).addNode("work", node).addEdge(START, "work"),
  };

  test.each(Object.keys(graphs))("in %s finds the steps that a plain function stored", async (kind) => {
    const directory = mkdtempSync(join(tmpdir(), "bradk-habits-"));
    onTestFinished(() => rmSync(directory, { recursive: true }));
    const config = { persistence: { type: "sqlite", url: join(directory, "tasks.db") } };
    const keys = [];
    let drafts = 0;
    class Book extends PrebuiltWorkflow {
      async run(state) {
        keys.push(currentRun().idempotencyKey);
        const response = `${await step("draft", () => `Draft ${++drafts}`)} for ${await ask("For whom?")}`;
        return state.messages ? { messages: [new AIMessage(response)] } : { response };
      }
    }
    const before = await serve(
      graphs[kind]((state) => new Book().run(state)),
      { config },
    );
    const { id: taskId } = await before.client.send("Book it");
    await before.close();
    const { client } = await serve(graphs[kind](new Book().asRunnable()), { config });
    expect((await client.send("ops", { taskId })).text).toBe("Draft 1 for ops");
    expect(keys).toEqual([keys[0], keys[0]]);
  });

  test("adds no chain of its own to a plain graph's node", async () => {
    const chainsOf = async (node) => {
      const names = [];
      const graph = new StateGraph(State.schema).addNode("work", node).addEdge(START, "work").compile();
      await graph.invoke({ query: "hi" }, { callbacks: [{ handleChainStart: (...args) => void names.push(args[7]) }] });
      return names;
    };
    expect(await chainsOf(new Shout().asRunnable())).toEqual(await chainsOf(() => ({ response: "HI" })));
  });
});

const run = () => "sunny";
const city = { city: z.string() };

test.each([
  ["needs options with a name", [run]],
  ["needs options with a name", [run, { description: "Gives the weather." }]],
  ["needs options with a name", [run, "get_weather"]],
  ["takes the function first", [{ name: "get_weather", execute: run }]],
  ["takes the function first", ["get_weather", run]],
  ['takes the arguments as "schema"', [run, { name: "get_weather", parameters: z.object(city) }]],
  ["needs z.object()", [run, { name: "get_weather", schema: city }]],
])("tool() %s, and shows the right form", (problem, args) => {
  expect(() => tool(...args)).toThrow(problem);
  expect(() => tool(...args)).toThrow(/Write: tool\(.+, \{ name: .+, description: .+, schema: z\.object/);
});

test("an AgentApplication that is not given { graph } shows the right form", () => {
  class RngGraph extends AgentGraph {}
  expect(() => new AgentApplication(RngGraph, State)).toThrow("new AgentApplication({ graph: new RngGraph() })");
  for (const given of [undefined, new RngGraph(), { agentGraphType: RngGraph, agentStateType: State }])
    expect(() => new AgentApplication(given)).toThrow("new AgentApplication({ graph: new MyGraph() })");
});
