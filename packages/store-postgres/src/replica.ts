import { AsyncResource } from "node:async_hooks";
import { setTimeout as delay } from "node:timers/promises";
import { BradkError, type Logger } from "@bradk/core";
import type { WorkOptions } from "@bradk/core/spi";
import type { Claim, Claims } from "./claims.js";
import type { Database } from "./database.js";
import { codeOf } from "./errors.js";
import { Heartbeat } from "./heartbeat.js";
import type { Notifications } from "./notifications.js";

const BATCH = 200;
const RETRY_MS = 500;
/** How often it releases what the database says it holds, but it does not run. */
const RECONCILE_MS = 10_000;
/** A foreign key fails when this replica was evicted, and its heartbeat has yet to find out. */
const NO_SUCH_REPLICA = "23503";

interface Work extends WorkOptions {
  run(claim: Claim & { body: string }, lost: AbortController): Promise<void>;
}

/** One process's share of the work. It takes and returns leases a batch at a time, so thousands need one connection. */
export class Replica {
  readonly heartbeat: Heartbeat;
  /** By token, from the claim until the release is committed. */
  readonly #leases = new Map<string, AbortController>();
  /** Set from `work` until `leave`. */
  #work: Work | undefined;
  #finished: { id: string; token: string }[] = [];
  #mayHaveWork = true;
  #reconcileAt = 0;
  #polling: Promise<void> | undefined;
  #pollRequested = false;
  #evicting: Promise<void> | undefined;

  constructor(
    private readonly db: Database,
    private readonly claims: Claims,
    private readonly notifications: Notifications,
    private readonly logger: Logger,
  ) {
    notifications.logger = logger;
    notifications.onWake = () => this.wake();
    this.heartbeat = new Heartbeat(db, logger, {
      onConnect: (client) => notifications.attach(client, db.options.schema),
      onEvicted: () => this.#abortLeases("Another process has taken the task over."),
      onBeat: (anyDead) => {
        if (anyDead) this.#evicting ??= this.#evict();
        this.wake();
      },
    });
  }

  async work(work: Work): Promise<void> {
    const announce = async () => {
      this.heartbeat.accepting = !work.signal.aborted;
      const values = [this.heartbeat.id, this.heartbeat.accepting];
      // Each heartbeat says it too.
      await this.db.query("UPDATE replicas SET accepting = $2 WHERE id = $1", values).catch(() => {});
      this.wake();
    };
    this.#work = work;
    work.signal.addEventListener("abort", announce, { once: true });
    await announce();
  }

  /** Says that the queue may have work. With `orOthers`, other replicas are told if this one can take none. */
  wake(orOthers = false): void {
    if (orOthers && this.#freeSlots === 0) this.notifications.wakeOthers();
    this.#mayHaveWork = true;
    this.#requestPoll();
  }

  /** Puts all that it holds back on the queue. */
  async leave(): Promise<void> {
    this.#work = undefined;
    this.#abortLeases("The task store was closed.");
    await this.#polling;
    await this.notifications.flush();
    await this.heartbeat.stop();
    await this.db.query("UPDATE replicas SET died_at = now(), session = NULL WHERE id = $1", [this.heartbeat.id]);
    await this.claims.evictDead();
  }

  #abortLeases(why: string): void {
    for (const lost of this.#leases.values()) lost.abort(new BradkError("lease_lost", why));
  }

  get #freeSlots(): number {
    return !this.#work || this.#work.signal.aborted ? 0 : Math.max(0, this.#work.concurrency - this.#leases.size);
  }

  // Bound, so that a run inherits nothing from the request that happened to wake the replica.
  readonly #requestPoll = AsyncResource.bind((): void => {
    this.#pollRequested = true;
    this.#polling ??= Promise.resolve().then(async () => {
      while (this.#pollRequested && this.#work) {
        this.#pollRequested = false;
        await this.#poll(this.#work.signal).catch((err) => {
          // The next heartbeat tries again. A commit may have succeeded with its reply lost, so it reconciles too.
          this.#reconcileAt = 0;
          this.#pollRequested = false;
          if (BradkError.is(err, "store_unavailable") || codeOf(err) === NO_SUCH_REPLICA) return;
          this.logger.error({ err }, "Work could not be taken from Postgres.");
        });
      }
      this.#polling = undefined;
    });
  });

  async #poll(signal: AbortSignal): Promise<void> {
    const { claims, heartbeat, notifications } = this;
    let queued = false;
    if (this.#finished.length > 0) {
      const batch = this.#finished.slice();
      queued = await claims.release(batch);
      this.#finished = this.#finished.slice(batch.length);
      for (const { token } of batch) this.#leases.delete(token);
    }
    if (signal.aborted || performance.now() >= this.#reconcileAt) {
      if (await claims.releaseIdle(heartbeat.id, [...this.#leases.keys()], signal.aborted)) queued = true;
      this.#reconcileAt = performance.now() + RECONCILE_MS;
    }
    this.#mayHaveWork ||= queued;
    const limit = Math.min(this.#freeSlots, BATCH);
    if (queued && limit === 0) notifications.wakeOthers();
    if (!this.#mayHaveWork || limit === 0) return;

    this.#mayHaveWork = false;
    const taken = await claims.take(heartbeat.id, limit);
    for (const claim of taken.claims) void this.#hold(claim);
    if (taken.more) this.wake();
    if (taken.assignedElsewhere) notifications.wakeOthers();
  }

  async #hold({ body, ...claim }: Claim): Promise<void> {
    const lost = new AbortController();
    this.#leases.set(claim.token, lost);
    try {
      if (body !== null && this.#work && !this.#work.signal.aborted) await this.#work.run({ ...claim, body }, lost);
    } catch {
      await delay(RETRY_MS, undefined, { ref: false });
    }
    this.#finished.push(claim);
    this.#requestPoll();
  }

  async #evict(): Promise<void> {
    try {
      await this.claims.evictDead();
      this.wake();
      this.notifications.wakeOthers();
    } catch (err) {
      if (!BradkError.is(err, "store_unavailable"))
        this.logger.error({ err }, "A dead replica's tasks could not be taken over.");
    }
    this.#evicting = undefined;
  }
}
