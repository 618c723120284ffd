import type { AgentInput } from "../parts.js";
import type { Job, Outcome } from "./job.js";
import type { OpenTask } from "./stuck-task.js";

/** Runs one graph's jobs. The runtime keeps the tasks. */
export interface Engine {
  execute(job: Job): Promise<Outcome>;
  /** Whether the graph wants to answer this message with a bare message. */
  prefersMessage(input: AgentInput): boolean;
  /** Why the graph could not carry an open task on, or undefined if it could. Nothing is run or written. */
  whyStuck(task: OpenTask): Promise<string | undefined>;
}
