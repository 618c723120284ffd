import { storeContract } from "@bradk/core/store-contract";
import { describe } from "vitest";
import { PostgresStore } from "../src/index.js";
import { needsPostgres, test } from "./rig.js";

describe.concurrent("the store contract", needsPostgres, () => {
  for (const { name, run } of storeContract({ durable: true })) {
    test(name, async ({ rig, expect }) => {
      // No check may pass because a lease ran out.
      const place = { ...rig.place(), takeoverMs: 600_000 };
      await expect(run(() => new PostgresStore(place))).resolves.toBeUndefined();
    });
  }
});
