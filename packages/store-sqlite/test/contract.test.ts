import { storeContract } from "@bradk/core/store-contract";
import { expect, test } from "vitest";
import { SqliteStore } from "../src/index.js";
import { newPath } from "./rig.js";

for (const { name, run } of storeContract({ durable: true })) {
  test(name, async () => {
    const path = newPath();
    await expect(run(() => new SqliteStore({ path }))).resolves.toBeUndefined();
  });
}
