/** A thing that a budget limits. */
export type Resource = "tokens" | "cost" | "toolCalls";

/** How much of each resource a task may spend in all. An absent one is unlimited. */
export type Allowance = Partial<Record<Resource, number>>;

/** Every resource. */
export const RESOURCES: readonly Resource[] = ["tokens", "cost", "toolCalls"];

/** The lower of two allowances, resource by resource. */
export function tighter(a: Allowance, b: Allowance): Allowance {
  const limited = RESOURCES.filter((resource) => (a[resource] ?? b[resource]) !== undefined);
  return Object.fromEntries(limited.map((r) => [r, Math.min(a[r] ?? Infinity, b[r] ?? Infinity)]));
}

/** The share of its budget that a calling agent has given this task, and tops up on request. */
export interface ParentBudget {
  /** What the task may have spent in all, so far. */
  granted(): Allowance;
  /** Asks for more. Resolves once the caller has answered. */
  request(resources: Resource[], signal: AbortSignal): Promise<void>;
}

/** What a task may have spent in all before its caller's cap is reached, and the words for when it has. */
export interface CallerShare {
  allowance: Allowance;
  problem(resource: Resource): string;
}
