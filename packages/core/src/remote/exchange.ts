import { BradkError, isControlFlow } from "../errors.js";
import { outboundHeaders } from "../run/ambient-run.js";
import { requireRun } from "../run/current-run.js";
import type { Run } from "../run/run.js";
import type { RemoteMessage, RemoteUpdate } from "../team/messages.js";
import { agentBill, sumBills } from "../usage/bill.js";
import { cancelRemoteTask, relayedActions } from "./cancel-remote.js";
import type { AgentDependency } from "./dependency.js";
import { isAnswered, type RemoteCallOptions, type RemoteResult } from "./remote-agent.js";

/** One call of a remote agent. */
export type AgentCall = RemoteCallOptions & { agent: AgentDependency; activityId: string };

/**
 * Sends one message and follows the remote task until it ends or asks. After a crash it picks that same task up.
 * `source` is the remote task's key in the ledger.
 */
export async function exchange(
  call: AgentCall,
  source: string,
  message: Omit<RemoteMessage, "terms">,
): Promise<RemoteResult> {
  const { agent, activityId, onStatus } = call;
  const { run, config } = requireRun("Calling a remote agent");
  const { control, journal, budget } = run;
  const { signal } = control;
  const headers = outboundHeaders(agent.settings, activityId);
  const request = { headers, signal };
  const acceptedKey = journal.nextKey(config, "accepted");
  let taskId = journal.readPlain<string>(acceptedKey)?.value;
  const cancel = async (taskId: string) => {
    const last = await cancelRemoteTask(agent, { taskId }, headers);
    if (last) record(run, source, agent.name, last);
    run.setRemoteTask(source, undefined);
  };
  try {
    const connection = await agent.connect();
    if (!connection.grant) await budget.admit("model");
    signal.throwIfAborted();
    if (!budget.ledger[source]) budget.setBill(source, agentBill(connection.name, null));
    const share = connection.grant && budget.reserve(source);
    const terms = { depth: run.task.terms.depth + 1, timeoutMs: Math.ceil(control.remainingMs), share };
    if (!taskId && !message.replyTo && connection.find) {
      // Stored first, so that whatever becomes of this process, a cancel can find what the message started.
      run.setRemoteTask(source, { agent: agent.settings.name, messageId: message.messageId });
      await run.writes.last;
      signal.throwIfAborted();
    }
    const followed = taskId && connection.follow?.(taskId, request);
    const updates = followed || connection.send({ ...message, terms }, request);

    for await (const update of updates) {
      record(run, source, connection.name, update);
      const ended = !["working", "input-required", "auth-required"].includes(update.state);
      // Where a task is followed by sending its message again, an agent that has lost it starts another.
      if (update.taskId && update.taskId !== taskId && !ended) {
        taskId = update.taskId;
        run.setRemoteTask(source, { agent: agent.settings.name, taskId, contextId: message.contextId });
        await journal.writePlain(acceptedKey, taskId);
      }
      // A refused reply names no task. The one that asked still waits, and is cancelled when ours ends.
      const known = run.remoteTasks[source];
      if (ended && known && (update.taskId || !known.taskId)) run.setRemoteTask(source, undefined);
      signal.throwIfAborted();
      if (update.state !== "working") {
        const told = isAnswered(update.state) ? update : run.redactor().value(update);
        const { text: content = "", parts, question, errorCode, contextId } = told;
        return { taskStatus: update.state, content, parts, question, errorCode, taskId: told.taskId, contextId };
      }
      if (update.text) onStatus ? onStatus(update.text) : run.output.status(`${connection.name}: ${update.text}`);
      if (!connection.grant) budget.check();
      else if (update.needs && taskId)
        await connection.grant(taskId, await budget.topUp(source, update.needs), request);
    }
    throw new BradkError("remote_error", `${connection.name} stopped answering before its task ended.`);
  } catch (error) {
    if (signal.aborted) {
      // When the task is only handed to another process, or left for a rollback, it goes on following the remote task.
      const goesOn = BradkError.is(signal.reason, "lease_lost") || BradkError.is(signal.reason, "graph_changed");
      // If this fails the task stays in `remoteTasks`, which are cancelled again when ours ends.
      if (taskId && !goesOn) await cancel(taskId).catch(() => {});
      throw signal.reason;
    }
    if (isControlFlow(error)) throw error;
    run.job.logger.warn({ err: error, dependency: agent.name }, `The call of ${agent.name} failed.`);
    return {
      taskStatus: "unreachable",
      content: BradkError.is(error) ? run.redactor().text(error.message) : `${agent.name} could not be reached.`,
      taskId,
    };
  } finally {
    budget.release(source);
  }
}

/** Takes the bill and the actions from a remote task's report. */
function record({ budget, actions }: Run, source: string, name: string, update: RemoteUpdate): void {
  for (const [id, action] of Object.entries(relayedActions(source, update.actions))) actions.set(id, action);
  const before = budget.ledger[source];
  const after = update.bill ?? (update.usage && sumBills([before ?? [], agentBill(name, update.usage)].flat()));
  if (after && JSON.stringify(after) !== JSON.stringify(before)) budget.setBill(source, after);
}
