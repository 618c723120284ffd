import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ask, currentRun } from "@bradk/core";
import { AIMessage } from "@langchain/core/messages";
import { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { describe } from "vitest";
import { answerTo } from "../src/rig/team.js";
import { tell } from "../src/rig/world.js";
import { threeAlices } from "./issuer.js";
import { DURABLE, needs, STORES, test } from "./with-rig.js";

const graphOf = (answer) =>
  new StateGraph(MessagesAnnotation)
    .addNode("answer", async ({ messages }, config) => ({
      messages: [new AIMessage(await answer(messages.at(-1).text, config))],
    }))
    .addEdge(START, "answer");

for (const type of STORES) {
  describe.concurrent(`callers of one name: ${type}`, needs(type), () => {
    test("share no task, receipt, lock or memory, here or at a worker", async ({ rig, expect }) => {
      const { auth, authenticate, clientsOf } = await threeAlices(rig);
      const worker = await rig.serve({ type: "memory" });
      const agent = await rig.serve(rig.place(type), { worker: worker.url, config: { auth } }, { authenticate });
      const clients = Object.entries(clientsOf(agent));
      const options = { contextId: "demo", messageId: "one-message-id-for-all" };
      const waiting = new Map();
      for (const [way, client] of clients) waiting.set(way, await client.send(`${way} apply_config`, options));
      for (const [way, client] of clients) {
        expect((await client.list()).map(({ id }) => id)).toEqual([waiting.get(way).id]);
        const others = waiting.get(way === "jwt" ? "token" : "jwt");
        await expect(client.reply(others, "yes")).rejects.toMatchObject({ code: -32001 });
        const done = await client.send("yes", { contextId: "demo" });
        expect(done).toMatchObject({ contextId: "demo", text: answerTo(`${way} apply_config`, "supervisor") });
        await client.send(`${way}2`, { contextId: "demo" });
        const turns = [`${way} apply_config`, `${way}2`];
        expect(rig.world.calls.slice(-2)).toMatchObject([
          { name: `${way}2.worker.0`, history: turns },
          { name: `${way}2.supervisor.2`, history: turns },
        ]);
      }
    });
  });
}

test("each caller's conversation has a thread_id of its own, and each caller a rate limit", async ({ rig, expect }) => {
  const { auth, authenticate, clientsOf } = await threeAlices(rig);
  const graph = graphOf((_text, { configurable }) => configurable.thread_id).compile();
  const config = { auth, limits: { requestsPerMinute: 2 } };
  const agent = await rig.serve({ type: "memory" }, { config }, { authenticate, graph });
  const threads = [];
  for (const client of Object.values(clientsOf(agent))) {
    const turn = async () => (await client.send("hi", { contextId: "demo" })).text;
    threads.push(await turn());
    expect(await turn()).toBe(threads.at(-1));
    await expect(turn()).rejects.toMatchObject({ status: 429 });
  }
  expect(new Set(threads).size).toBe(3);
});

for (const type of DURABLE) {
  describe.concurrent(`a JWT's claims: ${type}`, needs(type), () => {
    const claims = { email: "alice@private.test", badge: "B-private", "https://x.test/roles": ["sre-lead"] };

    async function start(rig) {
      const place = rig.place(type);
      const { auth, clientsOf } = await threeAlices(rig, claims);
      const graph = graphOf(async (name) => {
        const { caller, signal } = currentRun();
        if (name === "ask") return String(ask("Sure?") && caller.claims.email === claims.email);
        await tell(rig.world.url, { name }, signal);
        return String(caller.claims[name].length);
      }).compile();
      const serve = async () => {
        const agent = await rig.serve(place, { config: { auth, limits: { shutdownTimeout: 0 } } }, { graph });
        return { ...agent, client: clientsOf(agent).jwt };
      };
      const stored = async () =>
        type === "postgres"
          ? JSON.stringify(await rig.sql(place, "SELECT body FROM tasks"))
          : readdirSync(dirname(place.path))
              .filter((name) => /db(-wal)?$/.test(name))
              .map((name) => readFileSync(join(dirname(place.path), name), "latin1"))
              .join();
      return { serve, stored };
    }

    test("reach the run whole, are stored only as to rights, and go with the task's end", async ({ rig, expect }) => {
      const { serve, stored } = await start(rig);
      const first = await serve();
      const waiting = await first.client.send("ask");
      expect(await stored()).toContain("sre-lead");
      await first.close();
      const second = await serve();
      expect((await second.client.reply(waiting, "yes")).text).toBe("true");
      expect(await stored()).not.toContain("private");
      await second.close();
      expect(await stored()).not.toContain("sre-lead");
    });

    test("a recovered task has the rights, and waits for its caller if it reads any other", async ({ rig, expect }) => {
      const { serve } = await start(rig);
      const first = await serve();
      const ids = [];
      for (const name of ["https://x.test/roles", "badge"]) {
        const { reached } = rig.world.hold(name);
        ids.push((await first.client.send(name, { blocking: false })).id);
        await reached;
      }
      await first.close();
      const { client } = await serve();
      expect((await client.waitFor(ids[0], "completed")).text).toBe("1");
      const waiting = await client.waitFor(ids[1], "auth-required");
      expect(waiting.statusText).toContain('"badge"');
      expect((await client.reply(waiting, "go on")).text).toBe(`${claims.badge.length}`);
    });
  });
}
