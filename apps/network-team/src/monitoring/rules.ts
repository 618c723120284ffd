import type { Rules } from "../model.js";
import { slowCellsIn } from "./kpi-check.js";

/** What the monitoring agent does with no LLM. */
export const monitoringRules: Rules = (table) => {
  const slow = slowCellsIn(table);
  if (slow.length === 0) return "Every cell checked is healthy.";
  return `${new Intl.ListFormat("en").format(slow)} ${slow.length === 1 ? "is" : "are"} slow.`;
};
