// Finds or starts the task that a request is about.
import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { BradkError, type ErrorCode, type Part } from "@bradk/core";
import { approvalsOf, bytesToView, rightsOf, type Submission, type Task, type Watched } from "@bradk/core/runtime";
import { digest, isWaiting, OPEN_STATES } from "@bradk/core/spi";
import type { Connection } from "./connection.js";
import { type Answer, readQuestionKey, type TurnRequest, type UserMessage } from "./request.js";

/** A task that a connection watches. One that `onlyLooks` has sent it nothing, so its closing stops nothing. */
export interface Turn extends Watched {
  onlyLooks?: boolean;
}

const INTERESTS = { status: true, tokens: true, activity: true };

/** Stores the request's answer or message, unless it has been stored before, and watches its task. */
export async function openTurn(connection: Connection, request: TurnRequest): Promise<Turn> {
  const { threadId, message, answer } = request;
  if (answer) return openAnswer(connection, request, answer);
  if (!message) throw new BradkError("invalid_input", "messages has no message from the user.");
  return openMessage(connection, threadId, message, request.again);
}

/** Watches the thread's open task, or else its latest. Undefined if it has none. */
export async function openLatest(connection: Connection, threadId: string): Promise<Turn | undefined> {
  const { tasks, sender } = connection;
  // A task that is queued behind the one that runs has nothing to show yet.
  for (const states of [OPEN_STATES.filter((state) => state !== "submitted"), undefined]) {
    const [task] = (await tasks.list(sender, { contextId: threadId, states, limit: 1, uncounted: true })).tasks;
    if (task) return { ...(await watch(connection, task)), onlyLooks: true };
  }
  return undefined;
}

async function openMessage(connection: Connection, threadId: string, message: UserMessage, again = false) {
  const { tasks, sender } = connection;
  let messageId = messageIdOf(threadId, message);
  for (let taskId = await tasks.find(sender, messageId); taskId; taskId = await tasks.find(sender, messageId)) {
    let task = await tasks.get(sender, taskId).catch(explainIfGone);
    while (task.retriedAs) task = await tasks.get(sender, task.retriedAs).catch(explainIfGone);
    if (again && task.state === "failed" && rightsOf(sender, task).retry)
      return watch(connection, await tasks.retry(sender, task.id));
    const isCanceled = (task.ending ?? task).state === "canceled";
    if (!isCanceled || task.messages[0].messageId !== messageId) return watch(connection, task);
    // A canceled task cannot go on, so another try is a new one. A resend finds the latest of them.
    messageId = digest(messageId, task.id);
    if (!again && !(await tasks.find(sender, messageId))) return watch(connection, task);
  }
  if (message.hasReply) {
    const problem = "The last user message has a reply after it, but this agent has no task for it.";
    throw new BradkError("invalid_input", `${problem} End the history with a new user message.`);
  }
  const parts: Part[] = [...message.parts];
  if (message.data !== undefined) parts.push({ kind: "data", data: message.data });
  if (parts.every((part) => part.kind === "text" && !part.text.trim()))
    throw new BradkError("invalid_input", "The last user message is empty.");
  const taskId = await askingTask(connection, threadId, message);
  return submit(connection, { contextId: threadId, taskId, message: { messageId, parts } });
}

/** Where tasks are reached only by their ids, a reply has to name its task. Elsewhere its thread finds it. */
async function askingTask({ tasks, sender }: Connection, threadId: string, { follows }: UserMessage) {
  if (!sender.byIdOnly || !follows) return undefined;
  const task = await tasks.own(sender, readQuestionKey(follows).taskId).catch(unless("not_found"));
  return task?.contextId === threadId && isWaiting(task.state) ? task.id : undefined;
}

async function openAnswer(connection: Connection, { threadId, message }: TurnRequest, answer: Answer): Promise<Turn> {
  const { tasks, sender } = connection;
  const { taskId, questionId } = readQuestionKey(answer.key);
  const beside = message && !message.hasReply ? { ...message, follows: answer.key } : undefined;
  // Those who answer for a role use the inbox, since this stream shows the requester's conversation.
  const task = await tasks.own(sender, taskId).catch(unless("not_found"));
  // An AG-UI client has no other way past an interrupt whose task is no longer kept.
  if (!task && answer.cancel && beside) return openMessage(connection, threadId, beside);
  if (!task) throw new BradkError("not_found", "The task of that question was not found.");
  if (task.contextId !== threadId) throw new BradkError("invalid_input", "That question is of another thread.");

  const isOpen = isWaiting(task.state) && task.pause?.question.id === questionId;
  const wasForRole = !isOpen && task.answers?.some((each) => each.questionId === questionId);
  if (!answer.cancel && answer.value !== undefined && !wasForRole) return reply(connection, task, answer, isOpen);
  if (answer.cancel && isOpen) await tasks.cancel(sender, taskId).catch(unless("not_cancelable"));
  if (beside) return openMessage(connection, threadId, beside);
  return { ...(await watch(connection, task)), onlyLooks: true };
}

async function reply(connection: Connection, task: Task, answer: Answer, isOpen: boolean): Promise<Turn> {
  const { questionId } = readQuestionKey(answer.key);
  const call = isOpen ? task.pause?.question.approval : undefined;
  if (call && answer.shownArguments !== undefined && !isSameJson(answer.shownArguments, call.arguments)) {
    const problem = `The history has other arguments for ${call.tool} than the agent asked about.`;
    throw new BradkError("invalid_input", `${problem} To change them, send them in "edits".`);
  }
  const isApproval = call !== undefined || approvalsOf(task).some((each) => each.questionId === questionId);
  const resume = isApproval ? (answer.verdict ?? answer.value) : answer.value;
  const id = digest(answer.key, resume);
  // A question that has come back, such as one for a credential, may be given the same answer again.
  const isRepeat = isOpen && (await connection.tasks.find(connection.sender, id)) !== undefined;
  const parts: Part[] = [{ kind: "data", data: { resume } }];
  const message = { messageId: isRepeat ? randomUUID() : id, parts, metadata: { interrupt: { id: questionId } } };
  return submit(connection, { taskId: task.id, message });
}

function submit({ tasks, sender, signal }: Connection, what: Pick<Submission, "message" | "contextId" | "taskId">) {
  return tasks.submit({ ...what, sender, liveTokens: true, exactId: true }, INTERESTS, signal);
}

function watch({ tasks, sender, signal, hold }: Connection, task: Task): Promise<Watched> {
  hold(bytesToView(task, 0));
  return tasks.subscribe(sender, task.id, INTERESTS, signal);
}

/** Clients number their messages within a thread, and keep the id of one that the user edits. */
const messageIdOf = (threadId: string, { id, parts }: UserMessage) => digest(threadId, id, parts);

const isSameJson = (sent: unknown, stored: unknown) =>
  isDeepStrictEqual(sent, JSON.parse(JSON.stringify(stored ?? null)));

/** A `catch` handler that lets one kind of error go. */
export const unless =
  (code: ErrorCode) =>
  (error: unknown): undefined => {
    if (!BradkError.is(error, code)) throw error;
  };

function explainIfGone(error: unknown): never {
  if (!BradkError.is(error, "not_found")) throw error;
  const problem = "This message was already taken, and its task is no longer kept.";
  throw new BradkError("duplicate_message", `${problem} To run it again, send it as a new message.`);
}
