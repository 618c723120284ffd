import { digest } from "../digest.js";
import { messageOf } from "../errors.js";
import type { Logger } from "../logger.js";
import { unlessAborted } from "../net/signals.js";
import type { Action } from "../questions/actions.js";
import type { Progress, RemoteTask } from "../run/task.js";
import type { RemoteUpdate } from "../team/messages.js";
import type { DependencySet } from "./dependencies.js";
import type { AgentDependency } from "./dependency.js";

const CANCEL_TIMEOUT_MS = 3000;

/** The key under which an `AgentConfig` keeps its remote agents. They are not part of its public type. */
export const AGENTS = Symbol.for("bradk.remote-agents");

/** Makes one try at cancelling a remote task, and returns its last state if it sends one. */
export async function cancelRemoteTask(
  agent: AgentDependency,
  { taskId: known, messageId = "" }: Pick<RemoteTask, "taskId" | "messageId">,
  headers: Record<string, string>,
): Promise<RemoteUpdate | undefined> {
  const signal = AbortSignal.timeout(CANCEL_TIMEOUT_MS);
  const connection = await unlessAborted(agent.connect(), signal);
  const taskId = known ?? (await connection.find?.(messageId, { headers, signal }));
  if (!taskId) throw new Error("it has not taken the message, which may still be on its way");
  return connection.cancel?.(taskId, { headers, signal });
}

/** The id under which we relay a question of the remote task at `source`. */
export function relayedId(source: string, questionId: string | number): string {
  return digest(source, questionId);
}

/** A remote task's actions, under the ids that their questions have here. */
export function relayedActions(source: string, actions: RemoteUpdate["actions"] = {}): Record<string, Action> {
  return Object.fromEntries(Object.entries(actions).map(([id, action]) => [relayedId(source, id), action]));
}

/**
 * Cancels the remote tasks that a task leaves behind, through the agents of an `AgentConfig`.
 * Returns its progress with their last bills and actions, and with only those left that could not be reached.
 */
export async function cancelRemoteTasks(
  config: { logger: Logger },
  progress: Progress,
  credential?: string,
  logger: Logger = config.logger,
): Promise<Progress> {
  const agents: DependencySet<AgentDependency> = Reflect.get(config, AGENTS);
  const next: Progress = { ...progress, ledger: { ...progress.ledger }, remoteTasks: {} };
  const cancel = async ([source, task]: [string, RemoteTask]) => {
    try {
      const agent = await agents.get(task.agent);
      const headers = { ...(agent.settings.forwardCredential && credential && { authorization: credential }) };
      const { bill, actions } = (await cancelRemoteTask(agent, task, headers)) ?? {};
      if (bill) next.ledger[source] = bill;
      if (actions) next.actions = { ...next.actions, ...relayedActions(source, actions) };
    } catch (error) {
      logger.warn({ dependency: task.agent }, `A task of ${task.agent} could not be cancelled: ${messageOf(error)}`);
      next.remoteTasks[source] = task;
    }
  };
  await Promise.all(Object.entries(progress.remoteTasks).map(cancel));
  return next;
}
