// A run's figures, as the Markdown under "Results" in docs/benchmarks.md.
import { readFileSync } from "node:fs";
import { cpus, totalmem, type } from "node:os";
import { CONTENDERS } from "./contenders.js";
import { medians } from "./figures.js";
import { cpuLines, LOADS, otherLines } from "./targets.js";

function table(title, head, rows) {
  if (rows.length === 0) return [];
  const lines = [head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`);
  return [`### ${title}\n\n${lines.join("\n")}`];
}

/** A table with a row for each title of `lines`, and a column for each `column`. */
function grid(heading, corner, lines) {
  const columnOf = ({ column = "Result" }) => column;
  const columns = [...new Set(lines.map(columnOf))];
  const rows = [...Map.groupBy(lines, ({ title }) => title)].map(([title, cells]) => [
    title,
    ...columns.map((column) => cells.find((cell) => columnOf(cell) === column)?.result ?? ""),
  ]);
  return table(heading, [corner, ...columns], rows);
}

/** A row for each server that `taken` has, from the medians of its rounds. */
function serverRows(taken = {}, cells) {
  return Object.entries(CONTENDERS)
    .filter(([name]) => taken[name])
    .map(([name, { title }]) => [title, ...cells(medians(taken[name]))]);
}

function setting({ loadAverages, seconds, postgresVersion }) {
  const { dependencies } = JSON.parse(readFileSync(new URL("../package.json", import.meta.url), "utf8"));
  const versions = Object.entries(dependencies).map(([name, version]) => `${name} ${version}`);
  const [before, highest] = [loadAverages[0], Math.max(...loadAverages)].map((load) => load.toFixed(1));
  return [
    "### Versions and hardware\n",
    `- Node ${process.versions.node} on ${type()}, ${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GB.`,
    ...(postgresVersion ? [`- Postgres ${postgresVersion}.`] : []),
    `- The run took ${(seconds / 60).toFixed(1)} minutes. Load average: ${before} before it, at most ${highest} during it.`,
    `- ${versions.join(", ")}.`,
  ].join("\n");
}

export function report(run, conditions) {
  const whole = (...values) => values.map((value) => value.toFixed(0));
  const growth = Map.groupBy(run.growth ?? [], ({ section }) => section);
  return [
    "A figure with a range in brackets is the median of the rounds, with the lowest and the highest.",
    ...grid("CPU per task", "bradk on", cpuLines(run)),
    ...grid("Streams, long answers, heap and start", "Measure", otherLines(run)),
    ...[...growth].flatMap(([section, lines]) => grid(section, "Case", lines)),
    ...Object.entries(LOADS).flatMap(([load, title]) =>
      table(
        title,
        ["Server", "CPU per task, ms", "First token, ms", "p50, ms", "p99, ms", "RSS, MB"],
        serverRows(run.cpu, ({ [load]: { cpuMs, firstTokenMs, p50Ms, p99Ms, rssMb } }) => [
          cpuMs.toFixed(1),
          ...whole(firstTokenMs, p50Ms, p99Ms, rssMb),
        ]),
      ),
    ),
    ...table(
      "Start",
      ["Server", "Start time, ms", "Idle RSS, MB"],
      serverRows(run.start, ({ startMs, idleRssMb }) => whole(startMs, idleRssMb)),
    ),
    setting(conditions),
  ].join("\n\n");
}
