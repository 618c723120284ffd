import { deepStrictEqual } from "node:assert";
import { randomUUID } from "node:crypto";
import { AgentConfig, AgentGraph, AgentState, ask, step } from "@bradk/core";
import { END, interrupt, Send, START } from "@langchain/langgraph";
import fc from "fast-check";
import { describe } from "vitest";
import { z } from "zod";
import { silent } from "../src/rig/rig.js";
import { anyJson, anyValue } from "./any-value.js";
import { needs, STORES, test } from "./with-rig.js";

const SEED = Number(process.env.SEED ?? 20_261_230);

const State = AgentState.define(
  z
    .object({ sent: z.any(), kept: z.any(), earlier: z.any(), list: z.array(z.any()).default([]), done: z.any() })
    .partial(),
  {
    fromQuery: (_query, { parts }) => ({ sent: parts[0].data }),
    updateAfterCheckpointRestore: ({ kept }) => ({ earlier: kept }),
    reducers: { list: (list, more) => [...list, ...more] },
    toTaskResult: ({ done, sent }) =>
      done
        ? { taskStatus: "completed", content: "done", parts: sent && [{ kind: "data", data: sent }] }
        : { taskStatus: "working", content: "" },
  },
);

function graphOf(wire) {
  return new (class extends AgentGraph {
    state = State;
    setup() {
      wire(this.graphBuilder);
    }
  })();
}

/** Returns `say(data, waiting)`, for one conversation after another. */
async function open(rig, type, graph) {
  const config = { checkpoints: true };
  if (type === "no server") {
    const runner = await graph.compile({ config: AgentConfig.from(config, { env: {}, logger: silent }) });
    return async (threadId, data) => {
      const { taskStatus, content, parts, question } = await runner.run([{ kind: "data", data }], { threadId });
      return { state: taskStatus, text: content, data: parts?.[0].data, asked: question?.value };
    };
  }
  const { client } = await rig.serve(rig.place(type), { config }, { graph });
  return async (contextId, data, waiting) => {
    const task = await (waiting ? client.reply(waiting.task, [{ data }]) : client.send([{ data }], { contextId }));
    const { status, artifacts } = await client.rpc("GetTask", { id: task.id });
    const [answer, asked] = [artifacts?.[0].parts.at(-1).data, status.message?.metadata?.interrupt?.value];
    return { task, state: task.state, text: task.statusText, data: answer, asked };
  };
}

describe.each([...STORES, "no server"])("%s", (type) => {
  test("any value comes back the same after a pause, and in the next turn", needs(type), async ({ rig, expect }) => {
    let value: unknown;
    let json: unknown;
    let seen = {};
    const graph = graphOf((builder) =>
      builder
        .addNode("keep", () => ({ kept: { value }, list: [value] }))
        .addNode("beside", () => ({ list: [value] }))
        .addNode("pause", async (args) => {
          seen.send = args.value;
          seen.step = await step("make", () => value);
          seen.thrown = await step("fail", () => Promise.reject(Object.assign(new Error("No."), { value }))).catch(
            (error) => error.value,
          );
          seen.answer = ask("Well?", { schema: z.any() });
          seen.resumed = interrupt({ json });
          return {};
        })
        .addNode("look", ({ kept, list, sent }) => {
          Object.assign(seen, { state: kept.value, list, sent });
          return { done: true };
        })
        .addNode("recall", ({ earlier }) => {
          seen.nextTurn = earlier.value;
          return { done: true };
        })
        .addConditionalEdges(START, ({ earlier }) => (earlier ? "recall" : "keep"))
        .addConditionalEdges("keep", () => [new Send("pause", { value: new Map([[0, value]]) }), "beside"])
        .addEdge("pause", "look")
        .addEdge("look", END)
        .addEdge("recall", END),
    );
    const say = await open(rig, type, graph);
    const conversation = async (values, data) => {
      [value, json, seen] = [values, { data }, {}];
      const id = randomUUID();
      const first = await say(id, json);
      const second = await say(id, { resume: json }, first);
      const third = await say(id, { resume: json }, second);
      expect(third.state).toBe("completed");
      deepStrictEqual([third.data, second.asked], [json, { json }]);
      await say(id, json);
      const [send, list] = [new Map([[0, value]]), [value, value]];
      const stored = { send, list, step: value, thrown: value, state: value, nextTurn: value };
      deepStrictEqual(seen, { ...stored, sent: json, answer: json, resumed: json });
    };
    const batch = (item) => fc.array(item, { minLength: 12, maxLength: 12 });
    await fc.assert(fc.asyncProperty(batch(anyValue), batch(anyJson), conversation), {
      seed: SEED,
      numRuns: Number(process.env.RUNS ?? 8),
      endOnFailure: true,
    });
  });

  test(
    "what cannot be stored is refused by name on the first run, with no pause",
    needs(type),
    async ({ rig, expect }) => {
      class Client {}
      const circle = { rows: [] };
      circle.rows.push(circle);
      const BAD = { client: { db: [new Client()] }, hook: { onDone() {} }, symbol: [Symbol()], circle };
      let later = 0;
      const graph = graphOf((builder) =>
        builder
          .addNode("make", async ({ sent: { via, what } }) => {
            if (via === "step") await step("connect", () => BAD[what]);
            return { kept: BAD[what] };
          })
          .addNode("tidy", () => ({ kept: later++, done: true }))
          .addEdge(START, "make")
          .addEdge("make", "tidy"),
      );
      const say = await open(rig, type, graph);
      for (const [via, what, words] of [
        ["state", "client", "The state holds an instance of Client at kept.db[0], which cannot be stored."],
        ["state", "hook", "The state holds the function onDone at kept.onDone,"],
        ["state", "symbol", "The state holds a symbol at kept[0],"],
        ["state", "circle", "The state holds a circular reference at kept.rows[0],"],
        ["step", "client", 'The result of the step "connect" holds an instance of Client at db[0],'],
      ]) {
        expect(await say(randomUUID(), { via, what })).toMatchObject({
          state: "failed",
          text: expect.stringContaining(words),
        });
      }
      expect(later).toBe(0);
    },
  );
});
