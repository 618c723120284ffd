import type { Rules } from "../model.js";
import { slowCellsIn } from "../monitoring/kpi-check.js";

const ASKS_FOR_A_FIX = /\b(fix|tune|repair|improve|speed up)\b/i;

const answer = (...paragraphs: string[]) => [...paragraphs, "_Written by built-in rules, not by an LLM._"].join("\n\n");

/** What the supervisor does with no LLM. It has one cell fixed for each request: the slowest in the report. */
export const supervisorRules: Rules = (briefing, [tuned, checked]) => {
  const [report = "", request = ""] = briefing.split("\n\nThe user's request: ");
  const [cell] = slowCellsIn(report);
  if (!cell) return answer(report);
  if (!ASKS_FOR_A_FIX.test(request)) return answer(report, `To have one tuned, say "Fix ${cell}".`);
  if (!tuned) return { name: "call_tuning_agent", args: { query: `Fix ${cell}` } };
  if (!tuned.text.startsWith("I changed")) return answer(tuned.text);
  if (!checked) return { name: "call_monitoring_agent", args: { query: `Check ${cell}` } };
  return answer(tuned.text, checked.text);
};
