// The figures that every report gives.
import type { Criterion } from "./cases.js";
import type { Problem } from "./checks.js";

/** In the order that reports show them. */
export const CRITERIA: Criterion[] = ["relevance", "completion", "grounding", "tool-choice"];

/** Goes wherever a judge's score is shown. */
export const MODEL_LABELLED = "model-labelled";

/** A judge's score for one turn, from 1 to 5. */
export interface Score {
  criterion: Criterion;
  score: number;
  reason: string;
}

/** One run of one case. It passed if it has no problem. A figure that could not be measured is undefined. */
export interface CaseRun {
  name: string;
  /** The model's label, if the run named one. */
  model?: string;
  /** From 1, up to `repeat`. */
  attempt: number;
  repeat: number;
  problems: Problem[];
  turns: { said: string; reply: string; scores: Score[] }[];
  tokens?: number;
  cost?: number;
  isCostPartial?: boolean;
  seconds?: number;
}

/** What a run counts as. */
export function verdictOf({ problems }: Pick<CaseRun, "problems">): "pass" | Problem["kind"] {
  return problems.some(({ kind }) => kind === "fail") ? "fail" : problems.length > 0 ? "error" : "pass";
}

/** How many runs have each verdict. */
export function tally(runs: CaseRun[]) {
  const counts = { pass: 0, fail: 0, error: 0 };
  for (const run of runs) counts[verdictOf(run)]++;
  return counts;
}

/** The runs with each key, in the order that the keys first come. */
export function groupedBy(runs: CaseRun[], keyOf: (run: CaseRun) => string): [string, CaseRun[]][] {
  return [...new Set(runs.map(keyOf))].map((key) => [key, runs.filter((run) => keyOf(run) === key)]);
}

const mean = (values: number[]) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** The verdicts of some runs, and the means of those that were measured. */
export function summaryOf(runs: CaseRun[]) {
  const meanOf = (name: "tokens" | "cost" | "seconds") => {
    const values = runs.flatMap((run) => run[name] ?? []);
    return values.length > 0 ? mean(values) : undefined;
  };
  const all = runs.flatMap(({ turns }) => turns.flatMap(({ scores }) => scores));
  return {
    runs: runs.length,
    ...tally(runs),
    tokens: meanOf("tokens"),
    cost: meanOf("cost"),
    isCostPartial: runs.some(({ isCostPartial, cost }) => isCostPartial || cost === undefined),
    seconds: meanOf("seconds"),
    scores: CRITERIA.flatMap((criterion) => {
      const values = all.flatMap((each) => (each.criterion === criterion ? each.score : []));
      return values.length > 0 ? { criterion, mean: mean(values), count: values.length } : [];
    }),
  };
}

/** What `summaryOf` gives. */
export type Summary = ReturnType<typeof summaryOf>;

/** A figure, or a dash for one that was not measured. */
export const figure = (value: number | undefined, decimals: number): string => value?.toFixed(decimals) ?? "-";

/** A mean cost. One that lacks a price for some of what was used says so. */
export function costText({ cost, isCostPartial }: Summary): string {
  if (cost === undefined) return "no price";
  return `${cost.toLocaleString("en", { maximumSignificantDigits: 3 })}${isCostPartial ? " (partial)" : ""}`;
}
