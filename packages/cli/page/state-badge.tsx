import { isRunning, isWaiting, type Task } from "./state/task.js";

function lookOf(task: Task): [tone: string, label: string] {
  if (task.problem) return ["bad", task.id ? "Out of touch" : "No answer"];
  if (isRunning(task)) return ["busy", "Working"];
  if (isWaiting(task)) return ["waiting", task.state === "auth-required" ? "Needs a credential" : "Waiting for you"];
  const tone = task.state === "completed" ? "good" : task.state === "canceled" ? "plain" : "bad";
  return [tone, task.state.charAt(0).toUpperCase() + task.state.slice(1)];
}

export function StateBadge({ task }: { task: Task }) {
  const [tone, label] = lookOf(task);
  return <span class={`state ${tone}`}>{label}</span>;
}
