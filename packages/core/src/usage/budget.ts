import { BradkError } from "../errors.js";
import { unlessAborted } from "../net/signals.js";
import { type Bill, type Ledger, sumBills } from "./bill.js";

/** A thing that a budget limits. */
export type Resource = "tokens" | "cost" | "toolCalls";

/** How much of each resource a task may spend in all. An absent one is unlimited. */
export type Allowance = Partial<Record<Resource, number>>;

const RESOURCES: readonly Resource[] = ["tokens", "cost", "toolCalls"];
const LIMIT_NAMES = { tokens: "max-tokens", cost: "max-cost", toolCalls: "max-tool-calls" };

function spentOf(bill: Bill | undefined, resource: Resource): number {
  if (!bill) return 0;
  return resource === "tokens" ? bill.total.totalTokens : (bill[resource] ?? 0);
}

/** The lower of two allowances, resource by resource. */
export function tighter(a: Allowance, b: Allowance): Allowance {
  const limited = RESOURCES.filter((resource) => (a[resource] ?? b[resource]) !== undefined);
  return Object.fromEntries(limited.map((r) => [r, Math.min(a[r] ?? Infinity, b[r] ?? Infinity)]));
}

/** The calling agent's hold on this task: a share of the team's budget that is topped up on request. */
export interface Sponsor {
  /** What the task may have spent in all, so far. */
  granted(): Allowance;
  /** Asks for more. Resolves once the caller has answered. */
  request(resources: Resource[], signal: AbortSignal): Promise<void>;
}

/**
 * Keeps a task and all the tasks below it within limits.
 *
 * Each running remote task holds a reserved share, half of what was free, and asks when that is spent. So no two
 * branches can spend the same tokens, and a branch that needs nearly everything still gets it.
 */
export class Budget {
  readonly #reserved = new Map<string, Allowance>();
  readonly #stalled = new Set<string>();
  readonly #waiters: (() => void)[] = [];

  constructor(
    private readonly limits: Allowance,
    private readonly ledger: () => Ledger,
    private readonly signal: AbortSignal,
    private readonly sponsor?: Sponsor,
  ) {}

  /** Whether anything limits `resource`. */
  covers(resource: Resource): boolean {
    return this.#ceiling(resource) !== Infinity;
  }

  /**
   * Waits until something is left of each resource, then calls `take` before any other call can look. Rejects when one
   * has run out for good.
   */
  async admit<T>(resources: Resource[], take: () => T): Promise<T> {
    for (;;) {
      this.signal.throwIfAborted();
      const limited = resources.filter((resource) => this.covers(resource));
      const gone = limited.find((resource) => this.#spent(resource) >= (this.limits[resource] ?? Infinity));
      if (gone) throw this.#exceeded(gone);
      const short = limited.filter((resource) => this.#free(resource) <= 0);
      if (short.length === 0) return take();
      // What running remote tasks hold will be spent or come back. What stalled ones hold will do neither.
      const stuck = short.filter((resource) => this.#held(resource, this.#stalled) === 0);
      const final = stuck.find((resource) => this.#ceiling(resource) === this.limits[resource]);
      if (final) throw this.#exceeded(final);
      if (this.sponsor && stuck.length > 0) await this.sponsor.request(stuck, this.signal);
      else await unlessAborted(new Promise<void>((wake) => this.#waiters.push(wake)), this.signal);
    }
  }

  /**
   * Sets aside a share for the remote task billed under `source`, and returns what that task may have spent in all. One
   * that is picked up after a crash still has its old share, which is about the size of the new one.
   */
  reserve(source: string): Allowance {
    this.#reserved.delete(source);
    return this.#extend(source, RESOURCES, Math.floor);
  }

  /** Waits until there is more for a remote task that has spent its share of `needs`, and returns its new share. */
  async topUp(source: string, needs: Resource[]): Promise<Allowance> {
    const share = this.#reserved.get(source) ?? {};
    // The same request may be seen again after it was granted, and the task is spending that grant by now.
    if (needs.every((need) => (share[need] ?? 0) > spentOf(this.ledger()[source], need))) return share;
    const kept = Object.entries(share).filter(([name]) => !needs.some((need) => need === name));
    this.#reserved.set(source, Object.fromEntries(kept));
    this.#stalled.add(source);
    this.changed();
    try {
      // Rounding up gives the last unit to a task that is about to use it.
      return await this.admit(needs, () => this.#extend(source, needs, Math.ceil));
    } finally {
      this.#stalled.delete(source);
    }
  }

  /** Frees what a remote task has not spent of its share. */
  release(source: string): void {
    if (this.#reserved.delete(source)) this.changed();
  }

  /** Lets waiting calls look again. */
  changed(): void {
    for (const wake of this.#waiters.splice(0)) wake();
  }

  /** Rejects if a limit has been passed, which an agent that keeps to no share can cause. */
  async check(): Promise<void> {
    const passed = RESOURCES.find((r) => this.limits[r] !== undefined && this.#spent(r) > this.limits[r]);
    if (passed) throw this.#exceeded(passed);
  }

  #extend(source: string, resources: readonly Resource[], round: (amount: number) => number): Allowance {
    const share = { ...this.#reserved.get(source) };
    for (const resource of resources.filter((resource) => this.covers(resource))) {
      const half = Math.max(0, this.#free(resource)) / 2;
      share[resource] = spentOf(this.ledger()[source], resource) + (resource === "cost" ? half : round(half));
    }
    this.#reserved.set(source, share);
    return share;
  }

  #ceiling(resource: Resource): number {
    return Math.min(this.limits[resource] ?? Infinity, this.sponsor?.granted()[resource] ?? Infinity);
  }

  #spent(resource: Resource): number {
    return spentOf(sumBills(Object.values(this.ledger())), resource);
  }

  #held(resource: Resource, except?: Set<string>): number {
    let held = 0;
    for (const [source, share] of this.#reserved) {
      if (except?.has(source)) continue;
      held += Math.max(0, (share[resource] ?? 0) - spentOf(this.ledger()[source], resource));
    }
    return held;
  }

  #free(resource: Resource): number {
    return this.#ceiling(resource) - this.#spent(resource) - this.#held(resource);
  }

  #exceeded(resource: Resource): BradkError {
    const limit = `${LIMIT_NAMES[resource]} is ${this.limits[resource]}`;
    return new BradkError("budget_exceeded", `The budget ran out: ${limit}, and ${this.#spent(resource)} was spent.`);
  }
}
