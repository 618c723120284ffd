import { StateBadge } from "../../state-badge.js";
import type { Task } from "../state/task.js";

export function TaskBadge({ task: { problem, state, question } }: { task: Task }) {
  if (problem) return <span class="state bad">Out of touch</span>;
  if (state === "input-required" && !question?.by) return <span class="state waiting">Waiting for you</span>;
  return <StateBadge state={state} />;
}
