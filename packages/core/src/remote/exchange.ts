import { BradkError, isControlFlow } from "../errors.js";
import { requireRun } from "../run/current-run.js";
import type { Run } from "../run/run.js";
import { outboundHeaders } from "../run/ambient-run.js";
import { redactorOf } from "../secrets/agent-secrets.js";
import { agentBill, sumBills } from "../usage/bill.js";
import { cancelRemoteTask, relayedActions } from "./cancel-remote.js";
import type { RemoteMessage, RemoteUpdate } from "./connectors.js";
import type { AgentDependency, RemoteResult } from "./remote-agent.js";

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
  const headers = outboundHeaders(agent.settings, activityId);
  const request = { headers, signal: run.signal };
  const acceptedKey = run.journal.nextKey(config, "accepted");
  const accepted = run.journal.readPlain(acceptedKey)?.value;
  let taskId = typeof accepted === "string" ? accepted : undefined;
  try {
    const connection = await agent.connect();
    if (!connection.grant) await run.admit("model");
    run.signal.throwIfAborted();
    if (!run.progress.ledger[source]) run.setBill(source, agentBill(connection.name, null));
    const share = connection.grant && run.budget.reserve(source);
    const terms = { depth: (run.job.depth ?? 0) + 1, timeoutMs: Math.ceil(run.remainingMs), share };
    if (!taskId && !message.replyTo && connection.find) {
      // Stored first, so that whatever becomes of this process, a cancel can find what the message started.
      run.setRemoteTask(source, { agent: agent.settings.name, messageId: message.messageId });
      await run.journal.settled();
      run.signal.throwIfAborted();
    }
    const updates =
      taskId && connection.follow
        ? connection.follow(taskId, request)
        : connection.send({ ...message, terms }, request);

    for await (const update of updates) {
      record(run, source, connection.name, update);
      const ended = !["working", "input-required", "auth-required"].includes(update.state);
      // Where a task is followed by sending its message again, an agent that has lost it starts another.
      if (update.taskId && update.taskId !== taskId && !ended) {
        taskId = update.taskId;
        run.setRemoteTask(source, { agent: agent.settings.name, taskId, contextId: message.contextId });
        await run.journal.writePlain(acceptedKey, taskId);
      }
      // A refused reply names no task. The one that asked still waits, and is cancelled when ours ends.
      const known = run.progress.remoteTasks[source];
      if (ended && known && (update.taskId || !known.taskId)) run.setRemoteTask(source, undefined);
      run.signal.throwIfAborted();
      if (update.state !== "working") return resultOf(update, update.state);
      if (update.text) onStatus ? onStatus(update.text) : run.status(`${connection.name}: ${update.text}`);
      if (!connection.grant) await run.orStop(run.budget.check());
      else if (update.needs && taskId)
        await connection.grant(taskId, await run.orStop(run.budget.topUp(source, update.needs)), request);
    }
    throw new BradkError("remote_error", `${connection.name} stopped answering before its task ended.`);
  } catch (error) {
    if (run.signal.aborted) {
      // When the task is only handed to another process, or left for a rollback, it goes on following the remote task.
      const goesOn =
        BradkError.is(run.signal.reason, "lease_lost") || BradkError.is(run.signal.reason, "graph_changed");
      if (taskId && !goesOn) await cancel(run, agent, source, taskId, headers);
      throw run.signal.reason;
    }
    if (isControlFlow(error)) throw error;
    run.logger.warn({ err: error, dependency: agent.name }, `The call of ${agent.name} failed.`);
    return {
      taskStatus: "unreachable",
      content: BradkError.is(error) ? redactorOf(run).text(error.message) : `${agent.name} could not be reached.`,
      taskId,
    };
  } finally {
    run.budget.release(source);
  }
}

function record(run: Run, source: string, name: string, { bill, usage, actions }: RemoteUpdate): void {
  for (const [id, action] of Object.entries(relayedActions(source, actions))) run.actions.set(id, action);
  const before = run.progress.ledger[source];
  const after = bill ?? (usage && sumBills([...(before ? [before] : []), agentBill(name, usage)]));
  if (after && JSON.stringify(after) !== JSON.stringify(before)) run.setBill(source, after);
}

function resultOf(update: RemoteUpdate, taskStatus: RemoteResult["taskStatus"]): RemoteResult {
  const answered = taskStatus === "completed" || taskStatus === "input-required";
  const { text = "", parts, question, errorCode, taskId, contextId } = answered ? update : redactorOf().value(update);
  return { taskStatus, content: text, parts, question, errorCode, taskId, contextId };
}

async function cancel(
  run: Run,
  agent: AgentDependency,
  source: string,
  taskId: string,
  headers: Record<string, string>,
) {
  try {
    const last = await cancelRemoteTask(agent, { taskId }, headers);
    if (last) record(run, source, agent.name, last);
    run.setRemoteTask(source, undefined);
  } catch {
    // It stays among the task's remote tasks, which are cancelled again when the task ends.
  }
}
