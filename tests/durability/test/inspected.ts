import { checkpointOf, silent } from "../../../packages/core/src/store-contract/fixtures.js";

/** Each open task that `inspect` finds: its conversation, how many steps it has, and its checkpoint's query. */
export async function inspected(store) {
  const all = [];
  for await (const open of store.inspect({ logger: silent }))
    all.push([open.task.contextId, open.steps.size, (await checkpointOf(open)).checkpoint.channel_values.query]);
  return all;
}

export const OPEN_IN_FORMAT_1 = [
  ["waiting", 4, "waiting read_kpi apply_config"],
  ["running", 2, "running read_kpi"],
];
