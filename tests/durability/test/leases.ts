import { emptyCheckpoint } from "@langchain/langgraph";
import { vi } from "vitest";

export const taskOf = (id, fields = {}) => ({
  id,
  contextId: `of ${id}`,
  owner: "",
  state: "submitted",
  updatedAt: 1,
  ...fields,
});

export const to =
  (state, fields = {}) =>
  (task) => ({ ...task, state, ...fields });

/** Starts a store's work. Each lease is held until the test ends it. */
export async function leasesOf(store, concurrency = 100) {
  const all = [];
  const stop = new AbortController();
  let taken = 0;
  const handler = (lease) =>
    new Promise<void>((end, fail) => {
      const finish = async (state = "completed", options = {}) => {
        await lease.update(to(state), options);
        end();
      };
      all.push({ ...lease, end, fail, finish });
    });
  await store.work(handler, { concurrency, signal: stop.signal });
  return {
    all,
    ids: () => all.map(({ task }) => task.id),
    stop: () => stop.abort(),
    next: async () => {
      const index = taken++;
      return vi.waitUntil(() => all[index], { timeout: 30_000, interval: 5 });
    },
  };
}

export function putCheckpoint({ task, checkpointer }, value, metadata = {}) {
  const versions = { value: checkpointer.getNextVersion(undefined) };
  const checkpoint = { ...emptyCheckpoint(), channel_values: { value }, channel_versions: versions };
  const thread = { configurable: { thread_id: task.id, checkpoint_ns: "" } };
  return checkpointer.put(thread, checkpoint, { source: "loop", step: 0, parents: {}, ...metadata }, versions);
}

export const checkpointOf = ({ task, checkpointer }) => checkpointer.getTuple({ configurable: { thread_id: task.id } });
