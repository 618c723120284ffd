import { cellsIn } from "../cell-names.js";
import type { Rules } from "../model.js";
import { type Change, Kpis } from "../network/cells.js";
import { appliedIn, describeChange } from "./applied.js";

function remedyFor({ cell, sinr_db, load_percent }: Kpis): Change | undefined {
  if (sinr_db < 15) return { cell, setting: "tilt", value: 6 };
  if (load_percent > 80) return { cell, setting: "bandwidth", value: 40 };
  return undefined;
}

/** What the tuning agent does with no LLM. */
export const tuningRules: Rules = (request, [read, applied]) => {
  const [cell] = cellsIn(request);
  if (!cell) return 'Name the cell to fix, as in "Fix cell-2".';
  if (!read) return { name: "read_kpis", args: { cell } };
  if (read.status === "error") return `I could not read ${cell}. ${read.text}`;

  const change = remedyFor(Kpis.parse(JSON.parse(read.text)[0]));
  if (!change) return `${cell} needs no change.`;
  if (!applied) return { name: "apply_change", args: change };
  const done = appliedIn(applied);
  if (done) return describeChange(done);

  // After a crash, a refusal also says that an earlier attempt may have taken effect. That has to be passed on.
  const justRefused = applied.text.includes("refused") && !applied.text.includes("may have taken effect");
  return justRefused ? `The change was refused, so ${cell} is as it was.` : `I could not fix ${cell}. ${applied.text}`;
};
