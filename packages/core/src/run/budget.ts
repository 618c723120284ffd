import { BradkError } from "../errors.js";
import { unlessAborted } from "../net/signals.js";
import { addUsage, agentBill, type Bill, type Ledger, type ModelUsage, NO_USAGE, sumBills } from "../usage/bill.js";
import {
  type Allowance,
  type CallerShare,
  type ParentBudget,
  RESOURCES,
  type Resource,
  tighter,
} from "../usage/budget.js";
import type { RunControl } from "./control.js";

/** The ledger's entry for what the agent has spent itself. */
const OWN = "own";
const LIMIT_NAMES = { tokens: "max-tokens", cost: "max-cost", toolCalls: "max-tool-calls" };

function spentOf(bill: Bill | undefined, resource: Resource): number {
  if (!bill) return 0;
  return resource === "tokens" ? bill.total.totalTokens : (bill[resource] ?? 0);
}

/**
 * Counts what a task and all the tasks below it spend, and keeps them within limits.
 *
 * Each running remote task holds a reserved share, half of what was free, and asks when that is spent. So no two
 * branches can spend the same tokens, and a branch that needs nearly everything still gets it.
 */
export class Budget {
  readonly #reserved = new Map<string, Allowance>();
  readonly #stalled = new Set<string>();
  readonly #waiters: (() => void)[] = [];
  /** For each remote task that sleeps, what takes its share back. */
  readonly #asleep = new Map<string, () => Promise<void>>();
  #callerShare: CallerShare | undefined;
  #limits: Allowance;

  constructor(
    private readonly agent: string,
    /** What the task has spent, in this agent and in each remote task. */
    public ledger: Ledger,
    private readonly taskLimits: Allowance,
    private readonly parent: ParentBudget | undefined,
    private readonly readCallerShare: (() => Promise<CallerShare>) | undefined,
    private readonly control: RunControl,
    private readonly onChange: () => void,
  ) {
    this.ledger = { [OWN]: agentBill(agent, NO_USAGE), ...ledger };
    this.#limits = taskLimits;
  }

  /** Takes in what the caller's other tasks have spent, where there is a cap on them all. */
  async refresh(): Promise<void> {
    if (!this.readCallerShare) return;
    this.#callerShare = await this.readCallerShare();
    this.#limits = tighter(this.taskLimits, this.#callerShare.allowance);
  }

  get bill(): Bill {
    return sumBills(Object.values(this.ledger));
  }

  /** Sets what `source` has spent in all. Setting rather than adding is what makes a replay count once. */
  setBill(source: string, bill: Bill): void {
    this.ledger = { ...this.ledger, [source]: bill };
    this.#wake();
    this.onChange();
  }

  chargeModel(name: string, usage: ModelUsage): void {
    const total = addUsage(NO_USAGE, usage);
    this.#charge({ ...agentBill(this.agent, total), byModel: { [name]: usage }, cost: usage.cost });
  }

  countToolCall(toolCalls: 1 | -1): void {
    this.#charge({ ...agentBill(this.agent, NO_USAGE), toolCalls });
  }

  /** Whether anything limits `resource`. */
  covers(resource: Resource): boolean {
    return this.#ceiling(resource) !== Infinity;
  }

  /**
   * Waits until the budget allows another call, then calls `take` before any other call can look. When the budget has
   * run out for good, the whole run stops.
   */
  async admit(call: "model" | "tool", take = () => {}): Promise<void> {
    this.control.throwIfOver();
    await this.#whenFree(call === "model" ? ["tokens", "cost"] : ["toolCalls"], take);
  }

  /**
   * Sets aside a share for the remote task billed under `source`, and returns what that task may have spent in all. One
   * that is picked up after a crash still has its old share, which is about the size of the new one.
   */
  reserve(source: string): Allowance {
    return this.#reserved.get(source) ?? this.#extend(source, RESOURCES, Math.floor);
  }

  /** Keeps aside the share of a remote task that slept when the last run ended. */
  restore(source: string, share: Allowance): void {
    this.#reserved.set(source, share);
  }

  /** Keeps the share of a remote task that sleeps. If another branch runs short, `reclaim` is asked to get it back. */
  keepAside(source: string, reclaim: () => Promise<void>): void {
    this.#asleep.set(source, reclaim);
    this.#wake();
  }

  /** What the remote task may have spent in all, while it holds a share. */
  shareOf(source: string): Allowance | undefined {
    return this.#reserved.get(source);
  }

  /** What it has spent of each resource that its share limits. */
  spentOfShare(source: string): Allowance {
    const limited = RESOURCES.filter((resource) => this.#reserved.get(source)?.[resource] !== undefined);
    return Object.fromEntries(limited.map((resource) => [resource, spentOf(this.ledger[source], resource)]));
  }

  /** Waits until there is more for a remote task that has spent its share of `needs`, and returns its new share. */
  async topUp(source: string, needs: Resource[]): Promise<Allowance> {
    const share = this.#reserved.get(source) ?? {};
    // The same request may be seen again after it was granted, and the task is spending that grant by now.
    if (needs.every((need) => (share[need] ?? 0) > spentOf(this.ledger[source], need))) return share;
    const kept = Object.entries(share).filter(([name]) => !needs.some((need) => need === name));
    this.#reserved.set(source, Object.fromEntries(kept));
    this.#stalled.add(source);
    this.#wake();
    try {
      // Rounding up gives the last unit to a task that is about to use it.
      return await this.#whenFree(needs, () => this.#extend(source, needs, Math.ceil));
    } finally {
      this.#stalled.delete(source);
    }
  }

  /** Frees what a remote task has not spent of its share. */
  release(source: string): void {
    if (this.#reserved.delete(source)) this.#wake();
  }

  /** Stops the run if a limit has been passed, which an agent that keeps to no share can cause. */
  check(): void {
    const passed = RESOURCES.find((r) => this.#limits[r] !== undefined && this.#spent(r) > this.#limits[r]);
    if (passed) throw this.#stopFor(passed);
  }

  async #whenFree<T>(resources: Resource[], take: () => T): Promise<T> {
    const { signal } = this.control;
    for (;;) {
      if (this.readCallerShare && resources.some((resource) => resource !== "toolCalls")) await this.refresh();
      signal.throwIfAborted();
      const limited = resources.filter((resource) => this.covers(resource));
      const gone = limited.find((resource) => this.#spent(resource) >= (this.#limits[resource] ?? Infinity));
      if (gone) throw this.#stopFor(gone);
      const short = limited.filter((resource) => this.#free(resource) <= 0);
      if (short.length === 0) return take();
      for (const [source, reclaim] of this.#asleep) {
        this.#asleep.delete(source);
        // One that cannot be reached may still spend its share.
        void reclaim()
          .then(() => this.#reserved.delete(source))
          .catch(() => this.#stalled.add(source))
          .then(() => this.#wake());
      }
      // A running remote task spends its share or gives it back. One that is waiting for more does neither.
      const stuck = short.filter((resource) => this.#held(resource, this.#stalled) === 0);
      const final = stuck.find((resource) => this.#ceiling(resource) === this.#limits[resource]);
      if (final) throw this.#stopFor(final);
      if (this.parent && stuck.length > 0)
        await this.parent.request(stuck, signal).catch((error) => Promise.reject(this.control.stop(error)));
      else await unlessAborted(new Promise<void>((wake) => this.#waiters.push(wake)), signal);
    }
  }

  #charge(bill: Bill): void {
    this.setBill(OWN, sumBills([this.ledger[OWN] ?? [], bill].flat()));
  }

  #wake(): void {
    for (const wake of this.#waiters.splice(0)) wake();
  }

  #extend(source: string, resources: readonly Resource[], round: (amount: number) => number): Allowance {
    const share = { ...this.#reserved.get(source) };
    for (const resource of resources.filter((resource) => this.covers(resource))) {
      const half = Math.max(0, this.#free(resource)) / 2;
      share[resource] = spentOf(this.ledger[source], resource) + (resource === "cost" ? half : round(half));
    }
    this.#reserved.set(source, share);
    return share;
  }

  #ceiling(resource: Resource): number {
    return Math.min(this.#limits[resource] ?? Infinity, this.parent?.granted()[resource] ?? Infinity);
  }

  #spent(resource: Resource): number {
    return spentOf(this.bill, resource);
  }

  #held(resource: Resource, except?: Set<string>): number {
    let held = 0;
    for (const [source, share] of this.#reserved) {
      if (except?.has(source)) continue;
      held += Math.max(0, (share[resource] ?? 0) - spentOf(this.ledger[source], resource));
    }
    return held;
  }

  #free(resource: Resource): number {
    return this.#ceiling(resource) - this.#spent(resource) - this.#held(resource);
  }

  #stopFor(resource: Resource): unknown {
    const own = `${LIMIT_NAMES[resource]} is ${this.#limits[resource]}, and ${this.#spent(resource)} was spent`;
    const cause = this.#limits[resource] === this.taskLimits[resource] ? own : this.#callerShare?.problem(resource);
    return this.control.stop(new BradkError("budget_exceeded", `The budget ran out: ${cause}.`));
  }
}
