import { RateLimited } from "../errors.js";
import { billOf, type Task } from "../run/task.js";
import type { Settings } from "../settings/settings.js";
import type { Store, TaskCounts } from "../store/store.js";
import type { CallerShare, Resource } from "../usage/budget.js";

/** No store knows when a task will end or be answered, so these are only how long it is worth waiting. */
const RETRY_SECONDS = { running: 1, waiting: 60 };

const secondsUntil = (time: number) => Math.max(1, Math.ceil((time - Date.now()) / 1000));

/** `limits.per-caller`: what one caller's tasks may hold and spend together, on all replicas. */
export class CallerLimits {
  /** Whether a caller's open tasks are capped, and whether what they spend is. */
  readonly capsTasks: boolean;
  readonly capsSpending: boolean;

  constructor(
    private readonly store: Pick<Store<Task>, "spending">,
    private readonly limits: Settings["limits"]["perCaller"],
  ) {
    this.capsTasks = (limits.maxRunningTasks ?? limits.maxWaitingTasks) !== undefined;
    this.capsSpending = (limits.maxTokens ?? limits.maxCost) !== undefined;
  }

  /** Throws if a caller with these tasks may start no other. */
  checkTasks({ submitted, working, waiting, sleeping }: TaskCounts): void {
    const { maxRunningTasks = Infinity, maxWaitingTasks = Infinity } = this.limits;
    const refuse = (kind: "running" | "waiting", max: number) =>
      new RateLimited(`You have too many ${kind} tasks (per-caller.max-${kind}-tasks is ${max}).`, RETRY_SECONDS[kind]);
    if (waiting + sleeping >= maxWaitingTasks) throw refuse("waiting", maxWaitingTasks);
    if (submitted + working >= maxRunningTasks) throw refuse("running", maxRunningTasks);
  }

  /** Throws if the caller has spent its share of this period. */
  async checkSpending(owner: string): Promise<void> {
    const { left, resetsAt } = await this.#leftFor(owner);
    const gone = (["tokens", "cost"] as const).find((resource) => left[resource] <= 0);
    if (gone) throw new RateLimited(`Your share is spent (${this.#describe(gone)}).`, secondsUntil(resetsAt));
  }

  /** How far a task, as it is stored, may go. */
  async shareOf(task: Task): Promise<CallerShare> {
    const { total, cost = 0 } = billOf(task);
    const { left, resetsAt } = await this.#leftFor(task.owner);
    const upTo = (spent: number, more: number) => (more === Infinity ? undefined : spent + more);
    return {
      allowance: { tokens: upTo(total.totalTokens, left.tokens), cost: upTo(cost, left.cost) },
      problem: (resource) => `${this.#describe(resource)}. Try again in ${secondsUntil(resetsAt)} s`,
    };
  }

  async #leftFor(owner: string) {
    const { maxTokens = Infinity, maxCost = Infinity, period } = this.limits;
    const stored = await this.store.spending(owner);
    const fresh = { tokens: 0, cost: 0, resetsAt: Date.now() + period * 1000 };
    const { tokens, cost, resetsAt } = stored && stored.resetsAt > Date.now() ? stored : fresh;
    return { left: { tokens: maxTokens - tokens, cost: maxCost - cost }, resetsAt };
  }

  #describe(resource: Resource): string {
    const { maxTokens, maxCost, period } = this.limits;
    return `per-caller.max-${resource} is ${resource === "cost" ? maxCost : maxTokens} in ${period} s`;
  }
}
