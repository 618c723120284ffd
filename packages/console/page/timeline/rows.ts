import type { Entry } from "../api/wire.js";

/** An entry's place in the waterfall. `from` and `to` run from 0 to 1. */
export interface Row {
  entry: Entry;
  depth: number;
  ms: number;
  from: number;
  to: number;
}

/** No pause is drawn longer than this share of the time that was spent working. */
const PAUSE_SHARE = 0.15;

const isPause = ({ kind }: Entry) => kind === "question" || kind === "wait";

/**
 * Maps each start and end to its place on the axis. A day's wait for an approval would flatten everything else, so the
 * time in which a question or a wait is open, or nothing is, is shortened.
 */
function axisOf(spans: { entry: Entry; start: number; end: number }[]): Map<number, number> {
  const marks = spans
    .flatMap(({ entry, start, end }) => [
      { at: start, open: 1, paused: Number(isPause(entry)) },
      { at: end, open: -1, paused: -Number(isPause(entry)) },
    ])
    .sort((a, b) => a.at - b.at);
  let [open, paused] = [0, 0];
  const stretches = marks.map((mark, index) => {
    const stretch = { until: mark.at, ms: mark.at - (marks[index - 1] ?? mark).at, idle: open === 0 || paused > 0 };
    open += mark.open;
    paused += mark.paused;
    return stretch;
  });
  const working = stretches.reduce((sum, { ms, idle }) => sum + (idle ? 0 : ms), 0);
  let length = 0;
  const places = stretches.map(({ until, ms, idle }) => {
    length += idle ? Math.min(ms, Math.max(1, working * PAUSE_SHARE)) : ms;
    return [until, length] as const;
  });
  return new Map(places.map(([at, place]) => [at, place / (length || 1)]));
}

/** Each entry under its parent. One that is still open lasts until `now`. */
export function rowsOf(entries: Entry[], now: number): Row[] {
  const spans = entries.map((entry) => {
    const start = Date.parse(entry.started_at);
    return { entry, start, end: Math.max(start, entry.ended_at ? Date.parse(entry.ended_at) : now) };
  });
  const axis = axisOf(spans);
  const ids = new Set(entries.map(({ id }) => id));
  const children = new Map<string | null, typeof spans>();
  for (const span of spans) {
    const parent = ids.has(span.entry.parent_id ?? "") ? span.entry.parent_id : null;
    if (!children.get(parent)?.push(span)) children.set(parent, [span]);
  }
  const under = (parent: Entry | undefined, depth: number): Row[] => {
    const own = children.get(parent?.id ?? null) ?? [];
    // Workers' entries come from other programs, and an id that is repeated must not make a circle.
    children.delete(parent?.id ?? null);
    return own.flatMap(({ entry, start, end }) => [
      { entry, depth, ms: end - start, from: axis.get(start) ?? 0, to: axis.get(end) ?? 0 },
      ...under(entry, depth + 1),
    ]);
  };
  return under(undefined, 0);
}
