import { setTimeout as delay } from "node:timers/promises";
import { BradkError, type Logger } from "@bradk/core";
import {
  afterTry,
  type ByteBudget,
  bytesToView,
  hasTriesLeft,
  isDue,
  type RuntimeListener,
  type Task,
  type TaskRepository,
  type Webhook,
  withResults,
} from "@bradk/core/runtime";
import { messageOf } from "@bradk/core/spi";
import type { WebhookGuard } from "./webhook-guard.js";

/** Makes the request that tells a webhook of one state. */
type EncodeNotice = (task: Task, webhook: Webhook) => { headers: Record<string, string>; body: string };

const POST_TIMEOUT_MS = 10_000;
/** After this long, a try whose process has died is made again. */
const CLAIM_MS = POST_TIMEOUT_MS + 5000;
const CLOSING_MS = 2000;
const MAX_AT_ONCE = 500;
/** The most posts at once to a server whose last one ran out of time. */
const MAX_WHILE_SILENT = 50;
const FORGET_SILENCE_MS = 60_000;

/** Delivers what webhooks are still to be told, in order and at least once. Each try is claimed in the store first. */
export class PushSender implements RuntimeListener {
  readonly #deliveries = new Map<string, Promise<void>>();
  /** Each post under way, with its origin. `AbortSignal.any` on one long-lived signal would leak on Node 20. */
  readonly #posts = new Map<AbortController, string>();
  /** By origin, when its last post ran out of time; oldest first. */
  readonly #silentAt = new Map<string, number>();
  #closed = false;

  /** With no `guard`, push is off, and what an earlier process left pending is dropped. */
  constructor(
    private readonly repository: Pick<TaskRepository, "update" | "packer">,
    private readonly bytes: ByteBudget,
    private readonly guard: WebhookGuard | undefined,
    private readonly encode: EncodeNotice,
    private readonly logger: Logger,
  ) {}

  /** Starts on whatever is due for this task, and does not wait for it. */
  taskDue(task: Task): void {
    for (const { id } of task.webhooks?.filter(isDue) ?? []) {
      const key = `${task.id} ${id}`;
      if (this.#deliveries.has(key) || this.#deliveries.size >= MAX_AT_ONCE || this.#closed) continue;
      const bytes = bytesToView(task, 0);
      if (!this.bytes.tryTake(bytes)) return;
      const delivery = this.#deliver(task.id, id)
        .catch((err) => this.logger.warn({ err, taskId: task.id }, "A push notification waits for the store."))
        .finally(() => {
          this.#deliveries.delete(key);
          this.bytes.release(bytes);
        });
      this.#deliveries.set(key, delivery);
    }
  }

  /** Gives deliveries that are under way a moment to end. The rest stay on their tasks. */
  async close(): Promise<void> {
    await Promise.race([Promise.all(this.#deliveries.values()), delay(CLOSING_MS, undefined, { ref: false })]);
    this.#closed = true;
    for (const post of this.#posts.keys()) post.abort();
    await Promise.all(this.#deliveries.values());
  }

  async #deliver(taskId: string, id: string): Promise<void> {
    while (!this.#closed) {
      const claim = await this.#change(taskId, id, (webhook) =>
        isDue(webhook) ? { ...webhook, tries: webhook.tries + 1, nextTryAt: Date.now() + CLAIM_MS } : undefined,
      );
      const notice = claim?.webhook.pending[0];
      if (!claim || !notice) return;
      const answer = notice.state === "completed" ? claim.task.answer : undefined;
      const then = await withResults({ ...claim.task, ...notice, answer }, this.repository.packer);
      const again = await this.#post(then, claim.webhook);
      const after = await this.#change(taskId, id, (webhook) =>
        webhook.nextTryAt === claim.webhook.nextTryAt ? afterTry(webhook, again) : undefined,
      );
      if (!after || !isDue(after.webhook)) return;
    }
  }

  /** Returns undefined if nothing was written. */
  async #change(taskId: string, id: string, change: (webhook: Webhook) => Webhook | undefined) {
    let webhook: Webhook | undefined;
    const task = await this.repository.update(taskId, (task) => {
      const old = task.webhooks?.find((each) => each.id === id);
      const next = old && change(old);
      webhook = next;
      return next && { ...task, webhooks: task.webhooks?.map((each) => (each === old ? next : each)) };
    });
    return webhook && { task, webhook };
  }

  /** Returns whether it failed in a way that may pass. */
  async #post(task: Task, webhook: Webhook): Promise<boolean> {
    if (!this.guard) return false;
    // Only the origin is logged: a webhook's path and query are often its secret.
    const { origin } = new URL(webhook.url);
    const failed = (cause: string, mayPass: boolean) => {
      const fields = { taskId: task.id, origin, state: task.state, tries: webhook.tries };
      if (mayPass && hasTriesLeft(webhook)) this.logger.debug(fields, `A push notification will be retried: ${cause}`);
      else this.logger.warn(fields, `A push notification is given up: ${cause}`);
      return mayPass;
    };
    if (this.#closed) return failed("The agent is shutting down.", true);
    if (this.#isSilentAndFull(origin)) return failed("The webhook's server has stopped answering.", true);
    const stop = new AbortController();
    const timer = setTimeout(() => stop.abort(), POST_TIMEOUT_MS);
    this.#posts.set(stop, origin);
    try {
      const { headers, body } = this.encode(task, webhook);
      const status = await this.guard.post(webhook.url, headers, body, stop.signal);
      if (status >= 200 && status < 300) return false;
      return failed(`The webhook answered ${status}.`, status >= 500 || status === 408 || status === 429);
    } catch (error) {
      return failed(
        stop.signal.aborted ? "The webhook did not answer in time." : messageOf(error),
        !BradkError.is(error),
      );
    } finally {
      clearTimeout(timer);
      this.#posts.delete(stop);
      this.#silentAt.delete(origin);
      if (stop.signal.aborted) this.#silentAt.set(origin, performance.now());
    }
  }

  /** Each post to a silent server holds a place until it runs out of time. With no cap, one would hold up all others. */
  #isSilentAndFull(origin: string): boolean {
    for (const [each, at] of this.#silentAt) {
      if (performance.now() - at < FORGET_SILENCE_MS) break;
      this.#silentAt.delete(each);
    }
    if (!this.#silentAt.has(origin)) return false;
    return [...this.#posts.values()].filter((each) => each === origin).length >= MAX_WHILE_SILENT;
  }
}
