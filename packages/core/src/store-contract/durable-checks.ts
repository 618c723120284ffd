import { deepStrictEqual as equal, rejects } from "node:assert";
import { AWKWARD, type Checks, leasesOf, silent, step, taskOf, to } from "./fixtures.js";

/** What a store must do whose data outlives the process. */
export const durableChecks: Checks = {
  async "closing gives up its leases, and the next process goes on from all that was written"(store, another) {
    await store.insert(taskOf("a"));
    const before = await (await leasesOf(store)).next();
    await before.saveSteps(step("k", "v"));
    await before.update(to("working"), { memory: "m" });
    await store.close();
    equal(before.signal?.reason?.code, "lease_lost");
    await rejects(before.saveSteps(step("k", "late")), { code: "lease_lost" });
    await rejects(store.get("a"), { code: "store_unavailable" });

    const after = await (await leasesOf(await another.open())).next();
    equal([after.task.state, [...after.steps], after.memory], ["working", [["k", "v"]], "m"]);
  },

  async "inspecting reads the open tasks of a store that is in use"(store, another) {
    const inspect = () => another.create().inspect?.({ logger: silent }) ?? [];
    await store.insert(taskOf("a", { owner: "alice" }));
    const lease = await (await leasesOf(store)).next();
    const add = new Map([["hash", AWKWARD]]);
    await lease.saveSteps({ ...step(AWKWARD, AWKWARD), pieces: [{ holder: "steps", add }] });
    const task = await lease.update(to("working"));
    await store.insert(taskOf("ended", { state: "completed" }));
    await store.insert(taskOf("b", { state: "input-required" }));
    const found = [];
    for await (const open of inspect()) found.push([open.task, [...open.steps], await open.pieces(["hash"])]);
    equal(found, [
      [task, [[AWKWARD, AWKWARD]], add],
      [await store.get("b"), [], add],
    ]);
  },
};
