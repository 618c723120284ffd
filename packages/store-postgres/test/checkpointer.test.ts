import { emptyCheckpoint, INTERRUPT } from "@langchain/langgraph-checkpoint";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import { describe } from "vitest";
import { leasesOf, needsPostgres, putCheckpoint, taskOf, test, to } from "./rig.js";

const TABLES = ["checkpoints", "checkpoint_blobs", "checkpoint_writes"];
const rowsOf = (rig, place, tables) =>
  Promise.all(tables.map((table) => rig.sql(place, `SELECT * FROM ${table} t ORDER BY t::text`)));

async function leased(rig) {
  const place = rig.place();
  const store = await rig.store(place);
  await store.insert(taskOf("a"));
  return { place, store, lease: await (await leasesOf(store)).next() };
}

describe.concurrent("a lease's checkpointer", needsPostgres, () => {
  test("stores the same rows as LangGraph's own, and deletes the same", async ({ rig, expect }) => {
    const { place, lease } = await leased(rig);
    const theirPlace = rig.place();
    const theirs = PostgresSaver.fromConnString(theirPlace.url, theirPlace);
    rig.defer(() => theirs.end());
    await theirs.setup();
    const versions = { text: 1.5, bytes: 2, emptied: 3 };
    const values = { text: "é", bytes: new Uint8Array([0, 255]) };
    const first = { ...emptyCheckpoint(), channel_values: values, channel_versions: versions };
    const second = emptyCheckpoint();
    const both = async (work) => {
      for (const saver of [lease.checkpointer, theirs]) await work(saver);
      const rows = await rowsOf(rig, place, TABLES);
      expect(rows).toEqual(await rowsOf(rig, theirPlace, TABLES));
      return rows.map(({ length }) => length);
    };
    const write = async (saver) => {
      await saver.put({ configurable: { thread_id: "other" } }, first, {}, {});
      // The second round repeats each write, which replaces some rows and leaves others.
      for (const step of [1, 2]) {
        const start = { configurable: { thread_id: "a", checkpoint_ns: "inner" } };
        const saved = await saver.put(start, { ...first, ts: `${step}` }, { source: "loop", step }, versions);
        await saver.putWrites(
          saved,
          [
            ["text", step],
            ["text", "again"],
          ],
          "node",
          "path",
        );
        await saver.putWrites(
          saved,
          [
            [INTERRUPT, 0],
            [INTERRUPT, step],
          ],
          "node",
        );
        await saver.putWrites(
          saved,
          [
            [INTERRUPT, step],
            ["text", step],
          ],
          "mixed",
        );
        await saver.put(saved, second, { parents: { "": "p" } }, {});
      }
    };
    expect(await both(write)).toEqual([3, 3, 5]);
    expect(await both((saver) => saver.deleteThread("a"))).toEqual([1, 0, 0]);
  });

  test("a task's steps and checkpoints go when it ends, and cannot come back", async ({ rig, expect }) => {
    const { place, store, lease } = await leased(rig);
    const counts = async () => (await rowsOf(rig, place, ["steps", ...TABLES])).map(({ length }) => length);
    await lease.saveStep("k", "v");
    const saved = await putCheckpoint(lease, "v");
    const putWrites = () => lease.checkpointer.putWrites(saved, [["value", "w"]], "node");
    await putWrites();
    expect(await counts()).toEqual([1, 1, 1, 1]);
    await store.update("a", to("canceled"));
    await expect(putCheckpoint(lease, "v")).rejects.toMatchObject({ code: "lease_lost" });
    await expect(putWrites()).rejects.toMatchObject({ code: "lease_lost" });
    await expect(lease.checkpointer.deleteThread("a")).rejects.toMatchObject({ code: "lease_lost" });
    expect(await counts()).toEqual([0, 0, 0, 0]);
  });
});
