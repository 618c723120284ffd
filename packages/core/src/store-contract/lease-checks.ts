import { deepStrictEqual as equal, fail, rejects } from "node:assert";
import { AsyncLocalStorage } from "node:async_hooks";
import type { TaskState } from "../store/store.js";
import { AWKWARD, type Checks, type ContractTask, idsOf, leasesOf, step, taskOf, to, until } from "./fixtures.js";

const unending = () => ({ concurrency: 9, signal: new AbortController().signal });

/** Handing out work, and what a lease reads and writes. */
export const leaseChecks: Checks = {
  async "any text survives, in content and in names"(store) {
    const long = String.fromCodePoint(...Array.from({ length: 3000 }, (_, n) => 0x4e00 + ((n * 7919) % 20_000)));
    const names = [AWKWARD, "\ud800", "\ud801", "\ufffd", "😀".repeat(200), long, `${long}!`];
    const leases = await leasesOf(store);
    for (const [n, name] of names.entries()) {
      const task = taskOf(`t${n}`, { contextId: name, owner: name, text: name });
      await store.insert(task, { receipt: { messageId: name, digest: name } });
      const first = await leases.next();
      await first.saveSteps(step(AWKWARD, name));
      await first.finish("submitted", { memory: name });
      const second = await leases.next();
      equal([second.task, [...second.steps], second.memory], [task, [[AWKWARD, name]], name]);
      equal(await store.list({ owner: name, contextId: name, limit: 9 }), { tasks: [task], total: 1, more: false });
      equal(await store.receipt(name, name), { messageId: name, digest: name, taskId: task.id });
      equal(await store.get(name), undefined);
    }
  },

  async "owners take turns, and each one's tasks keep their order"(store) {
    for (const id of ["a1", "a2", "a3", "a4", "b1", "b2", "c1"])
      await store.insert(taskOf(id, { owner: id.slice(0, 1) }));
    const leases = await leasesOf(store, 1);
    for (let left = 7; left > 0; left--) await (await leases.next()).finish();
    equal(leases.ids(), ["a1", "b1", "c1", "a2", "b2", "a3", "a4"]);
  },

  async "two owners of one conversation id have their own memory, order and lease"(store) {
    const leases = await leasesOf(store);
    const owners = ["alice", "bob", ""];
    for (const turn of [1, 2]) {
      for (const owner of owners) await store.insert(taskOf(`${owner}${turn}`, { contextId: "c", owner }));
    }
    const first = await Promise.all(owners.map(leases.next));
    equal(leases.ids().sort(), ["1", "alice1", "bob1"]);
    for (const lease of first) await lease.finish("completed", { memory: `of ${lease.task.owner}` });
    for (const { task, memory } of await Promise.all(owners.map(leases.next))) equal(memory, `of ${task.owner}`);
    equal(idsOf((await store.list({ owner: "bob", contextId: "c", limit: 9 })).tasks), ["bob2", "bob1"]);
  },

  async "a conversation's memory outlives its tasks, until it is idle with none open"(store) {
    const leases = await leasesOf(store);
    const turn = async (id: string, state: TaskState, updatedAt: number, memory?: string) => {
      await store.insert(taskOf(id, { contextId: "c", updatedAt }));
      const lease = await leases.next();
      await lease.update(() => undefined, { memory: "never written" });
      await lease.finish(state, { memory });
      return lease.memory;
    };
    equal(await turn("a", "completed", 5, "one"), undefined);
    await store.prune({ tasksBefore: 99, conversationsBefore: 5 });
    equal(await turn("b", "input-required", 5), "one");
    await store.prune({ tasksBefore: 99, conversationsBefore: 99 });
    await store.update("b", to("canceled"));
    equal(await turn("c", "completed", 1), "one");
    // Retention may pass over a conversation at the moment that it is being written.
    let n = 0;
    await until(async () => {
      await store.prune({ tasksBefore: 0, conversationsBefore: 99 });
      return (await turn(`d${n++}`, "completed", 5)) === undefined;
    });
  },

  async "runs a conversation's tasks one at a time and oldest first, beside other conversations"(store) {
    for (const id of ["z", "y", "x", "w"]) await store.insert(taskOf(id, { contextId: "c" }));
    const leases = await leasesOf(store);
    const z = await leases.next();
    await z.update(to("input-required"));
    await store.update("x", to("canceled"));
    await store.insert(taskOf("other"));
    equal((await leases.next()).task.id, "other");
    z.end();
    const y = await leases.next();
    await store.update("z", to("working"));
    await y.finish();
    await (await leases.next()).finish();
    await leases.next();
    equal(leases.ids(), ["z", "other", "y", "z", "w"]);
  },

  async "hands a task out again if it is still runnable, whether its handler returned or threw"(store) {
    const leases = await leasesOf(store);
    await store.insert(taskOf("a"));
    const first = await leases.next();
    for (const text of ["old", "new"]) await first.saveSteps(step("k", text));
    await first.update(to("working"), step("gone", "soon"));
    await first.update(() => undefined, step("k", "never written"));
    await first.saveSteps(step("gone", ""));
    first.fail(new Error("no"));
    (await leases.next()).end();
    equal([...(await leases.next()).steps], [["k", "new"]]);
  },

  async "waits before it hands out a task whose handler wrote it and then threw"(store) {
    let hasWaited = false;
    const seen: boolean[] = [];
    await store.insert(taskOf("a"));
    await store.work(async (lease) => {
      const isFirst = seen.push(hasWaited) === 1;
      await lease.update(to(isFirst ? "working" : "completed"));
      if (!isFirst) return;
      setTimeout(() => {
        hasWaited = true;
      });
      throw new Error("no");
    }, unending());
    await until(() => seen.length >= 2);
    equal(seen, [false, true]);
  },

  async "holds no more leases than its concurrency, and takes none once told to stop"(store) {
    const leases = await leasesOf(store, 2);
    for (const id of "abcde") await store.insert(taskOf(id));
    const [a, b] = [await leases.next(), await leases.next()];
    await a.saveSteps(step("k", "v"));
    equal(leases.all.length, 2);
    await a.finish();
    const c = await leases.next();
    leases.stop();
    await b.finish();
    await c.finish();
    await store.insert(taskOf("f"));
    equal([leases.all.length, (await store.count()).submitted], [3, 3]);
  },

  async "a lease changes its task as others have left it"(store) {
    await store.insert(taskOf("a", { n: 0 }));
    const lease = await (await leasesOf(store)).next();
    const addOne = (task: ContractTask) => ({ ...task, n: Number(task.n) + 1 });
    await Promise.all([1, 2, 3].flatMap(() => [lease.update(addOne), store.update("a", addOne)]));
    await store.update("a", addOne);
    equal((await lease.update((task) => (task.n === 7 ? addOne(task) : undefined))).n, 8);
    await store.update("a", addOne);
    equal((await lease.update((task) => (task.n === 9 ? addOne(task) : fail("It saw an old task.")))).n, 10);
  },

  async "once a task has ended, its lease writes no step but may still change it"(store) {
    const leases = await leasesOf(store);
    await store.insert(taskOf("a"));
    const lease = await leases.next();
    await store.update("a", to("canceled"));
    await rejects(lease.saveSteps(step("k", "v")), { code: "lease_lost" });
    equal(await lease.update((task) => ({ ...task, bill: 5 })), taskOf("a", { state: "canceled", bill: 5 }));
  },

  async "a run inherits no context from the request that stored its task"(store) {
    const request = new AsyncLocalStorage<string>();
    const seen: unknown[] = [];
    await store.work(async (lease) => {
      seen.push(request.getStore());
      await lease.update(to("completed"));
    }, unending());
    for (const id of "abc") await request.run("secret", () => store.insert(taskOf(id)));
    await until(() => seen.length >= 3);
    equal(seen, [undefined, undefined, undefined]);
  },
};
