// Pauses tasks, changes the code at random, restarts and answers them. BRADK_SEED picks another run.
import { ask, currentRun, requireApproval, step } from "@bradk/core";
import { ChatModelClient } from "@bradk/llm";
import { Agent } from "@bradk/prebuilt";
import { ScriptedModel } from "@bradk/testing";
import { tool } from "@langchain/core/tools";
import { START } from "@langchain/langgraph";
import { describe, expect } from "vitest";
import { z } from "zod";
import { deployer, formerly, graphOf } from "./deployed.js";
import { randomOf } from "./random.js";
import { DURABLE, needs, test } from "./with-rig.js";

const SEED = Number(process.env.BRADK_SEED ?? 1);
const NODES = ["draft", "direct", "loop", "last"];

/** The graph at one version of its code. Each thing that it does is logged under its task. */
function graphAt({ names, hasFormerly, isGuarded, prompt, fields }, logOf) {
  const log = (effect) => logOf(currentRun().taskId).push(effect) && effect;
  const schema = z.object({ what: z.string() });
  const [send, apply] = ["send", "apply"].map((name) => {
    const plain = tool(({ what }) => log(`${name} ${JSON.stringify({ what })}`), { name, description: name, schema });
    return isGuarded ? requireApproval(plain) : plain;
  });
  // The model never says the same twice, so anything that it is asked again shows.
  const fresh = () => crypto.randomUUID();
  const writer = new ChatModelClient({ chatModel: new ScriptedModel(fresh), systemInstructions: prompt });
  const twoCalls = () => ({ toolCalls: [1, 2].map(() => ({ name: "apply", args: { what: fresh() } })) });
  const llm = new ScriptedModel(({ messages }) => (messages.at(-1).role === "tool" ? "Done" : twoCalls()));
  const work = {
    async draft() {
      const { text } = await writer.invoke(`Write it ${prompt}`);
      if (ask(`Publish ${text}?`) === "yes") await step("publish", () => log(`publish ${text}`));
    },
    direct: async () => send.invoke({ what: (await writer.invoke(`Say it ${prompt}`)).text }),
    loop: () => new Agent({ llm, tools: [apply], instructions: prompt }).run("Fix it"),
    last: (state) => fields.every((field) => state[field] === "default") || log("a field with no default"),
  };
  const wire = (builder) =>
    NODES.reduce((before, node) => {
      const name = names[node].at(-1);
      const run = async (state) => {
        await work[node](state);
        return { passed: [...state.passed, node], answer: node === "last" ? [...state.passed, node].join() : "" };
      };
      builder.addNode(name, run, hasFormerly ? formerly(...names[node].slice(0, -1)) : {}).addEdge(before, name);
      return name;
    }, START);
  const added = Object.fromEntries(fields.map((field) => [field, z.string().default("default")]));
  return graphOf(wire, { passed: z.array(z.string()).default([]), ...added });
}

describe.for(DURABLE)("on %s", (type) => {
  test(
    "no refused action runs, no approved one runs twice or changed, and no step is skipped",
    needs(type),
    async ({ rig }) => {
      const random = randomOf(SEED + DURABLE.indexOf(type));
      const logs = new Map();
      const logOf = (id) => logs.get(id) ?? logs.set(id, []).get(id);
      const code = {
        names: Object.fromEntries(NODES.map((node) => [node, [node]])),
        hasFormerly: true,
        isGuarded: true,
        prompt: "0",
        fields: [],
      };
      const CHANGES = [
        () => Object.assign(code, { isGuarded: false }),
        (round) =>
          code.names[NODES[random(3)]].push(`renamed${round}`) && Object.assign(code, { hasFormerly: random(2) === 0 }),
        (round) => Object.assign(code, { prompt: `${round}` }),
        (round) => code.fields.push(`field${round}`),
      ];
      const deploy = deployer(rig, rig.place(type));
      const tasks = [];
      const verdicts = [];
      let timesStuck = 0;

      for (let round = 1; round <= 16 || tasks.some(({ state }) => state !== "completed"); round++) {
        expect(round).toBeLessThan(30);
        Object.assign(code, { hasFormerly: true, isGuarded: true });
        if (round <= 16)
          for (const change of [CHANGES[round % 4], CHANGES[random(4)]].filter(
            (each, at, all) => all.indexOf(each) === at,
          ))
            change(round);
        // Whatever the seed, one deploy leaves its tasks behind.
        if (round === 8) {
          for (const names of Object.values(code.names)) names.push(`${names[0]} again`);
          code.hasFormerly = false;
        }
        const client = await deploy(graphAt(structuredClone(code), logOf));
        const answers = tasks.map(() => (random(3) === 0 ? "no" : "yes"));
        const answering = tasks.map(async (task, index) => {
          if (task.state === "completed") return;
          const next = await client.reply(task, answers[index]);
          tasks[index] = next;
          if (next.metadata.error?.code === "graph_changed") return void timesStuck++;
          expect(next.state, next.statusText).not.toBe("failed");
          expect(next.question?.id).not.toBe(task.question.id);
          const [, published, name, args] =
            /Publish (\S+)\?$|Approve (\w+) with arguments (\S+)\? Answer yes or no\.$/.exec(task.statusText);
          verdicts.push({
            id: task.id,
            effect: published ? `publish ${published}` : `${name} ${args}`,
            isApproved: answers[index] === "yes",
          });
        });
        await Promise.all(answering);
        if (round <= 14) tasks.push(...(await Promise.all([client.send("go"), client.send("go")])));
      }

      for (const { id, effect, isApproved } of verdicts)
        expect(logOf(id).filter((done) => done === effect)).toHaveLength(isApproved ? 1 : 0);
      for (const { id, text } of tasks) {
        expect(text).toBe(NODES.join());
        // Whatever ran, asked or not, and whatever was refused add up to the graph's four actions.
        const refused = verdicts.filter((verdict) => verdict.id === id && !verdict.isApproved);
        const kinds = [...logOf(id), ...refused.map(({ effect }) => effect)].map((effect) => effect.split(" ")[0]);
        expect(kinds.toSorted()).toEqual(["apply", "apply", "publish", "send"]);
      }
      expect([timesStuck > 0, verdicts.filter(({ isApproved }) => !isApproved).length > 10]).toEqual([true, true]);
    },
  );
});
