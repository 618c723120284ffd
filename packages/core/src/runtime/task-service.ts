import { digest } from "../digest.js";
import { BradkError } from "../errors.js";
import { ENDING_GRACE_MS, type Task, type TaskEnding } from "../run/task.js";
import { plainName } from "../settings/auth-settings.js";
import { type Change, isFinal, PAGE_BYTES, type TaskQuery } from "../store/store.js";
import type { Allowance } from "../usage/budget.js";
import { Admission, type Submission, sorted } from "./admission.js";
import { authorize, holds, OPERATOR, owns, seesContent, seesErrors, type TaskAction } from "./authorize.js";
import { Capacity } from "./capacity.js";
import { checkMessage } from "./message-checks.js";
import { ownerOf, type Sender } from "./sender.js";
import { type StoredSender, secretsIdOf } from "./sender-secrets.js";
import { bytesApart, bytesToView, historyOf, loaded, type TaskView, withResults } from "./task-content.js";
import { inboxPage, type PageQuery, searchPage, type TaskPage, type TaskSearch } from "./task-lists.js";
import type { TaskRepository } from "./task-repository.js";
import { TaskRuntime, type TaskServiceOptions } from "./task-runtime.js";
import { readTimeline, type TimelineQuery } from "./timeline-view.js";
import { withEvent } from "./waking.js";
import { type Interests, Watcher } from "./watcher.js";

/** A task as it stands, and its updates from there on. Whoever gets one reads the watcher or closes it. */
export interface Watched {
  task: Task;
  watcher: Watcher;
}

const CANCELED: TaskEnding = { state: "canceled", text: "The task was canceled." };

/** The one way to a task, whichever protocol asks and whichever store keeps it. It checks, authorizes and acts. */
export class TaskService {
  readonly runtime: TaskRuntime;
  readonly #repository: TaskRepository;
  readonly #admission: Admission;
  readonly #watchers = new Set<Watcher>();

  constructor(private readonly options: TaskServiceOptions) {
    const { repository, settings } = options;
    const runtime = new TaskRuntime(options, (submission) => this.start(submission));
    const capacity = new Capacity(repository, settings.limits, () => runtime.worker.running);
    this.runtime = runtime;
    this.#repository = repository;
    this.#admission = new Admission(repository, capacity, runtime.callerLimits, (task) =>
      runtime.alarm.refreshQuestion(task),
    );
  }

  /** Stores a message, as a new task or as a reply, and only then returns. A resend joins its first sending. */
  async submit(submission: Submission, interests: Interests, signal?: AbortSignal): Promise<Watched> {
    const { settings, inputModes = ["*"] } = this.options;
    if (!submission.direct) checkMessage(submission, settings.limits.maxParts, inputModes);
    try {
      return await this.#watch(interests, signal, (watcher) =>
        this.#withSecrets(submission.sender, (stored) =>
          this.#admission.admit({ ...submission, stored, beforeWrite: (taskId) => watcher.attach(taskId) }),
        ),
      );
    } catch (error) {
      if (BradkError.is(error, "not_allowed") || BradkError.is(error, "not_found"))
        for (const listener of this.#repository.listeners) listener.refused?.(submission, error);
      throw error;
    }
  }

  /** As `submit`, for a sender who does not watch. */
  async start(submission: Submission): Promise<Task> {
    const { task, watcher } = await this.submit(submission, {});
    watcher.close();
    return task;
  }

  /** Whether the graph wants to answer this message with a bare message. */
  prefersMessage({ message }: Submission): boolean {
    return this.options.engine.program.prefersMessage(message);
  }

  subscribe(sender: Sender, id: string, interests: Interests, signal?: AbortSignal): Promise<Watched> {
    return this.#watch(interests, signal, (watcher) => {
      watcher.attach(id);
      return this.get(sender, id);
    });
  }

  /** The task, if the sender may see it. Asking after one that waits for a worker makes it look at that worker. */
  async get(sender: Sender, id: string): Promise<Task> {
    const task = await this.#authorized(sender, "read", id);
    this.runtime.alarm.refreshSoon(task);
    const text = task.state === "working" && this.#repository.events.live.get(id)?.status;
    return text ? { ...task, status: { messageId: task.status.messageId, text } } : task;
  }

  /** As `get`, once it has looked. So a supervisor's one look goes all the way down. */
  async peek(sender: Sender, id: string): Promise<Task> {
    return this.runtime.alarm.refresh(await this.#authorized(sender, "read", id));
  }

  /** Loads what a caller is shown of a task that it has got. */
  async view(task: Task, historyLength = Infinity): Promise<TaskView> {
    const { packer } = this.#repository;
    const history = await Promise.all(historyOf(task, historyLength).map((message) => loaded(message, packer)));
    return { ...(await withResults(task, packer)), history };
  }

  /** It loads no large content. A sender who reaches tasks only by their ids is shown none. */
  async list(sender: Sender, query: Omit<TaskQuery, "owner">) {
    if (sender.byIdOnly) return { tasks: [], total: 0, more: false };
    return this.#repository.store.list({ ...query, owner: ownerOf(sender) });
  }

  /**
   * Loads the first of these tasks, and as many more as fit on a page. Unless `historyLength` is given, a task shows only
   * as many of its latest messages as would fit on one. `beforeLoad` is told the bytes so far, and may throw.
   */
  async page(tasks: Task[], historyLength: number | undefined, beforeLoad: (bytes: number) => void) {
    const views: TaskView[] = [];
    let bytes = 0;
    for (const task of tasks) {
      let length = historyLength ?? task.messages.length;
      while (historyLength === undefined && bytesApart(historyOf(task, length)) > PAGE_BYTES) length--;
      bytes += bytesToView(task, length);
      if (bytes > PAGE_BYTES && views.length > 0) break;
      beforeLoad(bytes);
      views.push(await this.view(task, length));
    }
    return views;
  }

  /** The id of the task that took the sender's message with this id. */
  async find(sender: Sender, messageId: string): Promise<string | undefined> {
    return (await this.#repository.store.receipt(ownerOf(sender), messageId))?.taskId;
  }

  /** The tasks whose open question the sender may answer. */
  inbox(sender: Sender, page: PageQuery): Promise<TaskPage> {
    return inboxPage(this.#repository.store, sender, page);
  }

  /** The sender's own tasks, or all for an operator. */
  search(sender: Sender, search: TaskSearch): Promise<TaskPage> {
    return searchPage(this.#repository.store, sender, search);
  }

  /** The sender's own task, for reading what it has set on it. */
  own(sender: Sender, id: string): Promise<Task> {
    return this.#authorized(sender, "amend", id);
  }

  /** Changes what the sender has set on its task, such as its webhooks. */
  async amend(sender: Sender, id: string, change: Change<Task>): Promise<void> {
    await this.#repository.update(id, (task) => change(authorize(sender, "amend", task)));
  }

  /** Sets the share of its caller's budget that a task may spend. */
  grant(sender: Sender, id: string, share: Allowance): Promise<void> {
    return this.amend(sender, id, (task) =>
      isFinal(task.state) ? undefined : { ...task, needs: undefined, terms: { ...task.terms, share } },
    );
  }

  /** Stores an event for the task. One with the `key` of an earlier one counts once. */
  async sendEvent(
    sender: Sender,
    id: string,
    { name, data = null, key }: { name: string; data?: unknown; key?: string },
  ) {
    const { owner } = await this.#authorized(sender, "send-event", id);
    if (!plainName.safeParse(name).success)
      throw new BradkError("invalid_input", "An event's name has 1 to 256 characters, and no control character.");
    // No message's id holds a tab.
    const receipt = key
      ? { messageId: `\t${digest("event", id, name, key)}`, digest: digest(sorted(data)) }
      : undefined;
    const { maxPendingEvents } = this.options.settings.limits;
    try {
      await this.#repository.update(id, (task) => withEvent(task, name, data, maxPendingEvents), { receipt });
    } catch (error) {
      const first = receipt && (await this.#repository.store.receipt(owner, receipt.messageId));
      if (!first) throw error;
      if (first.digest === receipt.digest) return;
      throw new BradkError("duplicate_message", "This key was already used for other data. Give each event a new one.");
    }
  }

  /** Stops the task and every task below it, and returns it once it is `canceled`. Doing so again changes nothing. */
  async cancel(sender: Sender, id: string): Promise<Task> {
    const { stopper } = this.runtime;
    const { task: found, watcher } = await this.#watch({}, undefined, (watcher) => {
      watcher.attach(id);
      return this.#authorized(sender, "cancel", id);
    });
    const giveUp = setTimeout(() => watcher.close(), ENDING_GRACE_MS);
    try {
      const task = await stopper.requestStop(id, owns(sender, found) ? CANCELED : { ...CANCELED, byOperator: true });
      const lastState = isFinal(task.state) ? task.state : task.ending?.state;
      if (lastState !== "canceled") throw new BradkError("not_cancelable", `The task is already ${lastState}.`);
      // A run that is under way ends its own task, with all that it spent.
      const stopped = task.state === "working" ? await watcher.settled() : task;
      if (stopped && isFinal(stopped.state)) return stopped;
      // An operator's credential is not the workers' to see.
      return await stopper.finish(task, owns(sender, task) ? sender.credential : undefined);
    } finally {
      clearTimeout(giveUp);
      watcher.close();
    }
  }

  /** Starts a task that goes on from where this one failed. Doing so again gives the same task. */
  async retry(sender: Sender, id: string): Promise<Task> {
    const old = await this.#authorized(sender, "retry", id);
    return this.#withSecrets(sender, (stored) => this.#admission.retry(old, sender, stored));
  }

  /** What the task did, as far as the sender may see it. Without `content`, none is loaded. */
  async timeline(
    sender: Sender,
    id: string,
    { content = true, ...wanted }: Partial<Pick<TimelineQuery, "content" | "entry" | "isForAgent">> = {},
  ) {
    const task = await this.#authorized(sender, "read", id);
    const { timelines, settings, remote } = this.options;
    const isOpen = timelines?.isOpen() === true;
    return readTimeline(this.#repository, remote, task, {
      agent: timelines?.agent ?? "",
      content: content && (isOpen || (settings.history.content && seesContent(sender, task))),
      errors: isOpen || seesErrors(sender, task),
      ...wanted,
      credential: owns(sender, task) ? sender.credential : this.runtime.secrets.credentialOf(task),
    });
  }

  /** Ends a task whose question has expired, without waiting for a sweep. */
  async expire(sender: Sender, id: string): Promise<Task> {
    await this.#authorized(sender, "cancel", id);
    return this.runtime.stopper.expire(id);
  }

  /**
   * Erases a caller's long-term memory, and returns how many items it had. Anyone may erase their own. An operator may
   * erase another's, with what agents have stored here for someone of that name.
   */
  async eraseMemory(sender: Sender, whose: Sender[] = [sender]): Promise<number> {
    const { items } = this.#repository.store;
    const isOperator = holds(sender, OPERATOR);
    if (sender.byIdOnly || (!isOperator && whose.some((each) => ownerOf(each) !== ownerOf(sender))))
      throw new BradkError("not_allowed", "Only an operator may erase a memory that is not their own.");
    let erased = 0;
    for (const each of whose) {
      if (isOperator && each.caller) erased += await items.erase("person", each.caller.name);
      erased += await items.erase("owner", ownerOf(each));
    }
    return erased;
  }

  /** Takes no more work and lets what is running finish, for up to `limits.shutdown-timeout`. */
  async close(): Promise<void> {
    this.#admission.closed = true;
    await this.runtime.close();
    const text = this.#repository.store.durable ? "The task is kept: get it, or subscribe again." : "The task is lost.";
    for (const watcher of this.#watchers)
      watcher.close(new BradkError("overloaded", `The agent is shutting down. ${text}`));
  }

  /** Holds the sender's secrets for the task that `admit` gives, unless it was refused, joined or is another's. */
  async #withSecrets(sender: Sender, admit: (stored: StoredSender) => Promise<Task>): Promise<Task> {
    const stored = this.runtime.secrets.hold(sender);
    let task: Task | undefined;
    try {
      task = await admit(stored);
      return task;
    } finally {
      if (secretsIdOf(task) !== secretsIdOf(stored)) this.runtime.secrets.forget(secretsIdOf(stored));
    }
  }

  async #authorized(sender: Sender, action: TaskAction, id: string): Promise<Task> {
    return authorize(sender, action, await this.#repository.store.get(id));
  }

  async #watch(
    interests: Interests,
    signal: AbortSignal | undefined,
    open: (watcher: Watcher) => Promise<Task>,
  ): Promise<Watched> {
    const close = () => watcher.close();
    const { maxStreamBufferBytes } = this.options.settings.limits;
    const watcher = new Watcher(this.#repository, interests, maxStreamBufferBytes, () => {
      this.#watchers.delete(watcher);
      signal?.removeEventListener("abort", close);
    });
    this.#watchers.add(watcher);
    if (signal?.aborted) close();
    else signal?.addEventListener("abort", close);
    try {
      const task = await open(watcher);
      watcher.begin(task);
      return { task, watcher };
    } catch (error) {
      close();
      throw error;
    }
  }
}
