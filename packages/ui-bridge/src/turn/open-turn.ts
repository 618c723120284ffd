// Finds or starts the task that a request is about.
import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { BradkError, type ErrorCode, type Part } from "@bradk/core";
import { approvalsOf, bytesToView, rightsOf, type Submission, type Task, type Watched } from "@bradk/core/runtime";
import { digest, isFinal, isWaiting, OPEN_STATES } from "@bradk/core/spi";
import type { Connection } from "./connection.js";
import { failureOf } from "./events.js";
import {
  type Answer,
  idPrefixOf,
  questionKey,
  readQuestionKey,
  type TurnRequest,
  type UserMessage,
} from "./request.js";

/** A task that a connection watches. One that `onlyLooks` has sent it nothing, so its closing stops nothing. */
export interface Turn extends Watched {
  onlyLooks?: boolean;
  /** The id of the user's message, if it was left unread because the page had not shown how the task stands. */
  unread?: string;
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
  const prefix = idPrefixOf(threadId, message.id);
  let messageId = prefix + digest(message.parts);
  for (let taskId = await tasks.find(sender, messageId); taskId; taskId = await tasks.find(sender, messageId)) {
    let task = await tasks.get(sender, taskId).catch(explainIfGone);
    while (task.retriedAs) task = await tasks.get(sender, task.retriedAs).catch(explainIfGone);
    if (again && task.state === "failed" && rightsOf(sender, task).retry)
      return watch(connection, await tasks.retry(sender, task.id));
    const isCanceled = (task.ending ?? task).state === "canceled";
    if (!isCanceled || task.messages[0].messageId !== messageId) return watch(connection, task);
    // A canceled task cannot go on, so another try is a new one. A resend finds the latest of them.
    messageId = prefix + digest(messageId, task.id);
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
  return openNewMessage(connection, threadId, message, { messageId, parts });
}

/** A message answers only the question that it follows. A page that is behind its thread is brought up to date. */
async function openNewMessage(
  connection: Connection,
  contextId: string,
  { id, follows, isReused }: UserMessage,
  message: Submission["message"],
): Promise<Turn> {
  const task = await askingTask(connection, contextId, follows);
  if (task?.messages.some(({ messageId }) => messageId.startsWith(idPrefixOf(contextId, id)))) {
    // It is an edit, which takes back what the task was told.
    await cancel(connection, task);
  } else if (task) {
    const question = openQuestionOf(task);
    if (question && questionKey(task.id, question.id) === follows && !isReused) {
      const metadata = { interrupt: { id: question.id } };
      return submit(connection, { taskId: task.id, message: { ...message, metadata } });
    }
    // An AG-UI client keeps its interrupt after an error, so showing a failure would hold up every later message.
    const isOver = failureOf(task) || (isReused && isFinal(task.state));
    if (!isOver) return { ...(await watch(connection, task)), onlyLooks: true, unread: id };
  }
  // Without `newTask`, it would answer a question that has been asked in the meantime.
  return submit(connection, { contextId, message, newTask: true });
}

/** The thread's task that waits for an answer, or else the one that asked the question with this key. */
async function askingTask({ tasks, sender }: Connection, contextId: string, key: string | undefined) {
  const states = OPEN_STATES.filter(isWaiting);
  const [waiting] = (await tasks.list(sender, { contextId, states, limit: 1, uncounted: true })).tasks;
  if (waiting || !key) return waiting;
  const task = await tasks.own(sender, readQuestionKey(key).taskId).catch(unless("not_found"));
  return task?.contextId === contextId ? task : undefined;
}

const openQuestionOf = ({ state, pause }: Task) => (isWaiting(state) ? pause?.question : undefined);

async function cancel({ tasks, sender }: Connection, { id, state }: Task): Promise<void> {
  if (!isFinal(state)) await tasks.cancel(sender, id).catch(unless("not_cancelable"));
}

async function openAnswer(connection: Connection, { threadId, message }: TurnRequest, answer: Answer): Promise<Turn> {
  const { tasks, sender } = connection;
  const { taskId, questionId } = readQuestionKey(answer.key);
  const beside = message && !message.hasReply ? message : undefined;
  // Those who answer for a role use the inbox, since this stream shows the requester's conversation.
  const task = await tasks.own(sender, taskId).catch(unless("not_found"));
  // An AG-UI client has no other way past an interrupt whose task is no longer kept.
  if (!task && answer.cancel && beside) return openMessage(connection, threadId, beside);
  if (!task) throw new BradkError("not_found", "The task of that question was not found.");
  if (task.contextId !== threadId) throw new BradkError("invalid_input", "That question is of another thread.");

  const isOpen = openQuestionOf(task)?.id === questionId;
  const wasForRole = !isOpen && task.answers?.some((each) => each.questionId === questionId);
  if (!answer.cancel && answer.value !== undefined && !wasForRole) return reply(connection, task, answer, isOpen);
  if (answer.cancel) await cancel(connection, task);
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

function submit({ tasks, sender, signal }: Connection, what: Omit<Submission, "sender" | "liveTokens">) {
  return tasks.submit({ ...what, sender, liveTokens: true, exactId: true }, INTERESTS, signal);
}

function watch({ tasks, sender, signal, hold }: Connection, task: Task): Promise<Watched> {
  hold(bytesToView(task, 0));
  return tasks.subscribe(sender, task.id, INTERESTS, signal);
}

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
