import { BradkError } from "../errors.js";
import type { ActivityEvent } from "../run/events.js";
import { billOf, type Task } from "../run/task.js";
import { isFinal, isWaiting } from "../store/store.js";
import type { Bill } from "../usage/bill.js";
import { taskNotFound } from "./authorize.js";
import { withResults } from "./task-content.js";
import type { TaskEvent } from "./task-event-bus.js";
import type { TaskRepository } from "./task-repository.js";

/** What a watcher sees, in order. `settled` is last: the task has ended or waits, and its results are loaded. */
export type TaskUpdate =
  | { type: "status"; text: string; bill: Bill; task: Task }
  /** The bill, or the task's need of more budget, has changed, and nothing else. */
  | { type: "usage"; bill: Bill; task: Task }
  | { type: "token"; text: string; append: boolean; bill: Bill }
  | { type: "activity"; activity: ActivityEvent; bill: Bill; task: Task }
  | { type: "settled"; bill: Bill; task: Task };

/** Which updates a watcher wants besides the last. */
export interface Interests {
  status?: boolean;
  usage?: boolean;
  tokens?: boolean;
  activity?: boolean;
  /** For a task that waits for a reply already: what follows that reply, rather than an end at once. */
  afterReply?: boolean;
}

/** Events from another process can be lost, so the store is looked at this often too. */
const POLL_MS = 2000;

/** Follows one task for one connection. It only watches: the task goes on whatever happens to it. */
export class Watcher {
  #task: Task | undefined;
  #bill: Bill | undefined;
  /** Events that came before the task was read. */
  #early: TaskEvent[] = [];
  readonly #queue: TaskUpdate[] = [];
  #queuedBytes = 0;
  /** How much of the live answer has been queued. */
  #length = 0;
  #failure: unknown;
  /** Loaded as soon as the task has settled, since a slow reader might find it gone. */
  #results: Promise<Task> | undefined;
  #closed = false;
  #wake = () => {};
  #unlisten = () => {};
  #poll: NodeJS.Timeout | undefined;

  constructor(
    private readonly repository: Pick<TaskRepository, "events" | "packer">,
    private readonly interests: Interests,
    private readonly maxBytes: number,
    private readonly onClose: () => void,
  ) {}

  /** Starts listening. It comes before the task is read or written, so that nothing is missed. */
  attach(taskId: string): void {
    if (this.#closed) return;
    this.#unlisten();
    const live = this.repository.events.live.get(taskId);
    this.#early = live?.answer ? [{ type: "token", text: live.answer, offset: 0 }] : [];
    this.#unlisten = this.repository.events.listen(taskId, (event) => this.#onEvent(event));
  }

  /** Sets the task that the updates follow on from. */
  begin(task: Task): void {
    this.#task = task;
    this.#bill = billOf(task);
    const awaitsReply = this.interests.afterReply && isWaiting(task.state);
    if (isSettled(task) && !awaitsReply) this.#push({ type: "settled", task, bill: this.#bill });
    for (const event of this.#early.splice(0)) this.#onEvent(event);
    if (!this.#closed) this.#poll = this.repository.events.poll(task.id, POLL_MS);
  }

  /** Stops watching. With `failure`, the reader gets that once it has read what is queued. */
  close(failure?: unknown): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#failure = failure;
    this.#unlisten();
    clearInterval(this.#poll);
    this.#wake();
    this.onClose();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<TaskUpdate, void> {
    try {
      for (;;) {
        const update = this.#queue.shift();
        if (update) {
          this.#queuedBytes -= sizeOf(update);
          yield update.type === "settled" && this.#results ? { ...update, task: await this.#results } : update;
          continue;
        }
        if (this.#failure) throw this.#failure;
        if (this.#closed) return;
        await new Promise<void>((wake) => {
          this.#wake = wake;
        });
      }
    } finally {
      this.close();
    }
  }

  /** The task once it has ended or waits; undefined if the watcher is closed first. */
  async settled(): Promise<Task | undefined> {
    for await (const update of this) if (update.type === "settled") return update.task;
    return undefined;
  }

  #onEvent(event: TaskEvent): void {
    const task = this.#task;
    const bill = this.#bill;
    const wants = this.interests;
    if (!task || !bill) this.#early.push(event);
    else if (event.type === "changed") event.task ? this.#changed(event.task, task) : this.close(taskNotFound());
    else if (event.type === "usage") this.#billed(event.usage, task);
    else if (event.type === "status") wants.status && this.#push({ type: "status", text: event.text, bill, task });
    else if (event.type === "token") wants.tokens && this.#token(event, bill);
    else if (wants.activity) this.#push({ type: "activity", activity: event, bill, task });
  }

  #billed(bill: Bill, task: Task): void {
    // An event that was on its way while the task was read is older than the task.
    if (bill.total.totalTokens >= (this.#bill?.total.totalTokens ?? 0)) this.#bill = bill;
    if (!this.interests.usage || !this.#bill) return;
    if (this.#queue.at(-1)?.type === "usage") this.#queuedBytes -= sizeOf(this.#queue.pop());
    this.#push({ type: "usage", bill: this.#bill, task });
  }

  /** After a gap nothing more is sent until the answer starts afresh; the last update has all of it. */
  #token({ text, offset }: { text: string; offset: number }, bill: Bill): void {
    if (offset !== 0 && offset !== this.#length) return;
    this.#length = offset + text.length;
    const last = this.#queue.at(-1);
    if (last?.type === "token") this.#queuedBytes -= sizeOf(this.#queue.pop());
    if (last?.type === "token" && offset > 0) this.#push({ ...last, text: last.text + text, bill });
    else this.#push({ type: "token", text, append: offset > 0, bill });
  }

  #changed(task: Task, before: Task): void {
    if (task.revision <= before.revision) return;
    this.#task = task;
    const isNewStatus = task.state !== before.state || task.status.messageId !== before.status.messageId;
    if (isWaiting(task.state) && !isNewStatus) return;
    if (isSettled(task)) this.#push({ type: "settled", task, bill: billOf(task) });
    else if (isNewStatus && (task.state === "sleeping" || isWaiting(before.state))) this.#showStatus(task);
    else if (task.needs) this.#billed(billOf(task), task);
  }

  #showStatus(task: Task): void {
    this.#bill = billOf(task);
    if (this.interests.status) this.#push({ type: "status", text: task.status.text, bill: this.#bill, task });
  }

  #push(update: TaskUpdate): void {
    if (this.#closed) return;
    const behind = this.#queue.length > 0;
    this.#queue.push(update);
    this.#queuedBytes += sizeOf(update);
    this.#wake();
    if (update.type === "settled") {
      this.#results = withResults(update.task, this.repository.packer);
      this.#results.catch(() => {}); // the reader hears of it, if there is one
      this.close();
    } else if (behind && this.#queuedBytes > this.maxBytes) {
      this.#queue.length = 0;
      const limit = `max-stream-buffer-bytes is ${this.maxBytes}`;
      this.close(
        new BradkError(
          "overloaded",
          `This stream is read too slowly (${limit}). The task goes on: get it, or subscribe again.`,
        ),
      );
    }
  }
}

/** A task that sleeps is still watched: to its callers it is working. */
const isSettled = ({ state }: Task) => isFinal(state) || isWaiting(state);

function sizeOf(update: TaskUpdate | undefined): number {
  return 100 + (update && "text" in update ? update.text.length : 0);
}
