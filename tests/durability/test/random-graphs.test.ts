// Random graphs with large values must come to the same answers whether or not they pause and restart on the way.
import { createHash } from "node:crypto";
import { ask, step } from "@bradk/core";
import { AIMessage } from "@langchain/core/messages";
import {
  Annotation,
  DeltaChannel,
  entrypoint,
  interrupt,
  MessagesAnnotation,
  Send,
  START,
  StateGraph,
  task,
} from "@langchain/langgraph";
import { describe } from "vitest";
import { deployer } from "./deployed.js";
import { randomOf } from "./random.js";
import { needs, STORES, test } from "./with-rig.js";

const SEED = Number(process.env.BRADK_SEED ?? 1);
const hashOf = (...values) => createHash("sha256").update(JSON.stringify(values)).digest("hex");
const textOf = (name, bytes) => createHash("shake256", { outputLength: bytes }).update(name).digest("base64");

/** The graph of a seed. It adds all that finishes to `ran`, and asks its questions only if it `pauses`. */
function graphOf(seed, ran, pauses) {
  const random = randomOf(seed);
  const pick = (choices) => choices[random(choices.length)];
  const pause = (how, id) => (pauses ? how(id) : "yes");

  function node(name, depth, isAlone) {
    const size = pick([3, 5000, 90_000]);
    const recorded = (id) => ran.push(`inside ${id}`) && textOf(id, size);
    const asTask = task("task", async (id) => recorded(id));
    const flow = entrypoint("flow", async (id) => hashOf(await asTask(id), pause(ask, id)));
    const subgraph = () => {
      const compiled = graph(name, depth + 1).compile({ checkpointer: (isAlone && random(3) === 0) || undefined });
      return async (id, blob) => hashOf((await compiled.invoke({ path: id, blob })).log, pause(ask, id));
    };
    const leaves = [
      () => (id) => pause(ask, id),
      () => (id) => pause(interrupt, id),
      () => async (id) => hashOf(await step("step", () => recorded(id)), pause(ask, id)),
      () => (id) => flow.invoke(id),
      () => () => "plain",
    ];
    const work = pick(depth < 2 ? [...leaves, subgraph, subgraph] : leaves)();
    return async ({ path = "", blob, log }) => {
      const id = `${path}/${name}`;
      const result = hashOf(await work(id, blob), blob, log);
      ran.push(id);
      return { log: [textOf(id, size), result], ...(isAlone && { blob: textOf(result, size) }) };
    };
  }

  function graph(prefix, depth) {
    const snapshotFrequency = pick([0, 0, 2, 1000]);
    const log = snapshotFrequency
      ? () => new DeltaChannel((all, writes) => [...all, ...writes.flat()], { snapshotFrequency })
      : Annotation({ reducer: (all, more) => [...all, ...more], default: () => [] });
    const builder = new StateGraph(
      Annotation.Root({ ...MessagesAnnotation.spec, path: Annotation(), blob: Annotation(), log }),
    );
    let last = START;
    for (let stage = random(2); stage < 2; stage++) {
      const [a, b, join] = ["a", "b", "join"].map((letter) => `${prefix}${stage}${letter}`);
      const shape = pick(["line", "line", "fork", "send"]);
      builder.addNode(a, node(a, depth, shape === "line")).addNode(join, () => ({}));
      const sends = ({ path = "", blob }) => [0, 1].map((n) => new Send(a, { path: `${path}#${n}`, blob }));
      if (shape === "send") builder.addConditionalEdges(last, sends, [a]);
      else builder.addEdge(last, a);
      if (shape === "fork") builder.addNode(b, node(b, depth, false)).addEdge(last, b);
      builder.addEdge(shape === "fork" ? [a, b] : a, join);
      last = join;
    }
    const answer = ({ log, blob }) => (depth > 0 ? {} : { messages: [new AIMessage(hashOf(log, blob))] });
    return builder.addNode("answer", answer).addEdge(last, "answer");
  }
  return graph("n", 0);
}

/** Takes two turns of one conversation, and restarts a durable agent at every third question. */
async function converse(rig, type, seed, pauses) {
  const [deploy, ran, answers] = [deployer(rig, rig.place(type)), [], []];
  let client = await deploy(graphOf(seed, ran, pauses));
  for (const text of ["first", "second"]) {
    let task = await client.send(text, { contextId: "c" });
    for (let question = 0; task.state === "input-required"; question++) {
      if (type !== "memory" && question % 3 === 0) client = await deploy(graphOf(seed, ran, pauses));
      task = await client.reply(task, "yes");
    }
    answers.push([task.state, task.text]);
  }
  return { answers, ran: ran.sort() };
}

describe.for(STORES)("a random graph: %s", (type) => {
  const seeds = [0, 1, 2, 3].map((n) => SEED * 100 + 10 * STORES.indexOf(type) + n);
  test.for(seeds)(
    "seed %i gives the same answers across pauses, and repeats nothing",
    needs(type),
    async (seed, { rig, expect }) => {
      const expected = await converse(rig, "memory", seed, false);
      expect(expected.answers.map(([state]) => state)).toEqual(["completed", "completed"]);
      expect(await converse(rig, type, seed, true)).toEqual(expected);
    },
  );
});
