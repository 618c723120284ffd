import { BradkError, currentRun } from "@bradk/core";
import { type StructuredToolInterface, tool } from "@langchain/core/tools";
import { z } from "zod";

const NAMESPACE = ["memories"];
const RECALLED = 20;

function running() {
  const run = currentRun();
  if (run) return run;
  throw new BradkError("invalid_graph", "The memory tools work only inside a graph that bradk runs.");
}

const remember = tool(
  async ({ text }) => {
    const { store, idempotencyKey } = running();
    // A call that is made again after a crash then stores one memory, not two.
    const id = idempotencyKey.slice(0, 10);
    await store.put(NAMESPACE, id, { text });
    return `Remembered, with the id ${id}.`;
  },
  {
    name: "remember",
    description: "Saves a fact or a preference of this user's for later conversations.",
    schema: z.object({ text: z.string().min(1).max(10_000).describe("One fact, in a sentence that stands alone.") }),
  },
);

const recall = tool(
  async ({ query }) => {
    const { store } = running();
    const matching = await store.search(NAMESPACE, { query, limit: RECALLED });
    // A model's words are often not those that it stored.
    const items = matching.length > 0 ? matching : await store.search(NAMESPACE, { limit: RECALLED });
    if (items.length === 0) return "Nothing is remembered about this user.";
    const found = JSON.stringify(items.map(({ key, value }) => ({ id: key, text: value.text })));
    return matching.length > 0 ? found : `No memory has those words. The latest are: ${found}`;
  },
  {
    name: "recall",
    description: "Searches what was saved about this user in earlier conversations.",
    schema: z.object({ query: z.string().optional().describe("Words to look for. Without it, the latest are given.") }),
  },
);

const forget = tool(
  async ({ id }) => {
    const { store } = running();
    if (!(await store.get(NAMESPACE, id))) return `No memory has the id ${JSON.stringify(id)}. recall gives the ids.`;
    await store.delete(NAMESPACE, id);
    return "Forgotten.";
  },
  {
    name: "forget",
    description: "Deletes one saved memory of this user's.",
    schema: z.object({ id: z.string().describe("The id that recall gave.") }),
  },
);

/**
 * The tools `remember`, `recall` and `forget`, on the long-term memory of each task's own caller.
 *
 * @example const agent = new Agent({ tools: [...memoryTools(), readKpi] });
 */
export function memoryTools(): StructuredToolInterface[] {
  return [remember, recall, forget];
}
