import { deepStrictEqual as equal, ok, rejects } from "node:assert";
import { ITEM_PAGE } from "../store/items.js";
import { FINAL_STATES, OPEN_STATES, PAGE_BYTES, type TaskCounts, type TaskQuery } from "../store/store.js";
import { AWKWARD, type Checks, idsOf, leasesOf, taskOf, to } from "./fixtures.js";

const receipt = { messageId: "m", digest: "d" };
const reasonsOf = async (writes: Promise<unknown>[]) =>
  (await Promise.allSettled(writes)).map((result) => (result.status === "rejected" ? result.reason : undefined));

/** Keeping, finding and removing tasks. */
export const taskChecks: Checks = {
  async "keeps a task whole, and changes it"(store) {
    const task = taskOf("a", { updatedAt: 1_800_000_000_123, nested: { list: [1, null, "x"] } });
    await store.ping();
    await store.insert(task);
    equal(await store.get("a"), task);
    equal(await store.update("a", to("working")), { ...task, state: "working" });
    equal(await store.update("a", () => undefined), { ...task, state: "working" });
    equal([await store.get("b"), await store.update("b", to("working"))], [undefined, undefined]);
  },

  async "a change that throws writes nothing, and harms no write beside it"(store) {
    await store.insert(taskOf("a"));
    const problem = new Error("no");
    const refuse = () => {
      throw problem;
    };
    const writes = [store.insert(taskOf("b")), store.update("a", refuse, { receipt }), store.insert(taskOf("c"))];
    equal(await reasonsOf(writes), [undefined, problem, undefined]);
    equal(await store.receipt("", "m"), undefined);
    equal((await store.count()).submitted, 3);
  },

  async "changes made at once lose nothing"(store) {
    await store.insert(taskOf("a", { n: 0 }));
    const addOne = () => store.update("a", (task) => ({ ...task, n: Number(task.n) + 1 }));
    await Promise.all(Array.from({ length: 40 }, addOne));
    equal((await store.get("a"))?.n, 40);
  },

  async "a message is taken once per owner, and a second taking writes nothing"(store) {
    const reasons = await reasonsOf(["a", "b"].map((id) => store.insert(taskOf(id), { receipt })));
    equal(reasons.map((reason) => reason?.code).sort(), ["duplicate_message", undefined]);
    const taskId = String((await store.receipt("", "m"))?.taskId);
    equal(idsOf((await store.list({ owner: "", limit: 9 })).tasks), [taskId]);
    await rejects(store.update(taskId, to("failed"), { receipt }), { code: "duplicate_message" });
    equal((await store.get(taskId))?.state, "submitted");
    await store.insert(taskOf("c", { owner: "bob" }), { receipt });
    equal((await store.receipt("bob", "m"))?.taskId, "c");
  },

  async "lists an owner's tasks by filter and page"(store) {
    await store.insert(taskOf("a", { contextId: "c", updatedAt: 5, state: "completed" }));
    await store.insert(taskOf("B", { contextId: "c", updatedAt: 5, state: "input-required" }));
    await store.insert(taskOf("c", { updatedAt: 9 }));
    await store.insert(taskOf("d", { updatedAt: 2 }));
    await store.insert(taskOf("e", { owner: "bob" }));
    const list = async (query: Partial<TaskQuery>) => {
      const { tasks, total, more } = await store.list({ owner: "", limit: 9, ...query });
      return [idsOf(tasks).join("") + (more ? "…" : ""), total];
    };
    equal(await list({}), ["caBd", 4]);
    equal(await list({ limit: 2 }), ["ca…", 4]);
    equal(await list({ limit: 4 }), ["caBd", 4]);
    equal(await list({ after: { updatedAt: 5, id: "a" } }), ["Bd", 4]);
    equal(await list({ after: { updatedAt: 2, id: "d" } }), ["", 4]);
    equal(await list({ contextId: "c" }), ["aB", 2]);
    equal(await list({ contextId: "c", states: ["input-required"] }), ["B", 1]);
    equal(await list({ states: ["completed", "submitted"], updatedSince: 5 }), ["ca", 2]);
    equal(await list({ states: [] }), ["", 0]);
    equal(await list({ contextId: "of e" }), ["", 0]);
  },

  async "cuts a list short at the task that fills its page"(store) {
    const text = "x".repeat(0.6 * PAGE_BYTES);
    for (const id of "abc") await store.insert(taskOf(id, { text }));
    const { tasks, total, more } = await store.list({ owner: "", limit: 9 });
    equal([idsOf(tasks), total, more], [["c", "b"], 3, true]);
  },

  async "counts open tasks, and finds those that are due"(store) {
    const states = ["submitted", "working", "input-required", "auth-required", "completed"] as const;
    for (const [n, state] of states.entries()) await store.insert(taskOf(`t${n}`, { state, dueAt: 50 - 10 * n }));
    equal(await store.count(), { submitted: 1, working: 1, waiting: 2, sleeping: 0 });
    equal([idsOf(await store.due(30, 9)), idsOf(await store.due(30, 1))], [["t4", "t3", "t2"], ["t4"]]);
    await store.update("t3", to("failed", { dueAt: undefined }));
    equal([idsOf(await store.due(30, 9)), (await store.count()).waiting], [["t4", "t2"], 1]);
  },

  async "finds the tasks that are to wake apart from those that are due, and never hands out one that sleeps"(store) {
    const leases = await leasesOf(store);
    await store.insert(taskOf("late", { state: "sleeping", wakeAt: 30 }));
    await store.insert(taskOf("soon", { state: "sleeping", wakeAt: 20, dueAt: 99 }));
    await store.insert(taskOf("due", { state: "failed", dueAt: 1 }));
    equal([idsOf(await store.due(30, 9, "wakeAt")), idsOf(await store.due(30, 9))], [["soon", "late"], ["due"]]);
    equal((await store.count(["sleeping"])).sleeping, 2);
    await store.update("late", to("working", { wakeAt: undefined }));
    await leases.next();
    equal([leases.ids(), idsOf(await store.due(30, 9, "wakeAt"))], [["late"], ["soon"]]);
  },

  async "lists an inbox, and the tasks of all owners"(store) {
    const waiting = { state: "input-required", owner: "al" } as const;
    await store.insert(taskOf("a", { ...waiting, updatedAt: 1 }));
    for (const [n, id] of [..."bcd"].entries())
      await store.insert(taskOf(id, { ...waiting, inbox: AWKWARD, updatedAt: 2 + n }));
    await store.insert(taskOf("e", { owner: "bo", state: "failed", updatedAt: 9 }));
    const list = async (query: Partial<TaskQuery>) => {
      const { tasks, more } = await store.list({ limit: 9, uncounted: true, ...query });
      return idsOf(tasks).join("") + (more ? "…" : "");
    };
    equal([await list({ inbox: "al" }), await list({ inbox: AWKWARD, limit: 2 })], ["a", "dc…"]);
    equal(await list({ inbox: AWKWARD, after: { updatedAt: 3, id: "c" } }), "b");
    await store.update("c", to("working"));
    equal([await list({ inbox: AWKWARD }), await list({ states: OPEN_STATES })], ["db", "dcba"]);
    equal([await list({ states: FINAL_STATES }), await list({})], ["e", "edcba"]);
  },

  async "checked inserts of one owner see each other"(store) {
    await store.insert(taskOf("other", { owner: "bo" }));
    const check = ({ submitted }: TaskCounts) => ok(submitted < 3);
    await reasonsOf([..."abcdefgh"].map((id) => store.insert(taskOf(id, { owner: "al" }), { check })));
    equal((await store.list({ owner: "al", limit: 9 })).total, 3);
  },

  async "adds up an owner's spending with the writes that made it, and starts afresh after its period"(store) {
    const at = Date.now();
    await store.insert(taskOf("a", { owner: "al" }));
    const spend = (at: number) =>
      store.update("a", to("working"), { spent: { tokens: 5, cost: 0.25, at, resetsAt: at + 60_000 } });
    await Promise.all([spend(at), spend(at)]);
    await spend(at + 59_999);
    await store.update("a", () => undefined, { spent: { tokens: 1, cost: 1, at, resetsAt: at } });
    equal(
      [await store.spending("al"), await store.spending("bo")],
      [{ tokens: 15, cost: 0.75, resetsAt: at + 60_000 }, undefined],
    );
    await spend(at + 60_000);
    equal(await store.spending("al"), { tokens: 5, cost: 0.25, resetsAt: at + 120_000 });
  },

  async "keeps items by space, in the order of their keys, until they expire or are erased"(store) {
    const { items } = store;
    const keys = Array.from({ length: ITEM_PAGE + 1 }, (_, n) => `a.${1000 + n}`);
    const body = JSON.stringify(AWKWARD);
    await Promise.all(keys.toReversed().map((key) => items.put({ space: "1", key, owner: AWKWARD, body })));
    await items.put({ space: "1", key: "b", body: "1" });
    await items.put({ space: "1", key: "b", body: "2", person: "al" });
    await items.put({ space: "2", key: "a.1", body: "3", expiresAt: 5 });
    equal(
      await items.scan("1", "a.", "a.g"),
      keys.slice(0, -1).map((key) => ({ key, body })),
    );
    equal(await items.scan("1", String(keys.at(-2)), "a.g"), [{ key: keys.at(-1), body }]);
    await items.delete("1", "a.1000");
    await store.prune({ tasksBefore: 0, conversationsBefore: 0 });
    equal([await items.get("2", "a.1"), await items.get("1", "b")], [undefined, "2"]);
    equal([await items.erase("owner", AWKWARD), await items.erase("person", "al")], [ITEM_PAGE, 1]);
    equal(await items.scan("1", "", "g"), []);
  },

  async "prunes only ended tasks that are old and need nothing more"(store) {
    await store.insert(taskOf("old", { state: "completed" }), { receipt });
    await store.insert(taskOf("new", { state: "completed", updatedAt: 10 }));
    await store.insert(taskOf("due", { state: "failed", dueAt: 99 }));
    await store.insert(taskOf("waiting", { state: "input-required" }));
    await store.insert(taskOf("queued"));
    await Promise.all(Array.from({ length: 520 }, (_, n) => store.insert(taskOf(`t${n}`, { state: "canceled" }))));
    await store.prune({ tasksBefore: 10, conversationsBefore: 0 });
    equal(idsOf((await store.list({ owner: "", limit: 9 })).tasks).sort(), ["due", "new", "queued", "waiting"]);
    equal(await store.receipt("", "m"), undefined);
  },
};
