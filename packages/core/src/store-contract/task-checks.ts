import { deepStrictEqual as equal, rejects } from "node:assert";
import { PAGE_BYTES, type TaskQuery } from "../store/store.js";
import { type Checks, idsOf, taskOf, to } from "./fixtures.js";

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
    equal(await store.count(), { submitted: 1, working: 1, waiting: 2 });
    equal([idsOf(await store.due(30, 9)), idsOf(await store.due(30, 1))], [["t4", "t3", "t2"], ["t4"]]);
    await store.update("t3", to("failed", { dueAt: undefined }));
    equal([idsOf(await store.due(30, 9)), (await store.count()).waiting], [["t4", "t2"], 1]);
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
