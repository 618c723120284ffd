import { expect, test } from "vitest";
import { MemoryStore } from "../src/spi.js";
import { storeContract } from "../src/store-contract.js";

const contract = storeContract({ durable: false });

for (const { name, run } of contract)
  test(`the store contract: ${name}`, () => expect(run(() => new MemoryStore())).resolves.toBeUndefined());

test("the contract fails a store that ignores receipts", async () => {
  class Forgetful extends MemoryStore {
    insert = (task) => super.insert(task);
  }
  const { run } = contract.find(({ name }) => name.startsWith("a message is taken once"));
  await expect(run(() => new Forgetful())).rejects.toThrow("duplicate_message");
});
