/** The tone and the name of each state of a task. */
export const STATES = new Map<string, [tone: string, label: string]>([
  ["submitted", ["busy", "Queued"]],
  ["working", ["busy", "Working"]],
  ["input-required", ["waiting", "Needs an answer"]],
  ["auth-required", ["waiting", "Needs a credential"]],
  ["completed", ["good", "Completed"]],
  ["failed", ["bad", "Failed"]],
  ["rejected", ["bad", "Rejected"]],
  ["canceled", ["plain", "Canceled"]],
]);

export function StateBadge({ state }: { state: string }) {
  const [tone, label] = STATES.get(state) ?? ["plain", state];
  return <span class={`state ${tone}`}>{label}</span>;
}
