import { randomBytes } from "node:crypto";
import { MemoryStore } from "@bradk/core/spi";
import { TestClient } from "@bradk/testing";
import { expect, test } from "vitest";
import { serve } from "./rig.js";

const auth = { tokens: { alice: "alice-token", bob: "bob-token" } };

async function agent(store, config = { auth }) {
  const runs = [];
  const answer = (query, before) => {
    runs.push(query.slice(0, 10));
    return `${before.length} before`;
  };
  const { url, logs } = await serve(answer, { store, config: { checkpoints: true, ...config } });
  const [alice, bob] = ["alice", "bob"].map((name) => new TestClient(url, { token: `${name}-token` }));
  return { alice, bob, runs, evictions: () => logs.filter(({ level, msg }) => level === 40 && /evicted/.test(msg)) };
}

test.for([{ auth }, {}])("seven 9.5 MB messages push out only their own kind, and none runs twice", async (config) => {
  const { alice, bob, runs, evictions } = await agent(new MemoryStore(), { ...config, checkpoints: false });
  const small = await alice.send("small", { messageId: "the-small-message" });
  const texts = Array.from({ length: 7 }, () => randomBytes(4_750_000).toString("hex"));
  const large = (n) => bob.send(texts[n], { messageId: `a-large-message-${n}` });
  const ids = [];
  for (let n = 0; n < 7; n++) ids.push((await large(n)).id);
  expect((await alice.send("small", { messageId: "the-small-message" })).id).toBe(small.id);
  await expect(large(0)).rejects.toThrow("already taken, and its task has ended and is no longer kept");
  expect(runs).toHaveLength(8);
  expect(evictions()).toMatchObject([{ taskId: ids[0], msg: expect.stringContaining("64000000 bytes") }]);
});

test("a caller with many tasks and conversations loses its own, and each loss is logged", async () => {
  const { alice, bob, evictions } = await agent(new MemoryStore({ maxTasks: 4, maxConversations: 4 }));
  const kept = await alice.send("hi", { contextId: "c0" });
  const ids = [];
  for (let n = 0; n < 5; n++) ids.push((await bob.send("hi", { contextId: `c${n}` })).id);
  expect(evictions().map(({ taskId, contextId }) => taskId ?? contextId)).toEqual(["c0", ids[0], "c1", ids[1]]);
  expect((await alice.get(kept.id)).state).toBe("completed");
  expect((await alice.send("hi", { contextId: "c0" })).text).toBe("1 before");
});

test("when full of receipts it refuses their holder, until retention has removed them", async () => {
  const store = new MemoryStore({ maxTasks: 1, maxReceipts: 3 });
  const { alice, bob } = await agent(store);
  const send = (n) => bob.send("hi", { messageId: `a-message-of-bob-${n}` });
  for (const n of [1, 2, 3]) await send(n);
  await expect(send(4)).rejects.toMatchObject({ status: 503, message: expect.stringContaining("task-retention") });
  expect((await alice.send("hi")).state).toBe("completed");
  await store.prune({ tasksBefore: 0, conversationsBefore: 0 });
  await expect(send(1)).rejects.toThrow("already taken");
  await store.prune({ tasksBefore: Infinity, conversationsBefore: 0 });
  expect((await send(1)).state).toBe("completed");
});
