import { digest } from "../digest.js";
import { BradkError, messageOf } from "../errors.js";
import type { Logger } from "../logger.js";
import { unlessAborted } from "../net/signals.js";
import type { AgentWait } from "../questions/wait.js";
import type { Run } from "../run/run.js";
import type { Progress, RemoteTask, Task } from "../run/task.js";
import type { RemoteUpdate } from "../team/messages.js";
import type { TimelineEntry } from "../team/timeline-wire.js";
import { agentBill, sumBills } from "../usage/bill.js";
import type { DependencySet } from "./dependencies.js";
import type { AgentDependency } from "./dependency.js";

/** For one request about a task. */
export const REQUEST_TIMEOUT_MS = 3000;

/** The key under which an `AgentConfig` keeps its remote agents. They are not part of its public type. */
export const AGENTS = Symbol.for("bradk.remote-agents");

/** Makes one try at cancelling a remote task, and returns its last state if it sends one. */
export async function cancelRemoteTask(
  agent: AgentDependency,
  { taskId: known, messageId = "" }: Pick<RemoteTask, "taskId" | "messageId">,
  headers: Record<string, string>,
): Promise<RemoteUpdate | undefined> {
  const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
  const connection = await unlessAborted(agent.connect(), signal);
  const taskId = known ?? (await connection.find?.(messageId, { headers, signal }));
  if (!taskId) throw new Error("it has not taken the message, which may still be on its way");
  return connection.cancel?.(taskId, { headers, signal });
}

/** Makes one try at learning how a remote task stands. Undefined if its agent no longer knows it. */
export async function peekRemoteTask(agent: AgentDependency, taskId: string, headers: Record<string, string>) {
  const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
  const connection = await unlessAborted(agent.connect(), signal);
  return connection.peek?.(taskId, { headers, signal }).catch((error) => {
    if (BradkError.is(error, "not_found")) return undefined;
    throw error;
  });
}

/** Makes one try at reading a remote task's timeline. Undefined for an agent that keeps none. */
export async function readRemoteTimeline(
  agent: AgentDependency,
  taskId: string,
  content: boolean,
  headers: Record<string, string>,
) {
  const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
  return (await unlessAborted(agent.connect(), signal)).timeline?.(taskId, content, { headers, signal });
}

/** The id under which we relay a question of the remote task at `source`. */
export function relayedId(source: string, questionId: string | number): string {
  return digest(source, questionId);
}

/** A remote task's actions and verdicts, under the ids that their questions have here. */
function relayedRecords(source: string, { actions = {}, approvals = [] }: Partial<RemoteUpdate>) {
  const answered = approvals.filter(({ verdict }) => verdict === "approved" || verdict === "refused");
  return {
    actions: Object.entries(actions).map(([id, action]) => [relayedId(source, id), action] as const),
    verdicts: answered.map((approval) => ({ ...approval, questionId: relayedId(source, approval.questionId) })),
  };
}

/** Takes the bill, the actions and the verdicts from a remote task's report. */
export function recordUpdate({ budget, actions }: Run, source: string, name: string, update: RemoteUpdate): void {
  const records = relayedRecords(source, update);
  for (const [id, action] of records.actions) actions.set(id, action);
  for (const verdict of records.verdicts) actions.setVerdict(verdict);
  if (update.question?.id) actions.withdrawVerdict(relayedId(source, update.question.id));
  const before = budget.ledger[source];
  const after = update.bill ?? (update.usage && sumBills([before ?? [], agentBill(name, update.usage)].flat()));
  if (after && JSON.stringify(after) !== JSON.stringify(before)) budget.setBill(source, after);
}

/** Stands for what a remote task waits for, so that a later look can tell whether it has moved on. */
export function markOf({ state, question, waiting }: Pick<RemoteUpdate, "state" | "question" | "waiting">): string {
  return digest(state, state === "working" ? waiting : [question?.id, waiting?.events]);
}

/** What the runtime does to a task's remote tasks between its runs. */
export interface RemoteTasks {
  /** Cancels those that are open. Returns `progress` with their last records, and with those that it did not reach. */
  cancel(task: Task, progress: Progress, credential: string | undefined): Promise<Progress>;
  /** Whether the task should run to find out more. It rejects while the agent is down. `credential` is as a job's. */
  hasMovedOn(wait: AgentWait, credential: string | null | undefined): Promise<boolean>;
  timeline(
    task: { agent: string; taskId: string },
    content: boolean,
    credential: string | null | undefined,
  ): Promise<TimelineEntry[] | undefined>;
}

/** Reaches remote tasks through the agents of an `AgentConfig`. */
export function remoteTasksOf(config: { logger: Logger }, loggerFor = (_task: Task) => config.logger): RemoteTasks {
  const agents: DependencySet<AgentDependency> = Reflect.get(config, AGENTS);
  const headersFor = ({ settings }: AgentDependency, credential?: string | null) => ({
    ...(settings.forwardCredential && credential && { authorization: credential }),
  });
  return {
    async cancel(own, progress, credential) {
      const next: Progress = { ...progress, ledger: { ...progress.ledger }, remoteTasks: {} };
      const cancel = async ([source, task]: [string, RemoteTask]) => {
        try {
          const agent = await agents.get(task.agent);
          const last = await cancelRemoteTask(agent, task, headersFor(agent, credential));
          const { actions, verdicts } = relayedRecords(source, last ?? {});
          if (last?.bill) next.ledger[source] = last.bill;
          for (const [id, action] of actions) next.actions = { ...next.actions, [id]: action };
          for (const verdict of verdicts) next.verdicts = { ...next.verdicts, [verdict.questionId]: verdict };
        } catch (error) {
          const problem = `A task of ${task.agent} could not be cancelled: ${messageOf(error)}`;
          loggerFor(own).warn({ dependency: task.agent }, problem);
          next.remoteTasks[source] = task;
        }
      };
      await Promise.all(Object.entries(progress.remoteTasks).map(cancel));
      return next;
    },

    async timeline({ agent: name, taskId }, content, credential) {
      const agent = await agents.get(name);
      return readRemoteTimeline(agent, taskId, content, headersFor(agent, credential));
    },

    async hasMovedOn({ agent: name, taskId, seen, isAsking, isTimer, until = 0 }, credential) {
      const agent = await agents.get(name);
      // The run asks its caller for the credential, unless another replica has it.
      if (agent.settings.forwardCredential && credential === null)
        return !isAsking && (!isTimer || until <= Date.now());
      const now = await peekRemoteTask(agent, taskId, headersFor(agent, credential));
      // Ours expires with it, and says so in the same words.
      if (isAsking && now?.errorCode === "question_expired") return false;
      return !now || markOf(now) !== seen;
    },
  };
}
