// Takes each measure on each contender in turn, and prints the report. docs/benchmarks.md has the method.
import { mkdtempSync, rmSync } from "node:fs";
import { loadavg, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { CONTENDERS, startContender } from "./contenders.js";
import { MEASURES, medians } from "./measures.js";
import { report } from "./report.js";
import { startServer } from "./server-process.js";

const { values: options } = parseArgs({
  options: { measures: { type: "string" }, servers: { type: "string" }, profile: { type: "string" } },
});

function chosen(option, known) {
  const names = options[option]?.split(",") ?? Object.keys(known);
  const unknown = names.find((name) => !Object.hasOwn(known, name));
  if (unknown === undefined) return names;
  console.error(`--${option} has no "${unknown}". Choose from: ${Object.keys(known).join(", ")}.`);
  process.exit(2);
}

const measures = chosen("measures", MEASURES);
const servers = chosen("servers", CONTENDERS);
const nodeFlags = options.profile ? ["--cpu-prof", `--cpu-prof-dir=${resolve(options.profile)}`] : [];
if (!CONTENDERS.postgres) console.error("BRADK_TEST_DATABASE_URL is not set, so Postgres is not measured.");

const directory = mkdtempSync(join(tmpdir(), "bradk-bench-"));
process.on("exit", () => rmSync(directory, { recursive: true, force: true }));
process.on("SIGINT", () => process.exit(130));
const script = fileURLToPath(new URL("model.js", import.meta.url));
await using model = await startServer({ script, logFile: join(directory, "model.log") });

const run = { figures: {}, taken: {}, loadAverages: [loadavg()[0]] };
for (const measure of measures) {
  const { take, rounds, on } = MEASURES[measure];
  const results = new Map(on.filter((name) => servers.includes(name)).map((name) => [name, []]));
  for (let round = 1; round <= rounds; round++) {
    for (const [name, taken] of results) {
      const figures = await take(() => startContender(name, { modelOrigin: model.origin, directory, nodeFlags }));
      taken.push(figures);
      run.loadAverages.push(loadavg()[0]);
      const rounded = JSON.stringify(figures, (_key, value) => (typeof value === "number" ? +value.toFixed(1) : value));
      console.error(`${measure} ${round}/${rounds}, ${name}: ${rounded}`);
    }
  }
  run.taken[measure] = new Set(results.keys());
  for (const [name, taken] of results) run.figures[name] = { ...run.figures[name], ...medians(taken) };
}
console.log(report({ ...run, seconds: process.uptime() }));
