import { statSync } from "node:fs";
import { describe } from "vitest";
import { DECADE, FIXTURE } from "../src/fixtures.js";
import { AgentProcess } from "../src/rig/agent-process.js";
import { answerTo } from "../src/rig/team.js";
import { format1, formatOf } from "./format-1.js";
import { JWT_CLAIMS, threeAlices } from "./issuer.js";
import { AUTH } from "./organisation.js";
import { DURABLE, needs, test } from "./with-rig.js";

const POLL = { timeout: 30_000, interval: 50 };
const persistence = { taskRetention: DECADE, conversationRetention: DECADE };
const CLAIMS = { token: undefined, jwt: JWT_CLAIMS, hook: { team: "ran" } };

/** Format 1's fixture as alice would have left it. `wayOf(text)` says how she sent a message; undefined prunes its task. */
async function leftByAlice(rig, type, wayOf) {
  const place = await format1(rig, type);
  for (const table of ["conversations", "tasks", "receipts"])
    await rig.sql(place, `UPDATE ${table} SET owner = 'alice'`);
  for (const { id, body } of await rig.sql(place, "SELECT id, body FROM tasks")) {
    const task = JSON.parse(body);
    const way = wayOf(task.messages[0].parts[0].text);
    const json = JSON.stringify({ ...task, owner: "alice", caller: { name: "alice", claims: CLAIMS[way] } });
    const change = way ? `UPDATE tasks SET body = '${json.replaceAll("'", "''")}'` : "DELETE FROM tasks";
    await rig.sql(place, `${change} WHERE id = '${id}'`);
  }
  return place;
}

async function serve(rig, place) {
  const { auth, authenticate, clientsOf } = await threeAlices(rig);
  return clientsOf(await rig.serve(place, { config: { auth, persistence } }, { authenticate }));
}

const contextsOf = async (client) => (await client.list()).map(({ contextId }) => contextId).sort();

async function historyOf(rig, client) {
  const { text } = await client.send("next", { contextId: "conversation" });
  return text && rig.world.calls.findLast(({ name }) => name === "next.worker.0").history.slice(0, -1);
}

/** Checks that all of the fixture is this client's, and goes on. */
async function ownsAll({ rig, expect }, client) {
  const taskIn = async (contextId) => client.get((await client.list({ contextId }))[0].id);
  const { message, messageId } = FIXTURE.finished;
  const resent = await client.send(message, { contextId: "finished", messageId });
  expect([resent.text, rig.world.stepsOf("finished")]).toEqual([answerTo(message), []]);
  expect((await client.send("yes", { contextId: "waiting" })).text).toBe(answerTo(FIXTURE.waiting));
  expect((await client.waitFor((await taskIn("running")).id, "completed")).text).toBe(answerTo(FIXTURE.running));
  expect(await historyOf(rig, client)).toEqual(FIXTURE.conversation);
}

for (const type of DURABLE) {
  describe.concurrent(`format 1's owners: ${type}`, needs(type), () => {
    for (const way of Object.keys(CLAIMS)) {
      test(`what came by ${way} stays that caller's, memory with no task included`, async ({ rig, expect }) => {
        const place = await leftByAlice(rig, type, (text) => (FIXTURE.conversation.includes(text) ? undefined : way));
        const { [way]: own, ...others } = await serve(rig, place);
        for (const other of Object.values(others)) {
          expect([await other.list(), await historyOf(rig, other)]).toEqual([[], []]);
        }
        await ownsAll({ rig, expect }, own);
        expect(await rig.sql(place, "SELECT 1 FROM tasks WHERE body LIKE '%\"claims\"%'")).toEqual([]);
      });
    }

    test("a question that was open is in its caller's inbox, and can be answered there", async ({ rig, expect }) => {
      const auth = { tokens: { alice: AUTH.tokens.engineer } };
      const agent = await rig.serve(await leftByAlice(rig, type, () => "token"), { config: { auth, persistence } });
      const headers = { authorization: `Bearer ${auth.tokens.alice}`, "content-type": "application/json" };
      const { items } = await (await fetch(new URL("/bradk/inbox", agent.url), { headers })).json();
      expect(items).toMatchObject([{ requester: "alice", question: { approval: { tool: "apply_config" } } }]);
      const body = JSON.stringify({ question_id: items[0].question.id, resume: { approved: true } });
      const url = new URL(`/bradk/tasks/${items[0].task_id}/answer`, agent.url);
      expect((await fetch(url, { method: "POST", headers, body })).status).toBe(200);
    });

    test("two callers of one name each keep their tasks, and neither a memory that both wrote", async ({
      rig,
      expect,
    }) => {
      const place = await leftByAlice(rig, type, (text) => (/first|waiting/.test(text) ? "jwt" : "token"));
      const { token, jwt } = await serve(rig, place);
      expect(await contextsOf(jwt)).toEqual(["conversation", "waiting"]);
      expect(await contextsOf(token)).toEqual(["conversation", "finished", "running"]);
      expect([await historyOf(rig, jwt), await historyOf(rig, token)]).toEqual([[], []]);
    });

    test("what no configured caller can have stored is nobody's, until one is configured", async ({ rig, expect }) => {
      const place = await leftByAlice(rig, type, () => "jwt");
      const { auth, clientsOf } = await threeAlices(rig);
      const first = await rig.serve(place, { config: { auth: { tokens: auth.tokens }, persistence } });
      expect(await clientsOf(first).token.list()).toEqual([]);
      await first.close();
      await ownsAll({ rig, expect }, (await serve(rig, place)).jwt);
    });

    for (const [stage, event, format] of [
      ["its tables change", "UPDATE", 1],
      ["its conversations move", "DELETE", 2],
    ]) {
      test(`a kill while ${stage} loses nothing`, async ({ rig, expect }) => {
        const place = await leftByAlice(rig, type, (text) =>
          FIXTURE.conversation.includes(text) ? undefined : "token",
        );
        const { hanging, remove } = await hangOn(rig, place, event);
        const config = { auth: { tokens: { alice: "alice-token" } }, persistence };
        const agent = await AgentProcess.start({ role: "worker", replica: "", world: rig.world.url, place, config });
        rig.defer(() => agent.kill());
        await expect.poll(hanging, POLL).toBe(true);
        await agent.kill();
        await remove();
        expect(await formatOf(rig, place)).toBe(format);
        await ownsAll({ rig, expect }, (await serve(rig, place)).token);
      });
    }
  });
}

/** Makes the write of the conversation with no task hang, in the middle of its transaction. */
async function hangOn(rig, place, event) {
  const trigger = `CREATE TRIGGER hang BEFORE ${event} ON conversations FOR EACH ROW WHEN (OLD.id LIKE '%conversation')`;
  if (place.type === "sqlite") {
    const endless = "WITH RECURSIVE n AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT count(*) FROM n";
    await rig.sql(place, `${trigger} BEGIN INSERT INTO probe VALUES (2, zeroblob(20000000)); SELECT (${endless}); END`);
    return {
      hanging: () => statSync(`${place.path}-wal`, { throwIfNoEntry: false })?.size > 5_000_000,
      remove: () => rig.sql(place, "DROP TRIGGER hang"),
    };
  }
  const sleep = "CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(60); END'";
  await rig.sql(place, `${sleep}; ${trigger} EXECUTE FUNCTION hang()`);
  const sleeper = `FROM pg_stat_activity WHERE wait_event = 'PgSleep'
                   AND pid IN (SELECT pid FROM pg_locks WHERE relation = 'conversations'::regclass)`;
  return {
    hanging: async () => (await rig.sql(place, `SELECT ${sleeper}`)).length > 0,
    remove: () => rig.sql(place, `SELECT pg_terminate_backend(pid) ${sleeper}; DROP TRIGGER hang ON conversations`),
  };
}

describe.concurrent("format 1's replicas", needs("postgres"), () => {
  test("are replaced by several at once", async ({ rig, expect }) => {
    const place = await leftByAlice(rig, "postgres", () => "jwt");
    const replicas = await Promise.all([1, 2, 3].map(() => serve(rig, place)));
    await ownsAll({ rig, expect }, replicas[1].jwt);
  });
});
