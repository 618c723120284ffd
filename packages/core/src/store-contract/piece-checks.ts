import { deepStrictEqual as equal, rejects } from "node:assert";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Holder, Store } from "../store/store.js";
import { AWKWARD, type Checks, type ContractTask, leasesOf, step, taskOf, to } from "./fixtures.js";

/** A write by which `holder` takes some pieces and lets others go. Each letter is a hash. */
function holding(holder: Holder, added: string, released = "") {
  return {
    pieces: [{ holder, add: new Map([...added].map((hash) => [hash, AWKWARD + hash])), release: [...released] }],
  };
}

/** The hashes that are left once retention has run with these cutoffs. */
async function kept(store: Store<ContractTask>, tasksBefore = 0, conversationsBefore = 0): Promise<string> {
  await store.prune({ tasksBefore, conversationsBefore });
  await nextTurn();
  const found = await store.pieces([..."abcdef"]);
  for (const [hash, text] of found) equal(text, AWKWARD + hash);
  return [...found.keys()].sort().join("");
}

/** Keeping the pieces of large values. */
export const pieceChecks: Checks = {
  async "each kind of holder keeps its pieces for as long as it lasts"(store) {
    await store.insert(taskOf("t"), holding("task", "a"));
    const lease = await (await leasesOf(store)).next();
    await lease.saveSteps({ ...step("k", "v"), ...holding("steps", "ab") });
    await lease.update(to("working"), holding("checkpoints", "cd"));
    equal(await kept(store), "abcd");
    await lease.update(to("completed"), { memory: "m", ...holding("conversation", "de") });
    equal(await kept(store), "ade");
    equal(await kept(store, 9), "de");
    equal(await kept(store, 9, 9), "");
  },

  async "a piece goes when the last of its holders lets go, however often each has said so"(store) {
    const leases = await leasesOf(store);
    for (const id of "tu") await store.insert(taskOf(id));
    const [first, second] = [await leases.next(), await leases.next()];
    await Promise.all([first, second, first].map((lease) => lease.saveSteps(holding("checkpoints", "ab"))));
    for (const _ of [1, 2]) await first.saveSteps(holding("checkpoints", "c", "abf"));
    equal(await kept(store), "abc");
    await second.saveSteps(holding("checkpoints", "", "a"));
    equal(await kept(store), "bc");
  },

  async "pieces are written with their task, or not at all"(store) {
    const receipt = { messageId: "m", digest: "d" };
    await store.insert(taskOf("t"), { receipt });
    await rejects(store.insert(taskOf("u"), { receipt, ...holding("task", "a") }), { code: "duplicate_message" });
    await store.update("t", () => undefined, holding("task", "b"));
    const late = holding("task", "");
    await store.update("t", (task) => late.pieces[0]?.add.set("c", `${AWKWARD}c`) && task, late);
    equal(await kept(store), "c");
  },
};
