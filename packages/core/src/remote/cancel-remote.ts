import type { AgentConfig } from "../config/agent-config.js";
import { messageOf } from "../errors.js";
import type { Logger } from "../logger.js";
import type { Progress } from "../run/job.js";
import { unlessAborted } from "../timers.js";
import type { Bill } from "../usage/bill.js";
import type { DependencySet } from "./dependency-set.js";
import type { AgentDependency } from "./remote-agent.js";

const CANCEL_TIMEOUT_MS = 3000;

/** Where a config keeps its remote agents, out of its users' sight. */
export const AGENTS = Symbol.for("bradk.remote-agents");

/** Makes one try at cancelling a remote task, and returns its last bill if it sends one. */
export async function cancelRemoteTask(
  agent: AgentDependency,
  taskId: string,
  headers: Record<string, string>,
): Promise<Bill | undefined> {
  const signal = AbortSignal.timeout(CANCEL_TIMEOUT_MS);
  const connection = await unlessAborted(agent.connect(), signal);
  return (await connection.cancel?.(taskId, { headers, signal }))?.bill;
}

/**
 * Cancels the remote tasks that a task leaves behind. Returns the last bill of each, and those that could not be
 * reached, for another try.
 */
export async function cancelRemoteTasks(
  config: AgentConfig,
  tasks: Progress["remoteTasks"],
  credential?: string,
  logger: Logger = config.logger,
): Promise<Pick<Progress, "ledger" | "remoteTasks">> {
  const agents: DependencySet<AgentDependency> = Reflect.get(config, AGENTS);
  const left: Pick<Progress, "ledger" | "remoteTasks"> = { ledger: {}, remoteTasks: {} };
  const cancel = async ([source, task]: [string, Progress["remoteTasks"][string]]) => {
    try {
      const agent = await agents.get(task.agent);
      const headers = { ...(agent.settings.forwardCredential && credential && { authorization: credential }) };
      const bill = await cancelRemoteTask(agent, task.taskId, headers);
      if (bill) left.ledger[source] = bill;
    } catch (error) {
      logger.warn({ dependency: task.agent }, `A task of ${task.agent} could not be cancelled: ${messageOf(error)}`);
      left.remoteTasks[source] = task;
    }
  };
  await Promise.all(Object.entries(tasks).map(cancel));
  return left;
}
