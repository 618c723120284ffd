/** What model calls used. */
export interface Usage {
  inputTokens: number;
  outputTokens: number;
  totalTokens: number;
  /** Seconds spent waiting for models. */
  inferenceTime: number;
}

/** One model's usage. The further fields are there when the provider reports them or the config gives a price. */
export interface ModelUsage extends Usage {
  /** The part of `inputTokens` that was read from the provider's cache. */
  cachedTokens?: number;
  /** The part of `inputTokens` that was written to the provider's cache. */
  cacheWriteTokens?: number;
  /** The part of `outputTokens` that was spent on reasoning. */
  reasoningTokens?: number;
  cost?: number;
}

/** All that a task has spent, in this agent and in every agent below it. */
export interface Bill {
  total: Usage;
  /** Each agent's own share by official name; `null` for one that reports nothing. */
  byAgent: Record<string, Usage | null>;
  byModel: Record<string, ModelUsage>;
  toolCalls: number;
  /** The sum over the models that have a price; absent when none has. */
  cost?: number;
  /** What `cost` leaves out. It is there only when the cost is partial. */
  unpriced?: {
    /** The models that were used with no price. */
    models: string[];
    /** The agents that report neither a cost nor their models. */
    agents: string[];
  };
}

/** A task's bills by source: the agent's own, and one for each remote task. */
export type Ledger = Record<string, Bill>;

/** No usage at all. */
export const NO_USAGE: Usage = Object.freeze({ inputTokens: 0, outputTokens: 0, totalTokens: 0, inferenceTime: 0 });

/** `a + b`, or `a - b` when `sign` is -1. */
export function addUsage(a: Usage, b: Usage, sign: 1 | -1 = 1): Usage {
  return {
    inputTokens: a.inputTokens + sign * b.inputTokens,
    outputTokens: a.outputTokens + sign * b.outputTokens,
    totalTokens: a.totalTokens + sign * b.totalTokens,
    inferenceTime: Math.round((a.inferenceTime + sign * b.inferenceTime) * 1e6) / 1e6,
  };
}

function addKnown(a: number | undefined, b: number | undefined): number | undefined {
  return a === undefined || b === undefined ? (a ?? b) : Math.round((a + b) * 1e12) / 1e12;
}

function addModelUsage(a: ModelUsage, b: ModelUsage): ModelUsage {
  const sum: ModelUsage = addUsage(a, b);
  for (const key of ["cachedTokens", "cacheWriteTokens", "reasoningTokens", "cost"] as const) {
    const value = addKnown(a[key], b[key]);
    if (value !== undefined) sum[key] = value;
  }
  return sum;
}

function sumByName<T>(records: Record<string, T>[], add: (a: T, b: T) => T): Record<string, T> {
  const sums = new Map<string, T>();
  for (const record of records) {
    for (const [name, value] of Object.entries(record)) {
      const before = sums.get(name);
      sums.set(name, before === undefined ? value : add(before, value));
    }
  }
  return Object.fromEntries(sums);
}

/** Looked for in each bill before they are summed, since one agent may price a model that another does not. */
function unpricedIn(bills: Bill[]): Bill["unpriced"] {
  const isUsed = (usage: Usage | null) => usage?.totalTokens !== 0;
  const models = bills.flatMap(({ byModel, unpriced }) => [
    ...(unpriced?.models ?? []),
    ...Object.entries(byModel).flatMap(([name, usage]) => (usage.cost === undefined && isUsed(usage) ? [name] : [])),
  ]);
  const agents = bills.flatMap(({ byAgent, byModel, cost, unpriced }) => {
    if (cost !== undefined || Object.keys(byModel).length > 0) return unpriced?.agents ?? [];
    return Object.entries(byAgent).flatMap(([name, usage]) => (isUsed(usage) ? [name] : []));
  });
  if (models.length + agents.length === 0) return undefined;
  return { models: [...new Set(models)], agents: [...new Set(agents)] };
}

/** One bill for all of `bills`. */
export function sumBills(bills: Bill[]): Bill {
  const cost = bills.map((bill) => bill.cost).reduce(addKnown, undefined);
  const unpriced = cost === undefined ? undefined : unpricedIn(bills);
  const [byAgent, byModel] = [bills.map((bill) => bill.byAgent), bills.map((bill) => bill.byModel)];
  return {
    total: bills.reduce((sum, bill) => addUsage(sum, bill.total), NO_USAGE),
    byAgent: sumByName(byAgent, (a, b) => (a && b ? addUsage(a, b) : (a ?? b))),
    byModel: sumByName(byModel, addModelUsage),
    toolCalls: bills.reduce((sum, bill) => sum + bill.toolCalls, 0),
    ...(cost !== undefined && { cost }),
    ...(unpriced && { unpriced }),
  };
}

/** The bill of one agent that used `usage`, or that reports nothing. */
export function agentBill(agent: string, usage: Usage | null): Bill {
  return { total: usage ?? NO_USAGE, byAgent: { [agent]: usage }, byModel: {}, toolCalls: 0 };
}
