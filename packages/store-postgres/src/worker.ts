import { AsyncResource } from "node:async_hooks";
import { setTimeout as delay } from "node:timers/promises";
import { BradkError, type Logger } from "@bradk/core";
import type { WorkOptions } from "@bradk/core/spi";
import type { Claim, Claims } from "./claims.js";
import { codeOf } from "./errors.js";

const BATCH = 200;
const RETRY_MS = 500;
/** How often it releases what the database says it holds, but it does not run. */
const RECONCILE_MS = 10_000;
/** A foreign key fails when this replica was evicted, and its heartbeat has yet to find out. */
const NO_SUCH_REPLICA = "23503";

/** What a worker needs from its replica. */
export interface WorkerSetup extends WorkOptions {
  claims: Claims;
  logger: Logger;
  replica(): string;
  run(claim: Claim & { body: string }, lost: AbortController): Promise<void>;
  wakeOthers(): void;
}

/** Takes and returns one replica's leases. It does so in batches, one at a time, so thousands need one connection. */
export class Worker {
  /** By token, from the claim until the release is committed. */
  readonly #leases = new Map<string, AbortController>();
  #finished: { id: string; token: string }[] = [];
  #mayHaveWork = true;
  #reconcileAt = 0;
  #stopped = false;
  #polling: Promise<void> | undefined;
  #pollRequested = false;

  constructor(private readonly setup: WorkerSetup) {}

  /** Says that the queue may have work. With `orOthers`, other replicas are told if this one is full. */
  wake(orOthers = false): void {
    if (orOthers && this.#freeSlots === 0) this.setup.wakeOthers();
    this.#mayHaveWork = true;
    this.#requestPoll();
  }

  abortLeases(why: string): void {
    for (const lost of this.#leases.values()) lost.abort(new BradkError("lease_lost", why));
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    this.abortLeases("The task store was closed.");
    await this.#polling;
  }

  get #freeSlots(): number {
    const { signal, concurrency } = this.setup;
    return signal.aborted || this.#stopped ? 0 : Math.max(0, concurrency - this.#leases.size);
  }

  // Bound, so that a run inherits nothing from the request that happened to wake the worker.
  readonly #requestPoll = AsyncResource.bind((): void => {
    this.#pollRequested = true;
    this.#polling ??= Promise.resolve().then(async () => {
      while (this.#pollRequested && !this.#stopped) {
        this.#pollRequested = false;
        await this.#poll().catch((err) => {
          // The next heartbeat tries again. A commit may have succeeded with its reply lost, so it reconciles too.
          this.#reconcileAt = 0;
          this.#pollRequested = false;
          if (BradkError.is(err, "store_unavailable") || codeOf(err) === NO_SUCH_REPLICA) return;
          this.setup.logger.error({ err }, "Work could not be taken from Postgres.");
        });
      }
      this.#polling = undefined;
    });
  });

  async #poll(): Promise<void> {
    const { claims, signal, replica, wakeOthers } = this.setup;
    let queued = false;
    if (this.#finished.length > 0) {
      const batch = this.#finished.slice();
      queued = await claims.release(batch);
      this.#finished = this.#finished.slice(batch.length);
      for (const { token } of batch) this.#leases.delete(token);
    }
    if (signal.aborted || performance.now() >= this.#reconcileAt) {
      if (await claims.releaseIdle(replica(), [...this.#leases.keys()], signal.aborted)) queued = true;
      this.#reconcileAt = performance.now() + RECONCILE_MS;
    }
    this.#mayHaveWork ||= queued;
    const limit = Math.min(this.#freeSlots, BATCH);
    if (queued && limit === 0) wakeOthers();
    if (!this.#mayHaveWork || limit === 0) return;

    this.#mayHaveWork = false;
    const taken = await claims.take(replica(), limit);
    for (const claim of taken.claims) void this.#hold(claim);
    if (taken.more) this.wake();
    if (taken.assignedElsewhere) wakeOthers();
  }

  async #hold(claim: Claim): Promise<void> {
    const { id, token, body } = claim;
    const lost = new AbortController();
    const run = body !== null && !this.setup.signal.aborted && !this.#stopped;
    this.#leases.set(token, lost);
    try {
      if (run) await this.setup.run({ ...claim, body }, lost);
    } catch {
      await delay(RETRY_MS, undefined, { ref: false });
    }
    this.#finished.push({ id, token });
    this.#requestPoll();
  }
}
