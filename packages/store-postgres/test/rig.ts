import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import pg from "pg";
import { test as base } from "vitest";
import { FIXTURE_SCHEMA, fixturePath } from "../../../tests/durability/src/fixtures.js";
import { Cable } from "../../../tests/durability/src/rig/cable.js";
import { silent } from "../../core/src/store-contract/fixtures.js";
import { PostgresStore } from "../src/index.js";

export {
  AWKWARD,
  leasesOf,
  silent,
  step,
  taskOf,
  to,
} from "../../core/src/store-contract/fixtures.js";

/** Never DATABASE_URL, which may be a real one. */
export const DATABASE_URL = process.env.BRADK_TEST_DATABASE_URL ?? "";
export const needsPostgres = { skip: !DATABASE_URL };
/** Short, so that tests need not wait for the default. */
export const TAKEOVER_MS = 2000;

/** Makes throwaway schemas and stores, and removes them again. */
export class Rig {
  #cleanups = [];

  /** Adds to what `close` does, last first. */
  defer(cleanup) {
    this.#cleanups.unshift(cleanup);
  }

  async close() {
    for (const cleanup of this.#cleanups) await cleanup();
  }

  /** The options of a store whose schema does not exist yet. */
  place() {
    const schema = `bradk_test_${randomBytes(6).toString("hex")}`;
    this.defer(() => this.sql({}, `DROP SCHEMA IF EXISTS ${schema} CASCADE`));
    return { url: DATABASE_URL, schema, poolSize: 4, takeoverMs: TAKEOVER_MS };
  }

  /** A place that holds format 1's fixture. */
  async format1() {
    const place = this.place();
    await this.sql({}, readFileSync(fixturePath("format-1.sql"), "utf8").replaceAll(FIXTURE_SCHEMA, place.schema));
    return place;
  }

  async store(place) {
    const store = new PostgresStore(place);
    await store.open({ logger: silent });
    this.defer(() => store.close());
    return store;
  }

  /** Runs a statement behind the store's back. */
  async sql({ schema = "public" }, statement) {
    const client = new pg.Client({ connectionString: DATABASE_URL, options: `-c search_path=${schema}` });
    await client.connect();
    const { rows } = await client.query(statement).finally(() => client.end());
    return rows;
  }

  async cable() {
    const cable = await new Cable(new URL(DATABASE_URL)).start();
    this.defer(() => cable.close());
    return cable;
  }
}

export const test = base.extend({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern
  rig: async ({}, use) => {
    const rig = new Rig();
    await use(rig);
    await rig.close();
  },
});
