import { AsyncResource } from "node:async_hooks";
import { setTimeout as delay } from "node:timers/promises";
import { BradkError, type Logger } from "@bradk/core";
import type { WorkOptions } from "@bradk/core/spi";
import type { Claim, Claims } from "./claims.js";
import { codeOf } from "./errors.js";

const BATCH = 200;
const RETRY_MS = 500;
const AUDIT_MS = 10_000;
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
  #wanted = true;
  #auditAt = 0;
  #stopped = false;
  #turning: Promise<void> | undefined;
  #again = false;

  constructor(private readonly setup: WorkerSetup) {}

  /** Says that the queue may have work. `announce` passes that on if this replica cannot take it. */
  wake(announce = false): void {
    if (announce && this.#room === 0) this.setup.wakeOthers();
    this.#wanted = true;
    this.#turn();
  }

  /** Aborts every lease. */
  loseAll(why: string): void {
    for (const lost of this.#leases.values()) lost.abort(new BradkError("lease_lost", why));
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    this.loseAll("The task store was closed.");
    await this.#turning;
  }

  get #room(): number {
    const { signal, concurrency } = this.setup;
    return signal.aborted || this.#stopped ? 0 : Math.max(0, concurrency - this.#leases.size);
  }

  // Bound, so that a run inherits nothing from the request that happened to wake the worker.
  readonly #turn = AsyncResource.bind((): void => {
    this.#again = true;
    this.#turning ??= Promise.resolve().then(async () => {
      while (this.#again && !this.#stopped) {
        this.#again = false;
        await this.#work().catch((err) => {
          // The next heartbeat tries again. A commit may have gone through unheard, which the audit finds.
          this.#auditAt = 0;
          this.#again = false;
          if (BradkError.is(err, "store_unavailable") || codeOf(err) === NO_SUCH_REPLICA) return;
          this.setup.logger.error({ err }, "Work could not be taken from Postgres.");
        });
      }
      this.#turning = undefined;
    });
  });

  async #work(): Promise<void> {
    const { claims, signal, replica, wakeOthers } = this.setup;
    let queued = false;
    if (this.#finished.length > 0) {
      const batch = this.#finished.slice();
      queued = await claims.release(batch);
      this.#finished = this.#finished.slice(batch.length);
      for (const { token } of batch) this.#leases.delete(token);
    }
    if (signal.aborted || performance.now() >= this.#auditAt) {
      if (await claims.releaseOthers(replica(), [...this.#leases.keys()], signal.aborted)) queued = true;
      this.#auditAt = performance.now() + AUDIT_MS;
    }
    this.#wanted ||= queued;
    const limit = Math.min(this.#room, BATCH);
    if (queued && limit === 0) wakeOthers();
    if (!this.#wanted || limit === 0) return;

    this.#wanted = false;
    const taken = await claims.take(replica(), limit);
    for (const claim of taken.claims) void this.#hold(claim);
    if (taken.more) this.wake();
    if (taken.passedOn) wakeOthers();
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
    this.#turn();
  }
}
