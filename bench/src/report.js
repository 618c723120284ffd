// A run's figures as Markdown.
import { readFileSync } from "node:fs";
import { cpus, totalmem, type } from "node:os";
import { CONTENDERS } from "./contenders.js";
import { TARGETS } from "./targets.js";

const LOADS = { burst: "Tokens in a burst", paced: "Tokens paced at 10 ms", whole: "No token streaming" };

function table(title, head, rows) {
  if (rows.length === 0) return [];
  const lines = [head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`);
  return [`### ${title}\n\n${lines.join("\n")}`];
}

const verdicts = (checks = {}) =>
  Object.entries(checks)
    .map(([check, met]) => `${check}: ${met ? "met" : "**missed**"}`)
    .join("; ");

function targetRow({ title, needs, judge }, { figures, taken }) {
  const measured = Object.entries(needs).every(([measure, names]) => names.every((name) => taken[measure]?.has(name)));
  const { result, must, aim } = measured ? judge(figures) : { result: "not measured" };
  return [title, result, verdicts(must), verdicts(aim)];
}

function setting({ loadAverages, seconds }) {
  const { dependencies } = JSON.parse(readFileSync(new URL("../package.json", import.meta.url), "utf8"));
  const versions = Object.entries(dependencies).map(([name, version]) => `${name} ${version}`);
  const [first, ...later] = loadAverages.map((load) => load.toFixed(1));
  return [
    `- Node ${process.versions.node} on ${type()}, ${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GB.`,
    `- The run took ${Math.round(seconds)} s. Load average: ${first} before it, at most ${Math.max(...later)} during it.`,
    `- ${versions.join(", ")}.`,
  ].join("\n");
}

export function report(run) {
  const rows = (measure, cells) =>
    [...(run.taken[measure] ?? [])].map((name) => [CONTENDERS[name].title, ...cells(run.figures[name])]);
  const whole = (...values) => values.map((value) => value.toFixed(0));
  return [
    ...table(
      "Targets",
      ["Measure", "Result", "Must", "Aim"],
      TARGETS.map((target) => targetRow(target, run)),
    ),
    ...Object.entries(LOADS).flatMap(([load, title]) =>
      table(
        title,
        ["Server", "CPU per task, ms", "First token, ms", "p50, ms", "p99, ms", "RSS, MB"],
        rows("cpu", ({ [load]: { cpuMs, firstTokenMs, p50Ms, p99Ms, rssMb } }) => [
          cpuMs.toFixed(1),
          ...whole(firstTokenMs, p50Ms, p99Ms, rssMb),
        ]),
      ),
    ),
    ...table(
      "Start",
      ["Server", "Start time, ms", "Idle RSS, MB"],
      rows("start", ({ startMs, idleRssMb }) => whole(startMs, idleRssMb)),
    ),
    setting(run),
  ].join("\n\n");
}
