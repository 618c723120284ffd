import { digest } from "../digest.js";
import { BradkError, isControlFlow } from "../errors.js";
import type { Part } from "../parts.js";
import type { Answerer } from "../questions/question.js";
import { outboundHeaders } from "../run/ambient-run.js";
import { requireRun } from "../run/current-run.js";
import { memoryKeyOf } from "../run/memory-spaces.js";
import type { Run } from "../run/run.js";
import { requesterOf } from "../run/task.js";
import type { RemoteMessage, RemoteTerms, RemoteUpdate } from "../team/messages.js";
import { agentBill } from "../usage/bill.js";
import type { AgentDependency } from "./dependency.js";
import { isAnswered, type RemoteCallOptions, type RemoteResult } from "./remote-agent.js";
import { cancelRemoteTask, peekRemoteTask, readRemoteTimeline, recordUpdate } from "./remote-tasks.js";
import { finishPassing, waitsForSleeper } from "./sleeping-task.js";

/** One call of a remote agent, whose first message has these `parts`. `entryId` is its place in the timeline. */
export type AgentCall = RemoteCallOptions & {
  agent: AgentDependency;
  activityId: string;
  entryId: string;
  parts: Part[];
};

/** One message of a call. With `takenBy`, that task has had it, and is only to be followed. */
export type Outgoing = Omit<RemoteMessage, "terms"> & { approver?: Answerer; takenBy?: string };

/** How an exchange ended. A task that asks may also be `waiting` for events. */
export type Exchanged = RemoteResult & Pick<RemoteUpdate, "waiting">;

/** Which of our tasks started a remote task. `again` is set if that was a retry, and names the message that it replaced. */
interface RemoteStart {
  by: string;
  again?: { messageId: string; retryOf: string | undefined };
}

const isOutage = (error: unknown) =>
  !BradkError.is(error) || error.code === "dependency_unreachable" || error.code === "overloaded";

/**
 * Sends one message and follows the remote task until it ends or asks. After a crash it picks that same task up, and
 * while that task sleeps the run does too. `source` is the remote task's key in the ledger.
 */
export async function exchange(call: AgentCall, source: string, outgoing: Outgoing): Promise<Exchanged> {
  const { agent, activityId, onStatus } = call;
  const { approver, takenBy, ...given } = outgoing;
  const { run, config } = requireRun("Calling a remote agent");
  const { control, journal, budget } = run;
  const { signal } = control;
  const headers = outboundHeaders(agent.settings, activityId);
  const request = { headers, signal };
  const acceptedKey = journal.nextKey(config, "accepted");
  const sleptKey = `slept ${acceptedKey}`;
  let taskId = journal.readPlain<string>(acceptedKey)?.value ?? takenBy;
  let isAsleep = false;
  let shownId: string | undefined;
  const startKey = `start ${source}`;
  let start = journal.readPlain<RemoteStart>(startKey)?.value ?? { by: run.task.id };
  if (!journal.read(startKey)) journal.note(startKey, start);
  const messageNow = () =>
    start.again?.messageId === given.messageId
      ? { contextId: given.contextId, parts: call.parts, messageId: digest(given.messageId, start.by) }
      : given;
  /** Whether the remote task ended badly for the task that ours goes on from. Its bill is then that one's. */
  const isToRetry = ({ state }: RemoteUpdate) =>
    start.by !== run.task.id && ["failed", "canceled", "rejected"].includes(state);

  /** Pauses the run, unless the remote task has had an event and is awake. */
  const sleepToo = async (taskId: string, last?: RemoteUpdate) => {
    journal.note(sleptKey, true);
    const waits = await waitsForSleeper({ run, agent, source, taskId, headers }, last);
    isAsleep = waits !== undefined;
    if (waits) run.questions.wait(config, acceptedKey, waits);
  };

  /** Undefined if it has to be called again: the remote task is awake after all, or is to be retried. */
  async function follow(): Promise<Exchanged | undefined> {
    const message: Omit<RemoteMessage, "terms"> = messageNow();
    const retryOf = message === given ? undefined : start.again?.retryOf;
    const connection = await agent.connect();
    if (!connection.grant && !journal.read(sleptKey)) await budget.admit("model");
    signal.throwIfAborted();
    if (!budget.ledger[source]) budget.setBill(source, agentBill(connection.name, null));
    const terms = { ...termsOf(run), approver, retryOf, share: connection.grant && budget.reserve(source) };
    if (!taskId && !message.replyTo && connection.find) {
      // Stored first, so that whatever becomes of this process, a cancel can find what the message started.
      run.setRemoteTask(source, { agent: agent.settings.name, messageId: message.messageId });
      await run.writes.last;
      signal.throwIfAborted();
    }
    const followed = taskId && connection.follow?.(taskId, request);
    const updates = followed || connection.send({ ...message, terms }, request);

    for await (const update of updates) {
      // With no task, a failure is a refusal, which may be of our credential.
      if (update.taskId || update.state !== "failed") agent.answered();
      else agent.health.doubt();
      // A reply that was refused names no task, and is followed by a look at the one that refused it.
      if (isToRetry(update) && (update.taskId || !message.replyTo)) {
        start = {
          by: run.task.id,
          again: { messageId: given.messageId, retryOf: update.state === "rejected" ? undefined : update.taskId },
        };
        taskId = undefined;
        journal.remove(acceptedKey);
        journal.note(startKey, start);
        return undefined;
      }
      recordUpdate(run, source, connection.name, update);
      if (update.taskId && update.taskId !== shownId && connection.timeline) {
        shownId = update.taskId;
        run.timeline.set(call.entryId, { remote: { agent: agent.settings.name, taskId: shownId } });
      }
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
      if (ended && update.taskId) await copyTimeline(run, call, update.taskId, headers);
      if (update.state !== "working") {
        const told = isAnswered(update.state) ? update : run.redactor().value(update);
        const { text: content = "", parts, question, errorCode, contextId } = told;
        const result = {
          taskStatus: update.state,
          content,
          parts,
          question,
          errorCode,
          taskId: told.taskId,
          contextId,
        };
        return { ...result, ...(told.waiting?.events && { waiting: { events: told.waiting.events } }) };
      }
      if (update.waiting && taskId && connection.peek) return void (await sleepToo(taskId, update));
      if (update.text) onStatus ? onStatus(update.text) : run.output.status(`${connection.name}: ${update.text}`);
      if (!connection.grant) budget.check();
      else if (update.needs && taskId)
        await connection.grant(taskId, await budget.topUp(source, update.needs), request);
    }
    throw new BradkError("remote_error", `${connection.name} stopped answering before its task ended.`);
  }

  try {
    // One try first. Following would wait for an agent that is down, and might start afresh a task that it has lost.
    if (taskId && journal.read(sleptKey) && !(await peekRemoteTask(agent, taskId, headers))) {
      const why = "It may have restarted without a durable store.";
      throw new BradkError("not_found", `${agent.name} no longer knows the task. ${why}`);
    }
    if (taskId) await finishPassing({ run, agent, source, taskId, headers });
    for (;;) {
      const result = await follow();
      if (result) return result;
    }
  } catch (error) {
    if (signal.aborted) {
      // When the task is only handed to another process, or left for a rollback, it goes on following the remote task.
      const goesOn = BradkError.is(signal.reason, "lease_lost") || BradkError.is(signal.reason, "graph_changed");
      // If this fails the task stays in `remoteTasks`, which are cancelled again when ours ends.
      if (taskId && !goesOn) await cancel(run, agent, source, taskId, headers).catch(() => {});
      throw signal.reason;
    }
    if (isControlFlow(error)) throw error;
    agent.failed(error);
    if (taskId && journal.read(sleptKey) && isOutage(error)) await sleepToo(taskId);
    run.job.logger.warn({ err: error, dependency: agent.name }, `The call of ${agent.name} failed.`);
    return {
      taskStatus: "unreachable",
      content: BradkError.is(error) ? run.redactor().text(error.message) : `${agent.name} could not be reached.`,
      ...(BradkError.is(error) && ["unsupported", "too_large"].includes(error.code) && { errorCode: error.code }),
      taskId,
    };
  } finally {
    if (!isAsleep) budget.release(source);
  }
}

/** Keeps a remote task's timeline with ours, which may outlast it. If that fails, it is asked for when ours is read. */
async function copyTimeline(
  { timeline }: Run,
  { agent, entryId }: AgentCall,
  taskId: string,
  headers: Record<string, string>,
) {
  if (timeline.keepsContent === undefined) return;
  const below = await readRemoteTimeline(agent, taskId, timeline.keepsContent, headers).catch(() => undefined);
  timeline.set(entryId, { below });
}

function termsOf({ task, control }: Run): RemoteTerms {
  const timeoutMs = Math.ceil(control.remainingMs);
  const isAnyone = task.owner === "" && !task.onBehalfOf && !task.byIdOnly;
  const memoryKey = isAnyone ? undefined : memoryKeyOf(task);
  const requester = requesterOf(task);
  return { depth: task.terms.depth + 1, timeoutMs, requester, memoryKey, person: task.onBehalfOf?.name ?? requester };
}

async function cancel(
  run: Run,
  agent: AgentDependency,
  source: string,
  taskId: string,
  headers: Record<string, string>,
) {
  const last = await cancelRemoteTask(agent, { taskId }, headers);
  if (last) recordUpdate(run, source, agent.name, last);
  run.setRemoteTask(source, undefined);
}
