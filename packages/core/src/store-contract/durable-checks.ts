import { deepStrictEqual as equal, ok, rejects } from "node:assert";
import { AWKWARD, type Checks, checkpointOf, leasesOf, putCheckpoint, silent, taskOf, to } from "./fixtures.js";

/** What a store must do whose data outlives the process. */
export const durableChecks: Checks = {
  async "closing gives up its leases, and the next process goes on from all that was written"(store, another) {
    await store.insert(taskOf("a"));
    const before = await (await leasesOf(store)).next();
    await before.saveStep("k", "v");
    await putCheckpoint(before, new Map([[1, 2]]));
    await before.update(to("working"), { memory: "m" });
    await store.close();
    equal(before.signal?.reason?.code, "lease_lost");
    await rejects(before.saveStep("k", "late"), { code: "lease_lost" });
    await rejects(store.get("a"), { code: "store_unavailable" });

    const after = await (await leasesOf(await another.open())).next();
    equal([after.task.state, [...after.steps], after.memory], ["working", [["k", "v"]], "m"]);
    equal((await checkpointOf(after))?.checkpoint.channel_values, { value: new Map([[1, 2]]) });
  },

  async "inspecting reads the open tasks of a store that is in use, and cannot write"(store, another) {
    const inspect = () => another.create().inspect?.({ logger: silent }) ?? [];
    await store.insert(taskOf("a", { owner: "alice" }));
    const lease = await (await leasesOf(store)).next();
    await lease.saveStep(AWKWARD, AWKWARD);
    await putCheckpoint(lease, "saved");
    const task = await lease.update(to("working"), { memory: AWKWARD });
    await store.insert(taskOf("ended", { state: "completed" }));
    await store.insert(taskOf("b", { state: "input-required" }));
    const found = [];
    for await (const open of inspect())
      found.push([open.task, [...open.steps], open.memory, (await checkpointOf(open))?.checkpoint.channel_values]);
    equal(found, [
      [task, [[AWKWARD, AWKWARD]], AWKWARD, { value: "saved" }],
      [await store.get("b"), [], undefined, undefined],
    ]);

    for await (const open of inspect()) {
      await lease.finish();
      ok(await checkpointOf(open), "The task's snapshot did not last.");
      await rejects(putCheckpoint(open, "no"), /cannot/);
      break;
    }
  },
};
