import { inspect } from "node:util";
import { describe } from "vitest";
import { inspected, OPEN_IN_FORMAT_1 } from "../../../tests/durability/test/inspected.js";
import { PostgresStore } from "../src/index.js";
import { needsPostgres, silent, taskOf, test } from "./rig.js";

const formatOf = async (rig, place) => (await rig.sql(place, "SELECT version FROM bradk_format"))[0].version;

describe("PostgresStore's options", () => {
  test("a bad one is refused without showing the password", ({ expect }) => {
    const url = "postgres://u:hunter2@127.0.0.1:1/db";
    const bad = [
      ...[
        "mysql://u:hunter2@127.0.0.1/db",
        "postgres://u:12/hunter2@127.0.0.1/db",
        "postgres://u:a@b#hunter2@127.0.0.1",
        "postgres://u:hunter2@127.0.0.1:x/db",
        "hunter2",
      ].map((url) => ({ url })),
      ...[{ schema: 'a"; --' }, { schema: "Upper" }, { poolSize: 0 }, { takeoverMs: Number.NaN }].map((rest) => ({
        url,
        ...rest,
      })),
    ];
    for (const options of bad) {
      const refusal = { code: "invalid_config", message: expect.not.stringContaining("hunter2") };
      expect(() => new PostgresStore(options)).toThrow(expect.objectContaining(refusal));
    }
  });
});

describe.concurrent("opening", needsPostgres, () => {
  test("says why it cannot open, without the password", async ({ rig, expect }) => {
    const cable = await rig.cable();
    const url = Object.assign(new URL(cable.url), { username: "bradk_nobody", password: "hunter2" }).href;
    const open = () => new PostgresStore({ url }).open({ logger: silent }).catch((error) => error);
    const refused = await open();
    cable.cut();
    const down = await open();
    expect([refused.code, down.code]).toEqual(["invalid_config", "store_unavailable"]);
    expect(down.message).toContain(`Postgres at ${new URL(url).host}/`);
    expect(inspect([refused, down], { depth: 20, showHidden: true })).not.toContain("hunter2");
  });

  test("replicas that start together migrate once, and all work", async ({ rig, expect }) => {
    const place = rig.place();
    const stores = await Promise.all(Array.from({ length: 6 }, () => rig.store(place)));
    await Promise.all(stores.map((store, n) => store.insert(taskOf(`t${n}`))));
    expect(await stores[0].count()).toMatchObject({ submitted: 6 });
    expect(await rig.sql(place, "SELECT * FROM bradk_format")).toEqual([{ version: 2 }]);
  });

  test("leaves alone a schema that holds other tables", async ({ rig, expect }) => {
    const place = rig.place();
    await rig.sql(place, `CREATE SCHEMA ${place.schema} CREATE TABLE tasks (id int)`);
    await expect(rig.store(place)).rejects.toThrow("holds tables that are not bradk's");
    expect(await rig.sql(place, `SELECT FROM pg_tables WHERE schemaname = '${place.schema}'`)).toHaveLength(1);
  });

  test("refuses a schema that is named with one of SQL's own words", async ({ rig, expect }) => {
    const refusal = { code: "invalid_config", message: expect.stringContaining("reserved word") };
    await expect(rig.store({ ...rig.place(), schema: "default" })).rejects.toMatchObject(refusal);
    expect(await rig.sql({}, "SELECT FROM pg_namespace WHERE nspname = 'default'")).toEqual([]);
  });

  test("a newer format is refused, untouched", async ({ rig, expect }) => {
    const place = rig.place();
    const store = await rig.store(place);
    await store.insert(taskOf("a"));
    await store.close();
    await rig.sql(place, "UPDATE bradk_format SET version = 99");
    const tables = ["bradk_format", "tasks", "conversations", "replicas", "job"];
    const contents = () => Promise.all(tables.map((table) => rig.sql(place, `SELECT * FROM ${table}`)));
    const before = await contents();
    const message = expect.stringMatching(/has format 99.*left untouched\. Upgrade/);
    await expect(rig.store(place)).rejects.toMatchObject({ code: "store_incompatible", message });
    expect(await contents()).toEqual(before);
  });

  test("format 1's replicas are not migrated from under", async ({ rig, expect }) => {
    const place = { ...(await rig.format1()), takeoverMs: 600_000 };
    // The connections of another schema's store stand in for the old replica's.
    const other = rig.place();
    const running = await rig.store(other);
    await rig.sql(place, `INSERT INTO replicas SELECT * FROM ${other.schema}.replicas`);
    const refusal = { code: "store_locked", message: expect.stringContaining("Stop them all") };
    await expect(rig.store(place)).rejects.toMatchObject(refusal);
    expect(await formatOf(rig, place)).toBe(1);
    await running.close();
    await expect
      .poll(() => rig.store(place).then(() => formatOf(rig, place)), { timeout: 30_000, interval: 50 })
      .toBe(2);
  });
});

describe.concurrent("inspecting", needsPostgres, () => {
  test("reads format 1, and leaves it so", async ({ rig, expect }) => {
    const place = await rig.format1();
    expect(await inspected(new PostgresStore(place))).toEqual(OPEN_IN_FORMAT_1);
    expect(await formatOf(rig, place)).toBe(1);
  });

  test("creates no store where there is none", async ({ rig, expect }) => {
    const place = rig.place();
    expect(await inspected(new PostgresStore(place))).toEqual([]);
    expect(await rig.sql({}, `SELECT FROM pg_namespace WHERE nspname = '${place.schema}'`)).toEqual([]);
  });
});
