import type { Verdict } from "../api/wire.js";
import { dateAndTime, json, visible } from "../format.js";

const OUTCOMES = {
  succeeded: ["good", "Ran"],
  failed: ["bad", "Ran, and failed"],
  unknown: ["waiting", "May have run"],
  "not-run": ["plain", "Did not run"],
} as const;

/** The record of a task's approvals: who answered, when, and what ran. */
export function Verdicts({ verdicts }: { verdicts: Verdict[] }) {
  if (verdicts.length === 0) return null;
  return (
    <section aria-label="Approvals">
      <h3>Approvals</h3>
      {verdicts.map(({ question_id, tool, verdict, by, role, at, reason, outcome, ...call }) => {
        const [tone, label] = outcome ? OUTCOMES[outcome] : ["busy", "About to run"];
        const edited = call.proposed_arguments !== undefined;
        return (
          <div key={question_id} class="record">
            <p>
              <code>{visible(tool)}</code> {edited && "edited and "}
              {verdict} {by && `by ${by}`} {role && `as ${role}`} <span class="hint">{dateAndTime(at)}</span>
            </p>
            <span class={`state ${tone}`}>{label}</span>
            <p class="arguments">{json(call.arguments)}</p>
            {edited && <p class="arguments hint">Proposed: {json(call.proposed_arguments)}</p>}
            {reason && <p class="reason">“{reason}”</p>}
          </div>
        );
      })}
    </section>
  );
}
