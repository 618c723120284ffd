import type { Values } from "./program.js";
import type { Run } from "./run.js";
import { encode } from "../codec/encode.js";

/**
 * The state after a step, without LangGraph's `UntrackedValue` fields, which are never stored. A value that could not
 * be stored stops the run now, so that the fault does not wait for a pause or another store to show.
 */
export function storableState(run: Run, values: object): Values {
  const channels: object = run.agent.program.graph.channels;
  const isStored = (field: string) => Reflect.get(channels, field)?.lc_graph_name !== "UntrackedValue";
  const fields = Object.entries(values).filter(([field]) => isStored(field));
  try {
    for (const [field, value] of fields) checkChange(field, run.state[field], value);
  } catch (error) {
    run.stop(error);
    throw error;
  }
  return Object.fromEntries(fields);
}

/** Only what is new is looked at, so a long list costs a step no more than what was added to it. */
function checkChange(field: string, before: unknown, value: unknown): void {
  if (value === before) return;
  if (!Array.isArray(value) || !Array.isArray(before)) return void encode(value, "The state", [field]);
  value.forEach((item, index) => {
    if (item !== before[index]) encode(item, "The state", [field, index]);
  });
}
