import { execFileSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { AgentGraph, AgentState, ask, BradkError, step } from "@bradk/core";
import { ScriptedModel } from "@bradk/testing";
import { END, START } from "@langchain/langgraph";
import { describe } from "vitest";
import { z } from "zod";
import { DECADE, FIXTURE, FIXTURE_SCHEMA, fixturePath } from "../src/fixtures.js";
import { storeAt } from "../src/rig/agent-spec.js";
import { DATABASE_URL } from "../src/rig/rig.js";
import { answerTo, TOKENS_PER_CALL } from "../src/rig/team.js";
import { tell } from "../src/rig/world.js";
import { AWKWARD, DURABLE, needs, test } from "./with-rig.js";

const POLL = { timeout: 30_000, interval: 100 };
const readiness = (url) => async () => (await fetch(`${url}/readyz`)).status;
const failure = (promise) => promise.then(() => undefined).catch((error) => error);

/** A graph that stores `cell` and then asks a question. */
function graphWith(schema, cell) {
  const state = AgentState.define(z.object({ query: z.string(), cell: schema, response: z.string().default("") }), {
    fromQuery: (query) => ({ query, cell }),
    toTaskResult: ({ response }) => ({ taskStatus: response ? "completed" : "working", content: response }),
  });
  return new (class extends AgentGraph {
    state = state;
    setup() {
      const confirm = async ({ query }) => ({ response: `${query}/${await ask("Sure?")}` });
      this.graphBuilder.addNode("confirm", confirm).addEdge(START, "confirm").addEdge("confirm", END);
    }
  })();
}

for (const type of DURABLE) {
  describe.concurrent(`housekeeping: ${type}`, needs(type), () => {
    test("retention removes finished tasks and idle conversations, and no waiting task", async ({ rig, expect }) => {
      const place = rig.place(type);
      const config = { persistence: { taskRetention: 0.2, conversationRetention: 0.2 } };
      const { client } = await rig.serve(place, { config });
      const waiting = await client.send("job apply_config");
      await client.send("old", { contextId: "c" });
      await expect
        .poll(() => rig.sql(place, "SELECT id FROM conversations"), POLL)
        .toEqual([{ id: waiting.contextId }]);
      expect((await client.list()).map(({ id }) => id)).toEqual([waiting.id]);
      expect((await client.reply(waiting, "yes")).text).toBe(answerTo("job apply_config"));
      await client.send("new", { contextId: "c" });
      expect(rig.world.calls.at(-1).history).toEqual(["new"]);
    });

    test("a question expires even if its process has gone", async ({ rig, expect }) => {
      const place = rig.place(type);
      const first = await rig.serve(place, { config: { limits: { questionTimeout: 1 } } });
      const waiting = await first.client.send("job apply_config");
      await first.close();
      const { client } = await rig.serve(place);
      expect((await client.waitFor(waiting.id, "failed")).metadata.error).toEqual({ code: "question_expired" });
      await expect(client.reply(waiting, "yes")).rejects.toThrow("expired");
      expect(rig.world.count("apply_config")).toBe(0);
    });

    test("a long conversation takes room in step with its turns, and its history can be bounded", async ({
      rig,
      expect,
    }) => {
      const place = rig.place(type);
      const memory = type === "sqlite" ? "value FROM memories" : "memory FROM conversations";
      const held = "SELECT value FROM pieces WHERE hash IN (SELECT hash FROM piece_holders)";
      const rest = `SELECT body AS text FROM tasks UNION ALL SELECT ${memory} UNION ALL ${held}`;
      const size = async () => JSON.stringify(await rig.sql(place, rest)).length;
      const talk = async (client, from) => {
        for (let turn = from; turn < from + 10; turn++) await client.send(`turn${turn}`, { contextId: "c" });
        return size();
      };
      const unbounded = await rig.serve(place);
      const [ten, twenty] = [await talk(unbounded.client, 10), await talk(unbounded.client, 20)];
      expect(twenty / ten).toBeLessThan(2.05);
      expect(rig.world.calls.at(-1).history).toHaveLength(20);
      await unbounded.close();

      const { client } = await rig.serve(place, { maxHistoryMessages: 5 });
      await client.send("last", { contextId: "c" });
      expect(rig.world.calls.at(-1).history).toEqual(["turn28", "turn29", "last"]);
      expect(await size()).toBeLessThan(twenty);
    });

    test("awkward text survives a pause and a restart", async ({ rig, expect }) => {
      const place = rig.place(type);
      const serve = () => rig.serve(place, {}, { graph: graphWith(z.string(), AWKWARD) });
      const first = await serve();
      const contextId = "é語'\\".repeat(50);
      const waiting = await first.client.send(AWKWARD, { contextId });
      await first.close();
      const done = await (await serve()).client.send(`a${AWKWARD}z`, { contextId });
      expect(done).toMatchObject({ id: waiting.id, contextId, text: `${AWKWARD}/a${AWKWARD}z` });
    });

    test("a state that an older graph saved, and that no longer parses, holds only its task", async ({
      rig,
      expect,
    }) => {
      const place = rig.place(type);
      const older = await rig.serve(place, {}, { graph: graphWith(z.string(), "north") });
      const waiting = await older.client.send("old");
      await older.close();
      const { client } = await rig.serve(place, {}, { graph: graphWith(z.number(), 7) });
      const held = await client.reply(waiting, "yes");
      expect(held).toMatchObject({ state: "input-required", metadata: { error: { code: "graph_changed" } } });
      expect(held.statusText).toMatch(/no longer fits.*cell/s);
      expect((await client.reply(await client.send("new"), "yes")).text).toBe("new/yes");
    });
  });
}

test("agents that name one database and no schema are kept apart", needs("postgres"), async ({ rig, expect }) => {
  const { schema } = rig.place("postgres");
  const serve = (name) => {
    const config = { persistence: { type: "postgres", url: DATABASE_URL } };
    return rig.serve(
      { type: "memory" },
      {},
      { store: undefined, config, card: { name: `${schema} ${name}`, description: "" } },
    );
  };
  const schemas = () => rig.sql({}, `SELECT nspname FROM pg_namespace WHERE nspname LIKE 'bradk_${schema}%'`);
  rig.defer(async () =>
    Promise.all((await schemas()).map(({ nspname }) => rig.sql({}, `DROP SCHEMA ${nspname} CASCADE`))),
  );
  const [one, replica, other] = await Promise.all(["甲", "甲", "乙"].map(serve));
  const { id } = await one.client.send("a");
  expect((await replica.client.get(id)).state).toBe("completed");
  await expect(other.client.get(id)).rejects.toThrow("not found");
  expect(await schemas()).toHaveLength(2);
});

describe.concurrent("databases that earlier releases wrote", () => {
  const fixtures = readdirSync(fixturePath("")).filter((name) => /\.(db|sql)$/.test(name));

  test("there is one of each kind", ({ expect }) => {
    expect(fixtures).toEqual(expect.arrayContaining(["format-1.db", "format-1.sql"]));
  });

  for (const name of fixtures) {
    const type = name.endsWith(".db") ? "sqlite" : "postgres";
    test(`${name} opens, and its tasks and conversation go on`, needs(type), async ({ rig, expect }) => {
      const place = rig.place(type);
      if (type === "sqlite") cpSync(fixturePath(name), place.path);
      else await rig.sql(place, readFileSync(fixturePath(name), "utf8").replaceAll(FIXTURE_SCHEMA, place.schema));
      const config = { persistence: { taskRetention: DECADE, conversationRetention: DECADE } };
      const { client } = await rig.serve(place, { config });
      const taskIn = async (contextId) => client.get((await client.list({ contextId }))[0].id);

      const { message, messageId } = FIXTURE.finished;
      const resent = await client.send(message, { contextId: "finished", messageId });
      expect([resent.text, rig.world.stepsOf("finished")]).toEqual([answerTo(message), []]);

      const approved = await client.reply(await taskIn("waiting"), "yes");
      expect([approved.text, rig.world.stepsOf("waiting")]).toEqual([
        answerTo(FIXTURE.waiting),
        ["worker.3", "worker.4"],
      ]);
      expect(approved.metadata.usage_total.total_tokens).toBe(3 * TOKENS_PER_CALL);

      const recovered = await client.waitFor((await taskIn("running")).id, "completed");
      expect([recovered.text, rig.world.stepsOf("running")]).toEqual([
        answerTo(FIXTURE.running),
        ["worker.1", "worker.2"],
      ]);

      await client.send("third", { contextId: "conversation" });
      expect(rig.world.calls.at(-1).history).toEqual([...FIXTURE.conversation, "third"]);
    });
  }
});

describe.concurrent("bad conditions", () => {
  /** Breaks the store while an approved tool is in flight and another task waits, and then mends it. */
  async function outlasts({ rig, expect }, { client, url }, { damage, mend }) {
    const waiting = await client.send("waiting apply_config");
    const tool = rig.world.hold("running.worker.1");
    const running = await client.reply(await client.send("running apply_config"), "yes", { blocking: false });
    await tool.reached;
    await damage();
    tool.release();
    for (const refused of [await failure(client.send("refused")), await failure(client.reply(waiting, "yes"))]) {
      expect(refused).toMatchObject({ status: 503, message: expect.stringContaining("Try again later") });
      expect(refused.data[0].metadata).toEqual({ code: "store_unavailable", retryAfterSeconds: "1" });
    }
    await expect.poll(readiness(url), POLL).toBe(503);
    expect((await fetch(`${url}/healthz`)).status).toBe(200);

    await mend();
    await expect.poll(readiness(url), POLL).toBe(200);
    expect((await client.waitFor(running.id, "completed")).text).toBe(answerTo("running apply_config"));
    expect((await client.reply(waiting, "yes")).text).toBe(answerTo("waiting apply_config"));
    expect((await client.send("next")).text).toBe(answerTo("next"));
    expect([rig.world.count("apply_config"), rig.world.stepsOf("refused"), (await client.list()).length]).toEqual([
      2,
      [],
      3,
    ]);
  }

  test("Postgres is down", needs("postgres"), async ({ rig, expect }) => {
    const cable = await rig.cable();
    const agent = await rig.serve({ ...rig.place("postgres"), url: cable.url });
    await outlasts({ rig, expect }, agent, { damage: () => cable.cut(), mend: () => cable.mend() });
  });

  test("Postgres is silent", needs("postgres"), async ({ rig, expect }) => {
    const cable = await rig.cable();
    const { url } = await rig.serve({ ...rig.place("postgres"), url: cable.url, takeoverMs: 600_000 });
    cable.freeze();
    const probe = () => fetch(`${url}/readyz`, { signal: AbortSignal.timeout(10_000) });
    expect([(await probe()).status, (await probe()).status]).toEqual([503, 503]);
    cable.mend();
    await expect.poll(readiness(url), POLL).toBe(200);
  });

  test("Postgres says that its disk is full", needs("postgres"), async ({ rig, expect }) => {
    const place = rig.place("postgres");
    const agent = await rig.serve(place);
    // As on a real one, a few small rows still fit into pages that exist.
    const damage = () =>
      rig.sql(
        place,
        `CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
           IF TG_TABLE_NAME <> 'probe' OR (SELECT count(*) FROM probe) > 4 THEN RAISE disk_full; END IF; RETURN NEW; END $$;
         CREATE TRIGGER no_room BEFORE INSERT OR UPDATE ON tasks FOR EACH ROW EXECUTE FUNCTION no_room();
         CREATE TRIGGER no_room BEFORE INSERT ON steps FOR EACH ROW EXECUTE FUNCTION no_room();
         CREATE TRIGGER no_room BEFORE INSERT ON probe FOR EACH ROW EXECUTE FUNCTION no_room()`,
      );
    const mend = () =>
      rig.sql(
        place,
        "CREATE OR REPLACE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'",
      );
    await outlasts({ rig, expect }, agent, { damage, mend });
  });

  test("SQLite's files cannot grow", { skip: process.platform !== "linux" }, async ({ rig, expect }) => {
    const agent = await rig.spawn(rig.place("sqlite"));
    const limit = (bytes) => () => execFileSync("prlimit", [`--pid=${agent.child.pid}`, `--fsize=${bytes}:`]);
    await outlasts({ rig, expect }, agent, { damage: limit(16_384), mend: limit("unlimited") });
  });

  test("a write of usage that is tried again does not undo a later one", async ({ rig, expect }) => {
    const store = storeAt(rig.place("sqlite"));
    const work = store.work.bind(store);
    let failures = 0;
    const flaky =
      (write) =>
      (...args) =>
        failures-- > 0 ? Promise.reject(new BradkError("store_unavailable", "It is down.")) : write(...args);
    store.work = (handler, options) => work((lease) => handler({ ...lease, update: flaky(lease.update) }), options);
    const twoCalls = new (class extends AgentGraph {
      state = AgentState.define(z.object({}), {
        fromQuery: () => ({}),
        toTaskResult: () => ({ taskStatus: "completed", content: "" }),
      });
      setup() {
        const model = new ScriptedModel(() => ({
          text: "hi",
          usage: { inputTokens: TOKENS_PER_CALL, outputTokens: 0 },
        }));
        const spend = async () => {
          failures = 1;
          await Promise.all([model.invoke("a"), model.invoke("b")]);
          await step("spent", () => true);
          await tell(rig.world.url, { name: "spent" });
          return {};
        };
        this.graphBuilder.addNode("spend", spend).addEdge(START, "spend");
      }
    })();
    const { client } = await rig.serve({ type: "memory" }, {}, { store, graph: twoCalls });
    const spent = rig.world.hold("spent");
    const { id } = await client.send("go", { blocking: false });
    await spent.reached;
    expect((await client.get(id)).metadata.usage_total.total_tokens).toBe(2 * TOKENS_PER_CALL);
  });
});
