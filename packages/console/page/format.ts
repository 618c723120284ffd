/** Marks that are invisible or reorder text, and so could disguise what is being approved. */
const HIDDEN = /[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]/g;

export function visible(text: string): string {
  return text.replace(HIDDEN, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export function json(value: unknown): string {
  return visible(JSON.stringify(value, null, 2) ?? "");
}

export function duration(ms: number): string {
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 120_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

/** The time for today, and otherwise the date. */
export function when(at: number): string {
  if (!at) return "";
  const date = new Date(at);
  return date.toDateString() === new Date().toDateString()
    ? date.toLocaleTimeString([], { timeStyle: "short" })
    : date.toLocaleDateString([], { month: "short", day: "numeric" });
}

/** The fields of a JSON object. Anything else has none. */
export function fieldsOf(value: unknown): Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value) ? { ...value } : {};
}

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

/** An amount of money, in whatever currency the agent's prices are. */
export const cost = (amount: number) =>
  amount.toLocaleString([], amount < 1 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 2 });

export const dateAndTime = (iso: string) =>
  new Date(iso).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
