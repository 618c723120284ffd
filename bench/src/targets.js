// What a run found, as lines of a `title` and a `result`, with the checks that bradk `must` pass and those it `aim`s at.
import { medians, times, withSpread } from "./figures.js";

const PEERS = ["hand-wired", "mastra", "adk"];

export const LOADS = { burst: "Tokens in a burst", paced: "Tokens paced at 10 ms", whole: "No token streaming" };

const megabytes = (mb) => `${mb.toFixed(0)} MB`;
const atMost = (limit) => (ratio) => ({ [`at most ${limit}×`]: ratio <= limit });

/** `of` against the lowest of `against`, under the loads that `judged` names, or else all. */
const CPU_RATIOS = [
  {
    title: "SQLite against the best peer",
    of: "sqlite",
    against: PEERS,
    must: (ratio) => ({ "below 1×": ratio < 1 }),
    aim: atMost(0.5),
  },
  { title: "SQLite against hand-wired", of: "sqlite", against: ["hand-wired"] },
  {
    title: "SQLite against the floor",
    of: "sqlite",
    against: ["floor"],
    judged: ["paced"],
    must: atMost(2.2),
    aim: atMost(1.5),
  },
  { title: "SQLite against memory", of: "sqlite", against: ["bradk"], must: atMost(1.4), aim: atMost(1.15) },
  { title: "Postgres against memory", of: "postgres", against: ["bradk"], must: atMost(2), aim: atMost(1.5) },
];

/** The ratio in each round, or nothing if one of the servers did not run. */
function ratios(taken, of, against, figure) {
  if (![of, ...against].every((name) => taken?.[name])) return undefined;
  return taken[of].map((own, round) => figure(own) / Math.min(...against.map((name) => figure(taken[name][round]))));
}

export function cpuLines({ cpu }) {
  return CPU_RATIOS.flatMap(({ title, of, against, judged = Object.keys(LOADS), must, aim }) =>
    Object.entries(LOADS).flatMap(([load, column]) => {
      const rounds = ratios(cpu, of, against, (figures) => figures[load].cpuMs);
      if (!rounds) return [];
      const checks = judged.includes(load) && { must: must?.(medians(rounds)), aim: aim?.(medians(rounds)) };
      return { title, column, result: withSpread(rounds, times), ...checks };
    }),
  );
}

function longAnswer(rounds) {
  const { cpuMsAt600: short, cpuMsAt6000: long } = medians(rounds);
  return {
    title: "CPU for a 6,000-token answer against a 600-token one, on SQLite",
    result: `${times(long / short)}: ${long.toFixed(1)} ms against ${short.toFixed(1)} ms`,
    must: atMost(12)(long / short),
  };
}

function heap(rounds) {
  const { heapMbAt10k: early, heapMbAt30k: late } = medians(rounds);
  return {
    title: "Heap after 30,000 tasks against after 10,000, in memory",
    result: `${times(late / early)}: ${late.toFixed(1)} MB against ${early.toFixed(1)} MB`,
    // The store keeps each message's receipt after it has evicted the task.
    must: { "at most 400 bytes a task": ((late - early) * 2 ** 20) / 20_000 <= 400 },
  };
}

function openStreams(rounds) {
  const peaks = rounds.map(({ peakRssMb }) => peakRssMb);
  const peak = medians(peaks);
  return {
    title: "Peak RSS with 2,000 streams open at once, on SQLite",
    result: withSpread(peaks, megabytes),
    must: { "at most 500 MB": peak <= 500 },
    aim: { "at most 350 MB": peak <= 350 },
  };
}

function againstHandWired(title, start, figure) {
  const rounds = ratios(start, "sqlite", ["hand-wired"], (figures) => figures[figure]);
  return (
    rounds && {
      title: `${title} against hand-wired, on SQLite`,
      result: withSpread(rounds, times),
      must: atMost(1)(medians(rounds)),
      aim: atMost(0.5)(medians(rounds)),
    }
  );
}

export function otherLines(run) {
  return [
    run.streams?.sqlite && openStreams(run.streams.sqlite),
    run.long?.sqlite && longAnswer(run.long.sqlite),
    run.heap?.bradk && heap(run.heap.bradk),
    againstHandWired("Start time", run.start, "startMs"),
    againstHandWired("Idle RSS", run.start, "idleRssMb"),
  ].filter(Boolean);
}

/** Which targets hold, as plain text. Those whose measures or servers were left out are not listed. */
export function verdicts(run) {
  const lines = [...cpuLines(run), ...otherLines(run), ...(run.growth ?? [])].filter(({ must }) => must);
  const holds = ({ must }) => Object.values(must).every(Boolean);
  const checks = (kind, all = {}) =>
    Object.entries(all).map(([check, met]) => `${kind}: ${check}, ${met ? "met" : "missed"}`);
  const rows = lines.map((line) => {
    const name = [line.title, line.column].filter(Boolean).join(" / ");
    const detail = [...checks("must", line.must), ...checks("aim", line.aim)].join("; ");
    return `${holds(line) ? "holds" : "FAILS"}  ${name}: ${line.result} [${detail}]`;
  });
  return [...rows, `${lines.filter(holds).length} of the ${lines.length} targets that were measured hold.`].join("\n");
}
