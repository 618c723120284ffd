import { UntrackedValueChannel } from "@langchain/langgraph";
import { encode } from "../codec/encode.js";
import type { Values } from "./program.js";

/**
 * The state after a step, without LangGraph's `UntrackedValue` fields, which are never stored. A value that could not
 * be stored is refused now, so that the fault does not wait for a pause or another store to show.
 */
export function storableState(channels: object, before: Values, values: object): Values {
  const isStored = (field: string) => !(Reflect.get(channels, field) instanceof UntrackedValueChannel);
  const fields = Object.entries(values).filter(([field]) => isStored(field));
  for (const [field, value] of fields) checkChange(field, before[field], value);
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
