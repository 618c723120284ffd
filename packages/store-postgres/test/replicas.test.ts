import { setTimeout as delay } from "node:timers/promises";
import pg from "pg";
import { describe } from "vitest";
import { AWKWARD, DATABASE_URL, leasesOf, needsPostgres, step, TAKEOVER_MS, taskOf, test, to } from "./rig.js";

const LOST = { code: "lease_lost" };
const succeeds = (promise) => promise.then(() => true).catch(() => false);
const POLL = { timeout: 30_000 };

describe.concurrent("replicas", needsPostgres, () => {
  test("gives up a connection that has become read-only, as after a failover", async ({ rig, expect }) => {
    const place = { ...rig.place(), poolSize: 1 };
    const store = await rig.store(place);
    await rig.sql(
      place,
      `CREATE FUNCTION demote() RETURNS trigger LANGUAGE plpgsql AS
         'BEGIN SET default_transaction_read_only = on; RETURN NEW; END';
       CREATE TRIGGER demote BEFORE INSERT ON tasks FOR EACH ROW WHEN (NEW.id = 'last') EXECUTE FUNCTION demote()`,
    );
    await store.insert(taskOf("last"));
    await expect(store.insert(taskOf("a"))).rejects.toMatchObject({ code: "store_unavailable" });
    await store.insert(taskOf("a"));
  });

  test("replicas share the work, and keep each conversation in order", async ({ rig, expect }) => {
    const place = { ...rig.place(), takeoverMs: 600_000 };
    const stores = await Promise.all([1, 2, 3].map(() => rig.store(place)));
    const logs = Array.from({ length: 10 }, () => []);
    const workers = new Set();
    for (const store of stores) {
      const handler = async (lease) => {
        workers.add(store);
        logs[lease.task.contextId].push(`start ${lease.task.turn}`);
        await lease.update(to("completed"));
        logs[lease.task.contextId].push("end");
      };
      await store.work(handler, { concurrency: 2, signal: new AbortController().signal });
    }
    const turns = [0, 1, 2, 3, 4, 5];
    const converse = async (_log, n) => {
      for (const turn of turns)
        await stores[(n + turn) % 3].insert(taskOf(`${n}.${turn}`, { contextId: `${n}`, turn }));
    };
    await Promise.all(logs.map(converse));
    await expect.poll(() => logs, POLL).toEqual(logs.map(() => turns.flatMap((turn) => [`start ${turn}`, "end"])));
    expect(workers.size).toBeGreaterThan(1);
  });

  test("a local task waits for its own replica, until that one stops taking work", async ({ rig, expect }) => {
    const place = { ...rig.place(), takeoverMs: 600_000 };
    const [home, other] = [await rig.store(place), await rig.store(place)];
    const atHome = await leasesOf(home, 1);
    await home.insert(taskOf("busy"));
    const busy = await atHome.next();
    const elsewhere = await leasesOf(other);
    await home.insert(taskOf("first"), { local: true });
    await home.insert(taskOf("any"));
    await elsewhere.next();
    await busy.finish();
    await atHome.next();
    await home.insert(taskOf("second"), { local: true });
    await home.insert(taskOf("any more"));
    await elsewhere.next();
    atHome.stop();
    await elsewhere.next();
    expect([atHome.ids(), elsewhere.ids()]).toEqual([
      ["busy", "first"],
      ["any", "any more", "second"],
    ]);
  });

  test("a replica frozen in a transaction blocks no successor, and writes nothing when it wakes", async ({
    rig,
    expect,
  }) => {
    const [place, cable] = [rig.place(), await rig.cable()];
    const frozen = await rig.store({ ...place, url: cable.url });
    const old = await leasesOf(frozen);
    for (const id of "abcde") await frozen.insert(taskOf(id));
    await expect.poll(() => old.all.length, POLL).toBe(5);
    const [a, b, c, d, e] = old.all;
    await d.saveSteps(step("k", "before"));
    const inTransaction = new Promise((resolve) => {
      const freeze = (task) => {
        cable.freeze();
        resolve();
        return { ...task, state: "failed" };
      };
      succeeds(a.update(freeze));
    });
    await inTransaction;
    const late = [
      b.saveSteps(step("k", "late")),
      c.update(to("working"), step("k", "late")),
      d.saveSteps(step("k", "")),
      e.update(to("failed")),
    ].map(succeeds);

    const successor = await rig.store(place);
    const leases = await leasesOf(successor);
    await expect.poll(() => leases.all.length, POLL).toBe(5);
    for (const lease of leases.all) await lease.update(to("working"));
    cable.mend();
    expect(await Promise.all(late)).toEqual([false, false, false, false]);
    await expect
      .poll(() => old.all.map(({ signal }) => signal.reason?.code), POLL)
      .toEqual(Array(5).fill("lease_lost"));
    expect(await successor.count()).toMatchObject({ working: 5 });
    expect(await rig.sql(place, "SELECT value FROM steps")).toEqual([{ value: "before" }]);

    leases.stop();
    for (const lease of old.all) lease.end();
    await successor.insert(taskOf("new"));
    await expect.poll(() => old.ids(), POLL).toContain("new");
  });

  test("a dead replica's connections are ended, and nobody else's", async ({ rig, expect }) => {
    const [place, cable] = [rig.place(), await rig.cable()];
    const bystander = new pg.Client(DATABASE_URL);
    await bystander.connect();
    rig.defer(() => bystander.end());
    await rig.store({ ...place, url: cable.url });
    const [{ session }] = await rig.sql(place, "SELECT session FROM replicas");
    const connections = async () =>
      (await bystander.query("SELECT FROM pg_stat_activity WHERE application_name = $1", [session])).rowCount;
    expect(await connections()).toBeGreaterThan(0);
    cable.freeze();
    await (await rig.store(place)).close();
    await rig.store(place);
    await expect.poll(connections, POLL).toBe(0);
    cable.mend();
  });

  test("the database itself refuses each kind of write under an old token", async ({ rig, expect }) => {
    const place = rig.place();
    const store = await rig.store(place);
    const leases = await leasesOf(store);
    for (const id of "abcd") await store.insert(taskOf(id));
    const [a, b, c, d] = await Promise.all([1, 2, 3, 4].map(leases.next));
    await d.saveSteps(step("k", "before"));
    leases.stop();
    await rig.sql(place, "UPDATE conversations SET token = gen_random_uuid()");
    await expect(a.saveSteps(step("k", "v"))).rejects.toMatchObject(LOST);
    await expect(b.update(to("failed"), { memory: "m" })).rejects.toMatchObject(LOST);
    await expect(c.update(to("working"), step("k", "v"))).rejects.toMatchObject(LOST);
    await expect(d.saveSteps(step("k", ""))).rejects.toMatchObject(LOST);
    expect([a, b, c, d].map(({ signal }) => signal.aborted)).toEqual([true, true, true, true]);
    const written = "SELECT value FROM steps UNION ALL SELECT state FROM tasks WHERE state <> 'submitted'";
    expect(await rig.sql(place, written)).toEqual([{ value: "before" }]);
  });

  test("a task's steps go when it ends, and cannot come back", async ({ rig, expect }) => {
    const place = rig.place();
    const store = await rig.store(place);
    await store.insert(taskOf("a"));
    const lease = await (await leasesOf(store)).next();
    await lease.saveSteps(step("k", "v"));
    expect(await rig.sql(place, "SELECT FROM steps")).toHaveLength(1);
    await store.update("a", to("canceled"));
    await expect(lease.saveSteps(step("k", "v"))).rejects.toMatchObject(LOST);
    await expect(lease.update((task) => task, step("k", "v"))).rejects.toMatchObject(LOST);
    expect(await rig.sql(place, "SELECT FROM steps")).toEqual([]);
  });

  test("a replica that wakes to hear of an old commit does not go on from it", async ({ rig, expect }) => {
    const [place, cable] = [rig.place(), await rig.cable()];
    const frozen = await rig.store({ ...place, url: cable.url, poolSize: 1 });
    await frozen.insert(taskOf("a"));
    const leases = await leasesOf(frozen, 1);
    const lease = await leases.next();
    cable.freeze("client");
    const goesOn = succeeds(lease.saveSteps(step("started", "true")));
    await (await leasesOf(await rig.store(place))).next();
    cable.mend();
    expect(await goesOn).toBe(false);
  });

  test("broadcasts reach the others whole and in order, large or small, and again after an outage", async ({
    rig,
    expect,
  }) => {
    const [place, cable] = [rig.place(), await rig.cable()];
    const [sender, hearer] = [await rig.store(place), await rig.store({ ...place, url: cable.url })];
    const [heard, echoed] = [[], []];
    hearer.broadcast.listen(() => {
      throw new Error("A listener's fault is its own.");
    });
    hearer.broadcast.listen((message) => heard.push(message));
    sender.broadcast.listen((message) => echoed.push(message));
    const messages = [AWKWARD, "", "😀".repeat(50_000), ...Array(1000).fill("same"), "last"];
    sender.broadcast.publish("x".repeat(5_000_000));
    for (const message of messages) sender.broadcast.publish(message);
    await expect.poll(() => heard.at(-1), POLL).toBe("last");
    expect([heard, echoed]).toEqual([messages, []]);

    cable.cut();
    hearer.broadcast.publish("lost");
    cable.mend();
    const hearsAgain = () => {
      sender.broadcast.publish("again");
      return heard.at(-1);
    };
    await expect.poll(hearsAgain, POLL).toBe("again");
  });

  test.sequential("one replica holds 2,000 leases on four connections", async ({ rig, expect }) => {
    const store = await rig.store(rig.place());
    const leases = await leasesOf(store, 2500);
    for (let from = 0; from < 2000; from += 100) {
      await Promise.all(Array.from({ length: 100 }, (_, n) => store.insert(taskOf(`t${from + n}`))));
    }
    await expect.poll(() => leases.all.length, POLL).toBe(2000);
    expect(new Set(leases.ids()).size).toBe(2000);
  });

  // Alone, since its replicas share this event loop with the other tests.
  test.sequential("an outage longer than the takeover time costs no lease, whoever is back first", async ({
    rig,
    expect,
  }) => {
    const place = { ...rig.place(), takeoverMs: 2 * TAKEOVER_MS };
    const cables = [await rig.cable(), await rig.cable()];
    const [holder, other] = await Promise.all(cables.map(({ url }) => rig.store({ ...place, url })));
    await holder.insert(taskOf("a"));
    const lease = await (await leasesOf(holder)).next();
    const taken = await leasesOf(other);
    const steady = `SELECT FROM replicas WHERE steady_since < now() - interval '${TAKEOVER_MS} ms'`;
    await expect.poll(() => rig.sql(place, steady), { ...POLL, interval: 200 }).toHaveLength(2);
    for (const cable of cables) cable.cut();
    await expect(lease.saveSteps(step("k", "v"))).rejects.toMatchObject({ code: "store_unavailable" });
    await delay(place.takeoverMs); // the outage
    cables[1].mend();
    await expect.poll(() => succeeds(other.ping()), POLL).toBe(true);
    cables[0].mend();
    await expect.poll(() => succeeds(holder.ping()), POLL).toBe(true);
    await lease.saveSteps(step("k", "v"));
    expect([lease.signal.aborted, taken.all]).toEqual([false, []]);
  });
});
