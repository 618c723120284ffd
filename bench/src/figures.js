// Summing up figures, and writing them.

export function percentile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1];
}

/** The median of numbers, or each figure's median over objects of one shape. */
export function medians(rounds) {
  if (typeof rounds[0] === "number") return percentile(rounds, 0.5);
  return Object.fromEntries(Object.keys(rounds[0]).map((key) => [key, medians(rounds.map((round) => round[key]))]));
}

export const times = (ratio) => `${ratio.toFixed(2)}×`;

export const bytes = (count) => (count < 1e6 ? `${(count / 1e3).toFixed(0)} KB` : `${(count / 1e6).toFixed(1)} MB`);

/** The median of the rounds, and their range. */
export function withSpread(rounds, unit) {
  return `${unit(medians(rounds))} (${unit(Math.min(...rounds))} to ${unit(Math.max(...rounds))})`;
}
