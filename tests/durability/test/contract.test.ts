import { AsyncLocalStorage } from "node:async_hooks";
import { describe, expect } from "vitest";
import { checkpointOf, leasesOf, putCheckpoint, taskOf, to } from "./leases.js";
import { AWKWARD, test as base, DURABLE, needs, STORES } from "./with-rig.js";

const code = (code) => ({ code });
const ids = (tasks) => tasks.map(({ id }) => id);

for (const type of STORES) {
  const test = base.extend({ store: async ({ rig }, use) => use(await rig.store(rig.place(type))) });

  describe(`the store contract: ${type}`, needs(type), () => {
    test("keeps a task whole, and changes it", async ({ store }) => {
      const task = taskOf("a", { updatedAt: 1_800_000_000_123, nested: { list: [1, null, "x"] } });
      await store.ping();
      await store.insert(task);
      expect(await store.get("a")).toEqual(task);
      expect(await store.update("a", to("working"))).toEqual({ ...task, state: "working" });
      expect(await store.update("a", () => undefined)).toEqual({ ...task, state: "working" });
      expect([await store.get("b"), await store.update("b", to("working"))]).toEqual([undefined, undefined]);
    });

    test("a change that throws writes nothing, and harms no write beside it", async ({ store }) => {
      await store.insert(taskOf("a"));
      const problem = new Error("no");
      const refuse = () => {
        throw problem;
      };
      const receipt = { messageId: "m", digest: "d" };
      const results = await Promise.allSettled([
        store.insert(taskOf("b")),
        store.update("a", refuse, { receipt }),
        store.insert(taskOf("c")),
      ]);
      expect(results.map((result) => result.reason)).toEqual([undefined, problem, undefined]);
      expect(await store.receipt("", "m")).toBeUndefined();
      expect(await store.count()).toMatchObject({ submitted: 3 });
    });

    test("changes made at once lose nothing", async ({ store }) => {
      await store.insert(taskOf("a", { n: 0 }));
      await Promise.all(Array.from({ length: 40 }, () => store.update("a", (task) => ({ ...task, n: task.n + 1 }))));
      expect((await store.get("a")).n).toBe(40);
    });

    test("any text survives, in content and in names", async ({ store }) => {
      const long = Array.from({ length: 3000 }, (_, n) => String.fromCodePoint(0x4e00 + ((n * 7919) % 20_000))).join(
        "",
      );
      const names = [AWKWARD, "\ud800", "\ud801", "\ufffd", "😀".repeat(200), long, `${long}!`];
      const leases = await leasesOf(store);
      for (const [n, name] of names.entries()) {
        const task = taskOf(`t${n}`, { contextId: name, owner: name, text: name });
        await store.insert(task, { receipt: { messageId: name, digest: name } });
        const first = await leases.next();
        await first.saveStep(AWKWARD, name);
        await first.checkpointer.putWrites(await putCheckpoint(first, name, { note: name }), [["value", name]], "node");
        await first.update(to("submitted"), { memory: name });
        first.end();
        const second = await leases.next();
        expect([second.task, [...second.steps], second.memory]).toEqual([task, [[AWKWARD, name]], name]);
        expect(await checkpointOf(second)).toMatchObject({
          checkpoint: { channel_values: { value: name } },
          pendingWrites: [["node", "value", name]],
        });
        expect(await store.list({ owner: name, contextId: name, limit: 9 })).toEqual({ tasks: [task], total: 1 });
        expect(await store.receipt(name, name)).toEqual({ messageId: name, digest: name, taskId: task.id });
        expect(await store.get(name)).toBeUndefined();
      }
    });

    test("two owners of one conversation id have their own memory, order and lease", async ({ store }) => {
      const leases = await leasesOf(store);
      const owners = ["alice", "bob", ""];
      for (const turn of [1, 2]) {
        for (const owner of owners) await store.insert(taskOf(`${owner}${turn}`, { contextId: "c", owner }));
      }
      const first = await Promise.all(owners.map(leases.next));
      expect(leases.ids().sort()).toEqual(["1", "alice1", "bob1"]);
      for (const lease of first) await lease.finish("completed", { memory: `of ${lease.task.owner}` });
      for (const { task, memory } of await Promise.all(owners.map(leases.next)))
        expect(memory).toBe(`of ${task.owner}`);
      expect(ids((await store.list({ owner: "bob", contextId: "c", limit: 9 })).tasks)).toEqual(["bob2", "bob1"]);
    });

    test("a message is taken once per owner, and a second taking writes nothing", async ({ store }) => {
      const receipt = { messageId: "m", digest: "d" };
      const twins = await Promise.allSettled(["a", "b"].map((id) => store.insert(taskOf(id), { receipt })));
      expect(twins.map((twin) => twin.reason?.code).sort()).toEqual(["duplicate_message", undefined]);
      const { taskId } = await store.receipt("", "m");
      expect(ids((await store.list({ owner: "", limit: 9 })).tasks)).toEqual([taskId]);
      await expect(store.update(taskId, to("failed"), { receipt })).rejects.toMatchObject(code("duplicate_message"));
      expect((await store.get(taskId)).state).toBe("submitted");
      await store.insert(taskOf("c", { owner: "bob" }), { receipt });
      expect(await store.receipt("bob", "m")).toMatchObject({ taskId: "c" });
    });

    test("lists an owner's tasks by filter and page", async ({ store }) => {
      await store.insert(taskOf("a", { contextId: "c", updatedAt: 5, state: "completed" }));
      await store.insert(taskOf("B", { contextId: "c", updatedAt: 5, state: "input-required" }));
      await store.insert(taskOf("c", { updatedAt: 9 }));
      await store.insert(taskOf("d", { updatedAt: 2 }));
      await store.insert(taskOf("e", { owner: "bob" }));
      const list = async (query) => {
        const { tasks, total } = await store.list({ owner: "", limit: 9, ...query });
        return [ids(tasks).join(""), total];
      };
      expect(await list({})).toEqual(["caBd", 4]);
      expect(await list({ limit: 2 })).toEqual(["ca", 4]);
      expect(await list({ after: { updatedAt: 5, id: "a" } })).toEqual(["Bd", 4]);
      expect(await list({ after: { updatedAt: 2, id: "d" } })).toEqual(["", 4]);
      expect(await list({ contextId: "c" })).toEqual(["aB", 2]);
      expect(await list({ contextId: "c", states: ["input-required"] })).toEqual(["B", 1]);
      expect(await list({ states: ["completed", "submitted"], updatedSince: 5 })).toEqual(["ca", 2]);
      expect(await list({ states: [] })).toEqual(["", 0]);
      expect(await list({ contextId: "of e" })).toEqual(["", 0]);
    });

    test("counts open tasks, and finds those that are due", async ({ store }) => {
      const states = ["submitted", "working", "input-required", "auth-required", "completed"];
      for (const [n, state] of states.entries()) await store.insert(taskOf(`t${n}`, { state, dueAt: 50 - 10 * n }));
      expect(await store.count()).toEqual({ submitted: 1, working: 1, waiting: 2 });
      expect([ids(await store.due(30, 9)), ids(await store.due(30, 1))]).toEqual([["t4", "t3", "t2"], ["t4"]]);
      await store.update("t3", to("failed", { dueAt: undefined }));
      expect([ids(await store.due(30, 9)), (await store.count()).waiting]).toEqual([["t4", "t2"], 1]);
    });

    test("prunes only ended tasks that are old and need nothing more", async ({ store }) => {
      await store.insert(taskOf("old", { state: "completed" }), { receipt: { messageId: "m", digest: "d" } });
      await store.insert(taskOf("new", { state: "completed", updatedAt: 10 }));
      await store.insert(taskOf("due", { state: "failed", dueAt: 99 }));
      await store.insert(taskOf("waiting", { state: "input-required" }));
      await store.insert(taskOf("queued"));
      await Promise.all(Array.from({ length: 520 }, (_, n) => store.insert(taskOf(`t${n}`, { state: "canceled" }))));
      await store.prune({ tasksBefore: 10, conversationsBefore: 0 });
      expect(ids((await store.list({ owner: "", limit: 9 })).tasks).sort()).toEqual([
        "due",
        "new",
        "queued",
        "waiting",
      ]);
      expect(await store.receipt("", "m")).toBeUndefined();
    });

    test("a conversation's memory outlives its tasks, until it is idle with none open", async ({ store }) => {
      const leases = await leasesOf(store);
      const turn = async (id, state, options) => {
        await store.insert(taskOf(id, { contextId: "c", updatedAt: 5 }));
        const lease = await leases.next();
        await lease.update(() => undefined, { memory: "never written" });
        await lease.finish(state, options);
        return lease.memory;
      };
      expect(await turn("a", "completed", { memory: "one" })).toBeUndefined();
      await store.prune({ tasksBefore: 99, conversationsBefore: 5 });
      expect(await turn("b", "input-required")).toBe("one");
      await store.prune({ tasksBefore: 99, conversationsBefore: 99 });
      await store.update("b", to("canceled"));
      await store.insert(taskOf("c", { contextId: "c" }));
      const lease = await leases.next();
      expect(lease.memory).toBe("one");
      await lease.finish();
      // Retention passes over a conversation at the moment that it is being written.
      let n = 0;
      const afterPruning = async () => {
        await store.prune({ tasksBefore: 0, conversationsBefore: 99 });
        return turn(`d${n++}`, "completed");
      };
      await expect.poll(afterPruning).toBeUndefined();
    });

    test("runs a conversation's tasks one at a time and oldest first, beside other conversations", async ({
      store,
    }) => {
      for (const id of ["z", "y", "x", "w"]) await store.insert(taskOf(id, { contextId: "c" }));
      const leases = await leasesOf(store);
      const z = await leases.next();
      await z.update(to("input-required"));
      await store.update("x", to("canceled"));
      await store.insert(taskOf("other"));
      expect((await leases.next()).task.id).toBe("other");
      z.end();
      const y = await leases.next();
      await store.update("z", to("working"));
      await y.finish();
      await (await leases.next()).finish();
      await leases.next();
      expect(leases.ids()).toEqual(["z", "other", "y", "z", "w"]);
    });

    test("hands a task out again if it is still runnable, whether its handler returned or threw", async ({ store }) => {
      const leases = await leasesOf(store);
      await store.insert(taskOf("a"));
      const first = await leases.next();
      await Promise.all([first.saveStep("k", "old"), first.saveStep("k", "new")]);
      first.fail(new Error("no"));
      (await leases.next()).end();
      expect([...(await leases.next()).steps]).toEqual([["k", "new"]]);
    });

    test("waits before it hands out a task whose handler wrote it and then threw", async ({ store }) => {
      let [runs, hasWaited] = [0, false];
      const seen = [];
      const handler = async (lease) => {
        seen.push(hasWaited);
        await lease.update(to(++runs === 1 ? "working" : "completed"));
        if (runs > 1) return;
        setTimeout(() => {
          hasWaited = true;
        });
        throw new Error("no");
      };
      await store.insert(taskOf("a"));
      await store.work(handler, { concurrency: 9, signal: new AbortController().signal });
      await expect.poll(() => seen).toEqual([false, true]);
    });

    test("holds no more leases than its concurrency, and takes none once told to stop", async ({ store }) => {
      const leases = await leasesOf(store, 2);
      for (const id of "abcde") await store.insert(taskOf(id));
      const [a, b] = [await leases.next(), await leases.next()];
      await a.saveStep("k", "v");
      expect(leases.all).toHaveLength(2);
      await a.finish();
      const c = await leases.next();
      leases.stop();
      await b.finish();
      await c.finish();
      await store.insert(taskOf("f"));
      expect([leases.all.length, (await store.count()).submitted]).toEqual([3, 3]);
    });

    test("once a task has ended, its lease writes no step but may still change it", async ({ store }) => {
      const leases = await leasesOf(store);
      await store.insert(taskOf("a"));
      const lease = await leases.next();
      await store.update("a", to("canceled"));
      await expect(lease.saveStep("k", "v")).rejects.toMatchObject(code("lease_lost"));
      expect(await lease.update((task) => ({ ...task, bill: 5 }))).toMatchObject({ state: "canceled", bill: 5 });
    });

    test("a run inherits no context from the request that stored its task", async ({ store }) => {
      const request = new AsyncLocalStorage();
      const seen = [];
      const handler = async (lease) => {
        seen.push(request.getStore());
        await lease.update(to("completed"));
      };
      await store.work(handler, { concurrency: 9, signal: new AbortController().signal });
      for (const id of "abc") await request.run("secret", () => store.insert(taskOf(id)));
      await expect.poll(() => seen).toEqual([undefined, undefined, undefined]);
    });
  });
}

for (const type of DURABLE) {
  describe(`the contract of durable stores: ${type}`, needs(type), () => {
    base("closing gives up its leases, and the next process goes on from all that was written", async ({ rig }) => {
      const place = { ...rig.place(type), takeoverMs: 600_000 };
      const store = await rig.store(place);
      await store.insert(taskOf("a"));
      const before = await (await leasesOf(store)).next();
      await before.saveStep("k", "v");
      await putCheckpoint(before, new Map([[1, 2]]));
      await before.update(to("working"), { memory: "m" });
      await store.close();
      expect(before.signal.reason).toMatchObject(code("lease_lost"));
      await expect(before.saveStep("k", "late")).rejects.toMatchObject(code("lease_lost"));
      await expect(store.get("a")).rejects.toMatchObject(code("store_unavailable"));

      const after = await (await leasesOf(await rig.store(place))).next();
      expect([after.task.state, [...after.steps], after.memory]).toEqual(["working", [["k", "v"]], "m"]);
      expect((await checkpointOf(after)).checkpoint.channel_values).toEqual({ value: new Map([[1, 2]]) });
    });

    base("a task's steps and checkpoints go when it ends, and cannot come back", async ({ rig }) => {
      const place = rig.place(type);
      const store = await rig.store(place);
      await store.insert(taskOf("a"));
      const lease = await (await leasesOf(store)).next();
      const tables = [
        "steps",
        "checkpoints",
        ...(type === "sqlite" ? ["channels", "writes"] : ["checkpoint_blobs", "checkpoint_writes"]),
      ];
      const rows = () =>
        Promise.all(tables.map(async (table) => (await rig.sql(place, `SELECT 1 FROM ${table}`)).length));
      await lease.saveStep("k", "v");
      const saved = await putCheckpoint(lease, "v");
      await lease.checkpointer.putWrites(saved, [["value", "w"]], "node");
      expect(await rows()).toEqual([1, 1, 1, 1]);
      await store.update("a", to("canceled"));
      await expect(putCheckpoint(lease, "v")).rejects.toMatchObject(code("lease_lost"));
      await expect(lease.checkpointer.putWrites(saved, [["value", "w"]], "node")).rejects.toMatchObject(
        code("lease_lost"),
      );
      expect(await rows()).toEqual([0, 0, 0, 0]);
    });

    base("a newer format is refused, untouched", async ({ rig }) => {
      const place = rig.place(type);
      const store = await rig.store(place);
      await store.insert(taskOf("a"));
      await store.close();
      await rig.sql(place, type === "sqlite" ? "PRAGMA user_version = 99" : "UPDATE bradk_format SET version = 99");
      const version = type === "sqlite" ? "pragma_user_version" : "bradk_format";
      const tables = [
        version,
        "tasks",
        "conversations",
        ...(type === "sqlite" ? ["sqlite_master"] : ["replicas", "job"]),
      ];
      const contents = () => Promise.all(tables.map((table) => rig.sql(place, `SELECT * FROM ${table}`)));
      const before = await contents();
      const message = expect.stringMatching(/has format 99.*left untouched\. Upgrade/);
      await expect(rig.store(place)).rejects.toMatchObject({ code: "store_incompatible", message });
      expect(await contents()).toEqual(before);
    });
  });
}
