import { digest } from "../digest.js";
import { activeRun } from "./current-run.js";

/** Something small that the current node or step has chosen, and that its replay must choose alike. */
export interface Choice<Value> {
  /** What was chosen before, if anything. */
  made: Value | undefined;
  /** Notes the choice. It is stored with the run's next write, and so costs none of its own. */
  keep(value: Value): void;
}

/** The choice that `about` names. Outside a run, none is kept. */
export function choiceOf<Value>(...about: unknown[]): Choice<Value> {
  const active = activeRun();
  if (!active) return { made: undefined, keep: () => {} };
  const { journal } = active.run;
  const key = `choice ${digest(journal.places.of(active.config), ...about)}`;
  return { made: journal.readPlain<Value>(key)?.value, keep: (value) => journal.note(key, value) };
}
