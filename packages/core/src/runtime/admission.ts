import { randomUUID } from "node:crypto";
import { z } from "zod";
import { digest } from "../digest.js";
import { BradkError } from "../errors.js";
import { resumeValue } from "../parts.js";
import { isExpired, type Task, type TaskMessage } from "../run/task.js";
import { pathText, plainWords } from "../settings/parse-settings.js";
import {
  type InsertOptions,
  isWaiting,
  type Receipt,
  type Store,
  type TaskCounts,
  type TaskQuery,
} from "../store/store.js";
import { MIN_RESEND_ID_LENGTH, TEAM_EXTENSION, wireTerms } from "../team/wire.js";
import { authorize, holds, RELAY } from "./authorize.js";
import type { CallerLimits } from "./caller-limits.js";
import type { Capacity } from "./capacity.js";
import { withReply } from "./reply.js";
import { canRetry, notRetryable, retryOf, retryReceipt } from "./retry.js";
import { ownerOf, type Sender } from "./sender.js";
import { type StoredSender, secretsIdOf } from "./sender-secrets.js";
import type { TaskRepository } from "./task-repository.js";

/** A message for the agent, whichever protocol it came by. */
export interface Submission {
  sender: Sender;
  message: Omit<TaskMessage, "role">;
  contextId?: string;
  taskId?: string;
  liveTokens: boolean;
  /** From this process: its ids and metadata are its own affair. It is never a resend, and a reply only with `taskId`. */
  direct?: boolean;
  /** It starts a task, even in a conversation that waits for a reply. */
  newTask?: boolean;
  /** Whether its `messageId` marks a resend however short it is. */
  exactId?: boolean;
  /** For a reply: refuses an answer that does not fit, where otherwise the question would be asked again. */
  strict?: boolean;
  /** For a new task: see `InsertOptions.check`. */
  check?(counts: TaskCounts): void;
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

/** A message's receipt, and the owner whose it is. */
type OwnedReceipt = Receipt & { owner: string };

/** Decides what a message is (a new task, a reply or a resend) and stores it. */
export class Admission {
  /** Set on shutdown. */
  closed = false;

  /** `refresh` finds out whether a task's question has been answered at the worker that asked it. */
  constructor(
    private readonly repository: TaskRepository,
    private readonly capacity: Capacity,
    private readonly callerLimits: CallerLimits,
    private readonly refresh: (task: Task) => Promise<unknown>,
  ) {}

  /** Returns the task as it stands once the message is stored. */
  async admit(submission: Arrival): Promise<Task> {
    const { sender, taskId } = submission;
    const named = taskId ? authorize(sender, "reply", await this.repository.store.get(taskId)) : undefined;
    const receipt = receiptOf(submission, named?.owner ?? ownerOf(sender));
    const first = await this.#firstSending(submission, receipt);
    if (first) return first;
    try {
      return await this.#take(submission, named, receipt);
    } catch (error) {
      // A resend of this message may have been stored first.
      const stored = BradkError.is(error) && (await this.#firstSending(submission, receipt));
      if (stored) return stored;
      throw error;
    }
  }

  async #firstSending({ beforeWrite }: Arrival, receipt: OwnedReceipt | undefined): Promise<Task | undefined> {
    const known = receipt && (await this.repository.store.receipt(receipt.owner, receipt.messageId));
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

  async #take(submission: Arrival, named: Task | undefined, receipt: Receipt | undefined): Promise<Task> {
    if (this.closed) throw new BradkError("overloaded", "The agent is shutting down. Send the message again shortly.");
    const given = submission.direct ? undefined : submission.message.metadata;
    const parsed = metadataSchema.safeParse(given ?? {}, { error: plainWords });
    if (!parsed.success) {
      const [issue] = parsed.error.issues;
      throw new BradkError("invalid_input", `message.metadata.${pathText(issue?.path ?? [])}: ${issue?.message}.`);
    }
    const metadata = parsed.data;
    const waiting = await this.#addressee(submission, named, metadata);
    const { sender, stored, liveTokens, beforeWrite, amend = (task) => task } = submission;
    const local = secretsIdOf(stored) !== "";
    const fromSender = (task: Task) => amend({ ...task, ...stored, trace: sender.trace ?? task.trace, liveTokens });
    if (waiting) {
      const { claims, ...terms } = metadata[TEAM_EXTENSION];
      const questionId = metadata.interrupt?.id ?? (isWaiting(waiting.state) ? waiting.pause?.question.id : undefined);
      const reply = { ...submission, questionId, approver: claims.approver, terms };
      await this.refresh(waiting);
      beforeWrite(waiting.id);
      // Whoever else answers leaves the task to go on as its own caller, with that one's credential.
      const isCaller = waiting.owner === ownerOf(sender);
      const change = (task: Task) => (isCaller ? fromSender(withReply(task, reply)) : withReply(task, reply));
      return this.repository.update(waiting.id, change, { receipt, local: local && isCaller });
    }
    const { retryOf: earlierId, ...wanted } = metadata[TEAM_EXTENSION];
    const task = newTask(submission, wanted);
    if (earlierId === undefined) return this.#insert(fromSender(task), submission, { receipt, local });

    const earlier = authorize(sender, "amend", await this.repository.store.get(earlierId));
    if (!earlier.keepsSteps && !earlier.retriedAs) throw notRetryable(earlier);
    const { id } = await this.#retry(
      earlier,
      (retry) => fromSender({ ...retry, terms: task.terms }),
      submission,
      local,
    );
    beforeWrite(id);
    return this.repository.update(id, (retry) => retry, { receipt });
  }

  /** Starts the task that goes on from a failed one, or returns the one that was started. */
  async retry(old: Task, sender: Sender, stored: StoredSender): Promise<Task> {
    if (this.closed) throw new BradkError("overloaded", "The agent is shutting down. Try again shortly.");
    if (!canRetry(old)) throw notRetryable(old);
    const { owner, contextId } = old;
    const states = ["input-required", "auth-required", "sleeping"] as const;
    if (!old.retriedAs && (await openTaskIn(this.repository.store, { owner, contextId, states })))
      throw new BradkError(
        "not_retryable",
        "A later task of its conversation is waiting. Let that one end, or cancel it.",
      );
    // An operator's retry runs as the task's own caller, and asks that one for any credential that it needs.
    const own = old.owner === ownerOf(sender) ? stored : undefined;
    return this.#retry(old, (retry) => ({ ...retry, ...own }), { beforeWrite() {} }, secretsIdOf(own) !== "");
  }

  async #retry(
    old: Task,
    amend: (retry: Task) => Task,
    arrival: Pick<Arrival, "beforeWrite">,
    local: boolean,
  ): Promise<Task> {
    const { store } = this.repository;
    const receipt = retryReceipt(old.id);
    const started = async () => {
      const id = old.retriedAs ?? (await store.receipt(old.owner, receipt.messageId))?.taskId;
      return id === undefined ? undefined : store.get(id);
    };
    const start = () =>
      this.#insert(amend(retryOf(old)), arrival, { receipt, local, stepsOf: old.id }).catch(
        async (error) => (await started()) ?? Promise.reject(error),
      );
    const task = (await started()) ?? (old.retriedAs ? undefined : await start());
    if (!task) throw new BradkError("not_retryable", "The task was retried already, and that retry is no longer kept.");
    await this.repository.update(old.id, (current) =>
      current.retriedAs ? undefined : { ...current, retriedAs: task.id, keepsSteps: undefined, cleanup: undefined },
    );
    return task;
  }

  async #insert(task: Task, arrival: Pick<Arrival, "check" | "beforeWrite">, options: InsertOptions): Promise<Task> {
    const { callerLimits } = this;
    const check = (counts: TaskCounts) => {
      arrival.check?.(counts);
      callerLimits.checkTasks(counts);
    };
    if (callerLimits.capsSpending) await callerLimits.checkSpending(task.owner);
    return this.capacity.withRoom(() => {
      arrival.beforeWrite(task.id);
      return this.repository.insert(task, {
        ...options,
        check: arrival.check || callerLimits.capsTasks ? check : undefined,
      });
    });
  }

  /** The task that a message replies to, or undefined when it starts one. */
  async #addressee(submission: Submission, named: Task | undefined, metadata: Metadata): Promise<Task | undefined> {
    const { sender, contextId, message, direct } = submission;
    const owner = ownerOf(sender);
    if (named) {
      if (contextId && contextId !== named.contextId)
        throw new BradkError("invalid_input", "That task belongs to another contextId.");
      return named;
    }
    if (direct || submission.newTask || metadata[TEAM_EXTENSION].newTask) return undefined;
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
}

/** The conversation's task in one of `states`, unless it is about to end. At most one has started and not ended. */
export async function openTaskIn(
  store: Store<Task>,
  query: Pick<TaskQuery, "owner" | "contextId" | "states">,
): Promise<Task | undefined> {
  const { tasks } = await store.list({ ...query, limit: 1, uncounted: true });
  return tasks.find((task) => !task.ending && !isExpired(task));
}

/** A receipt belongs to the owner of its task, so the ids of anyone else who answers are set apart from that one's. */
function receiptOf({ sender, message, contextId, taskId, direct, exactId }: Submission, owner: string) {
  if (!exactId && (direct || message.messageId.length < MIN_RESEND_ID_LENGTH)) return undefined;
  const messageId = owner === ownerOf(sender) ? message.messageId : `\t${digest(ownerOf(sender), message.messageId)}`;
  return { owner, messageId, digest: digest(sorted(message.parts), contextId, taskId) };
}

/** A value with its keys in order, since a resend that was encoded afresh may have them in another. */
export function sorted(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(sorted);
  const entries = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
  return Object.fromEntries(entries.map(([key, item]) => [key, sorted(item)]));
}

function newTask(submission: Submission, wanted: Omit<Metadata[typeof TEAM_EXTENSION], "retryOf">): Task {
  const { newTask: _newTask, claims, ...terms } = wanted;
  const now = Date.now();
  return {
    id: randomUUID(),
    contextId: submission.contextId ?? randomUUID(),
    owner: ownerOf(submission.sender),
    ...(claims.requester && holds(submission.sender, RELAY) && { requester: claims.requester }),
    ...(claims.memoryKey && { onBehalfOf: { key: claims.memoryKey, name: claims.person } }),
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
