import { randomUUID } from "node:crypto";
import { z } from "zod";
import { digest } from "../digest.js";
import { BradkError } from "../errors.js";
import { resumeValue } from "../parts.js";
import { readReply, verdictOf } from "../questions/reply.js";
import { isExpired, type Task, type TaskMessage, withMessage, withStatus, withVerdict } from "../run/task.js";
import { pathText, plainWords } from "../settings/parse-settings.js";
import type { Settings } from "../settings/settings.js";
import { isFinal, isWaiting, type Receipt, type Store, type TaskQuery } from "../store/store.js";
import { MIN_RESEND_ID_LENGTH, TEAM_EXTENSION, wireTerms } from "../team/wire.js";
import { tighter } from "../usage/budget.js";
import { ownerOf, type Sender } from "./sender.js";
import { type StoredSender, secretsIdOf } from "./sender-secrets.js";
import { type TaskRepository, taskNotFound } from "./task-repository.js";

/** A message for the agent, whichever protocol it came by. */
export interface Submission {
  sender: Sender;
  message: Omit<TaskMessage, "role">;
  contextId?: string;
  taskId?: string;
  liveTokens: boolean;
  /** From this process: its ids and metadata are its own affair. It is never a resend, and a reply only with `taskId`. */
  direct?: boolean;
  /** Further changes to the task, which are stored with the message. */
  amend?(task: Task): Task;
}

/** A submission, with what admission needs from the service for it. */
interface Arrival extends Submission {
  /** The sender without its secrets. */
  stored: StoredSender;
  /** Called with the task's id just before the write that lets it run. */
  beforeWrite(taskId: string): void;
}

const metadataSchema = z.object({
  interrupt: z.object({ id: z.string().optional() }).optional(),
  [TEAM_EXTENSION]: wireTerms.prefault({}),
});
type Metadata = z.output<typeof metadataSchema>;

/** A conversation id that is as hard to guess as a task's. */
const randomId = z.uuidv4();

/** Decides what a message is (a new task, a reply or a resend) and stores it. */
export class Admission {
  /** Set on shutdown. */
  closed = false;
  #inserting = 0;

  constructor(
    private readonly repository: TaskRepository,
    private readonly limits: Settings["limits"],
    private readonly running: () => number,
  ) {}

  /** Returns the task as it stands once the message is stored. */
  async admit(submission: Arrival): Promise<Task> {
    const { messageId, parts } = submission.message;
    const resendable = !submission.direct && messageId.length >= MIN_RESEND_ID_LENGTH;
    const receipt = resendable
      ? { messageId, digest: digest(sorted(parts), submission.contextId, submission.taskId) }
      : undefined;
    const first = await this.#firstSending(submission, receipt);
    if (first) return first;
    try {
      return await this.#take(submission, receipt);
    } catch (error) {
      // A resend of this message may have been stored first.
      const stored = BradkError.is(error) && (await this.#firstSending(submission, receipt));
      if (stored) return stored;
      throw error;
    }
  }

  async #firstSending({ sender, beforeWrite }: Arrival, receipt: Receipt | undefined): Promise<Task | undefined> {
    const known = receipt && (await this.repository.store.receipt(ownerOf(sender), receipt.messageId));
    if (!known) return undefined;
    if (known.digest !== receipt.digest) {
      throw new BradkError(
        "duplicate_message",
        "This messageId was already used for other content. Give each message a new one.",
      );
    }
    beforeWrite(known.taskId);
    const task = await this.repository.store.get(known.taskId);
    if (task) return task;
    const problem = "This message was already taken, and its task has ended and is no longer kept.";
    throw new BradkError(
      "duplicate_message",
      `${problem} It was not run again. To run it again, give it a new messageId.`,
    );
  }

  async #take(submission: Arrival, receipt: Receipt | undefined): Promise<Task> {
    if (this.closed) throw new BradkError("overloaded", "The agent is shutting down. Send the message again shortly.");
    const given = submission.direct ? undefined : submission.message.metadata;
    const parsed = metadataSchema.safeParse(given ?? {}, { error: plainWords });
    if (!parsed.success) {
      const [issue] = parsed.error.issues;
      throw new BradkError("invalid_input", `message.metadata.${pathText(issue?.path ?? [])}: ${issue?.message}.`);
    }
    const metadata = parsed.data;
    const waiting = await this.#addressee(submission, metadata);
    const { sender, stored, liveTokens, beforeWrite, amend = (task) => task } = submission;
    const options = { receipt, local: secretsIdOf(stored) !== "" };
    const fromSender = (task: Task) => amend({ ...task, ...stored, trace: sender.trace ?? task.trace, liveTokens });
    if (waiting) {
      beforeWrite(waiting.id);
      const asked = metadata.interrupt?.id ?? (isWaiting(waiting.state) ? waiting.pause?.question.id : undefined);
      const reply = (task: Task) => fromSender(replied(task, asked, submission, metadata));
      return this.repository.update(waiting.id, reply, options);
    }
    const task = fromSender(newTask(submission, metadata));
    const ahead = this.#inserting++;
    try {
      await this.#checkRoom(ahead);
      beforeWrite(task.id);
      return await this.repository.insert(task, options);
    } finally {
      this.#inserting--;
    }
  }

  /** The task that a message replies to, or undefined when it starts one. */
  async #addressee(submission: Submission, metadata: Metadata): Promise<Task | undefined> {
    const { sender, taskId, contextId, message, direct } = submission;
    const owner = ownerOf(sender);
    if (taskId) {
      const task = await this.repository.store.get(taskId);
      if (task?.owner !== owner) throw taskNotFound();
      if (contextId && contextId !== task.contextId)
        throw new BradkError("invalid_input", "That task belongs to another contextId.");
      return task;
    }
    if (direct || metadata[TEAM_EXTENSION].newTask) return undefined;
    const mayReply = contextId && (!sender.byIdOnly || randomId.safeParse(contextId).success);
    const waiting =
      mayReply &&
      (await openTaskIn(this.repository.store, { owner, contextId, states: ["input-required", "auth-required"] }));
    if (waiting) return waiting;
    if (metadata.interrupt?.id || message.parts.some((part) => resumeValue(part).length > 0)) {
      const problem =
        contextId && !mayReply ? "it must name its taskId" : "no task of that conversation is waiting for one";
      throw new BradkError("not_waiting", `This is a reply, but ${problem}.`);
    }
    return undefined;
  }

  async #checkRoom(ahead: number): Promise<void> {
    const { maxRunningTasks, maxQueuedTasks, maxWaitingTasks } = this.limits;
    const { submitted, working, waiting } = await this.repository.store.count();
    const running = this.repository.events.shared ? Math.min(working, this.running()) : working;
    if (ahead + submitted + running >= maxRunningTasks + maxQueuedTasks) {
      const limit = `max-running-tasks is ${maxRunningTasks} and max-queued-tasks is ${maxQueuedTasks}`;
      throw new BradkError("overloaded", `The agent has too many tasks (${limit}). Try again shortly.`);
    }
    if (waiting >= maxWaitingTasks) {
      throw new BradkError(
        "overloaded",
        `Too many tasks wait for a reply (max-waiting-tasks is ${maxWaitingTasks}). Try again later.`,
      );
    }
  }
}

/** The conversation's task in one of `states`, unless it is about to end. At most one has started and not ended. */
export async function openTaskIn(
  store: Store<Task>,
  query: Pick<TaskQuery, "owner" | "contextId" | "states">,
): Promise<Task | undefined> {
  const { tasks } = await store.list({ ...query, limit: 1 });
  return tasks.find((task) => !task.ending && !isExpired(task));
}

/** A value with its keys in order, since a resend that was encoded afresh may have them in another. */
function sorted(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(sorted);
  const entries = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
  return Object.fromEntries(entries.map(([key, item]) => [key, sorted(item)]));
}

function newTask(submission: Submission, metadata: Metadata): Task {
  const { newTask: _newTask, ...terms } = metadata[TEAM_EXTENSION];
  const now = Date.now();
  return {
    id: randomUUID(),
    contextId: submission.contextId ?? randomUUID(),
    owner: ownerOf(submission.sender),
    state: "submitted",
    createdAt: now,
    updatedAt: now,
    revision: 0,
    liveTokens: submission.liveTokens,
    joinedConversation: submission.contextId !== undefined,
    terms,
    messages: [{ ...submission.message, role: "user" }],
    status: { messageId: randomUUID(), text: "Received." },
    approvals: [],
    attempts: 0,
  };
}

/** `asked` is the only question that this reply can answer: the one it names, or the one open when it arrived. */
function replied(task: Task, asked: string | undefined, submission: Submission, metadata: Metadata): Task {
  const { pause } = task;
  if (isExpired(task) || (task.ending ?? task.status).errorCode === "question_expired") {
    throw new BradkError("not_waiting", "The question expired before this reply came. Start a new task.");
  }
  if (isFinal(task.state) || task.ending) {
    throw new BradkError(
      "not_waiting",
      `The task is ${task.ending?.state ?? task.state}, and takes no more messages. Start a new one.`,
    );
  }
  if (!isWaiting(task.state) || !pause)
    throw new BradkError("not_waiting", "The task is running, and is not waiting for a reply.");
  if (pause.question.id !== asked) {
    throw new BradkError(
      "not_waiting",
      "This reply is not for the question that is open now. Get the task to see that one.",
    );
  }
  const read = pause.question.approval && readReply(pause.question, submission.message);
  const verdict = read && "answer" in read ? verdictOf(read.answer) : undefined;
  const by = submission.sender.caller?.name ?? null;
  const recorded = verdict
    ? withVerdict(task, { verdict: verdict.approved ? "approved" : "refused", by, reason: verdict.reason })
    : task;
  const { limits, share, timeoutMs: leftMs = Infinity } = metadata[TEAM_EXTENSION];
  const timeoutMs = Math.min(task.terms.timeoutMs ?? Infinity, (task.progress?.activeMs ?? 0) + leftMs);
  return {
    ...withStatus(withMessage(recorded, { ...submission.message, role: "user" }), "working", "Received."),
    terms: {
      ...task.terms,
      limits: tighter(task.terms.limits, limits),
      share: share ?? task.terms.share,
      timeoutMs: Number.isFinite(timeoutMs) ? timeoutMs : undefined,
    },
    attempts: 0,
  };
}
