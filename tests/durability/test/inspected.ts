import { Packer } from "../../../packages/core/src/codec/packer.js";
import { Checkpoints } from "../../../packages/core/src/run/checkpoints.js";
import { silent } from "../../../packages/core/src/store-contract/fixtures.js";

/** The latest checkpoint of a task that `inspect` has found. */
export async function checkpointOf({ steps, pieces }) {
  const checkpoints = new Checkpoints(0, new Packer(pieces));
  await checkpoints.load(steps);
  return checkpoints.get("");
}

/** Each open task that `inspect` finds: its conversation, how many steps it has, and its checkpoint's query. */
export async function inspected(store) {
  const all = [];
  for await (const open of store.inspect({ logger: silent })) {
    const steps = [...open.steps.keys()].filter((key) => !key.startsWith("checkpoint "));
    all.push([open.task.contextId, steps.length, (await checkpointOf(open)).checkpoint.channel_values.query]);
  }
  return all;
}

export const OPEN_IN_FORMAT_1 = [
  ["waiting", 4, "waiting read_kpi apply_config"],
  ["running", 2, "running read_kpi"],
];
