import { BradkError, isControlFlow } from "../errors.js";
import { outboundHeaders } from "../run/ambient-run.js";
import { requireRun } from "../run/current-run.js";
import type { Run } from "../run/run.js";
import type { RemoteMessage, RemoteUpdate } from "../team/messages.js";
import { agentBill, sumBills } from "../usage/bill.js";
import { cancelRemoteTask, relayedActions } from "./cancel-remote.js";
import { type AgentDependency, isAnswered, type RemoteResult } from "./remote-agent.js";

interface Exchange {
  agent: AgentDependency;
  /** The remote task's key in the ledger. */
  source: string;
  message: Omit<RemoteMessage, "terms">;
  activityId: string;
  onStatus?(text: string): void;
}

/** Sends one message and follows the remote task until it ends or asks. After a crash it picks that same task up. */
export async function exchange({ agent, source, message, activityId, onStatus }: Exchange): Promise<RemoteResult> {
  const { run, config } = requireRun("Calling a remote agent");
  const { control, journal, budget, remoteTasks } = run;
  const { signal } = control;
  const headers = outboundHeaders(agent.settings, activityId);
  const request = { headers, signal };
  const acceptedKey = journal.nextKey(config, "accepted");
  const accepted = journal.readPlain(acceptedKey)?.value;
  let taskId = typeof accepted === "string" ? accepted : undefined;
  const cancel = async (taskId: string) => {
    const last = await cancelRemoteTask(agent, { taskId }, headers);
    if (last) record(run, source, agent.name, last);
    remoteTasks.set(source, undefined);
  };
  try {
    const connection = await agent.connect();
    if (!connection.grant) await budget.admit("model");
    signal.throwIfAborted();
    if (!budget.ledger[source]) budget.setBill(source, agentBill(connection.name, null));
    const share = connection.grant && budget.reserve(source);
    const terms = { depth: (run.job.depth ?? 0) + 1, timeoutMs: Math.ceil(control.remainingMs), share };
    if (!taskId && !message.replyTo && connection.find) {
      // Stored first, so that whatever becomes of this process, a cancel can find what the message started.
      remoteTasks.set(source, { agent: agent.settings.name, messageId: message.messageId });
      await journal.settled();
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
        remoteTasks.set(source, { agent: agent.settings.name, taskId, contextId: message.contextId });
        await journal.writePlain(acceptedKey, taskId);
      }
      // A refused reply names no task. The one that asked still waits, and is cancelled when ours ends.
      const known = remoteTasks.all[source];
      if (ended && known && (update.taskId || !known.taskId)) remoteTasks.set(source, undefined);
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
    run.logger.warn({ err: error, dependency: agent.name }, `The call of ${agent.name} failed.`);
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
