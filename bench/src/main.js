// Takes each measure, prints the report, and tells stderr which targets hold. docs/benchmarks.md has the method.
import { mkdtempSync, rmSync } from "node:fs";
import { loadavg, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { CONTENDERS, startContender } from "./contenders.js";
import { readPostgresVersion } from "./databases.js";
import { CASES, growth } from "./growth/cases.js";
import { MEASURES } from "./measures.js";
import { report } from "./report.js";
import { startServer } from "./server-process.js";
import { verdicts } from "./targets.js";

const { values: options } = parseArgs({
  options: {
    measures: { type: "string" },
    servers: { type: "string" },
    cases: { type: "string" },
    profile: { type: "string" },
  },
});

function chosen(option, known) {
  const names = options[option]?.split(",") ?? Object.keys(known);
  const unknown = names.find((name) => !Object.hasOwn(known, name));
  if (unknown === undefined) return names;
  console.error(`--${option} has no "${unknown}". Choose from: ${Object.keys(known).join(", ")}.`);
  process.exit(2);
}

const measures = chosen("measures", { ...MEASURES, growth });
const cases = chosen("cases", CASES);
const servers = chosen("servers", CONTENDERS);
const nodeFlags = options.profile ? ["--cpu-prof", `--cpu-prof-dir=${resolve(options.profile)}`] : [];
if (!CONTENDERS.postgres) console.error("BRADK_TEST_DATABASE_URL is not set, so Postgres is not measured.");

const directory = mkdtempSync(join(tmpdir(), "bradk-bench-"));
process.on("exit", () => rmSync(directory, { recursive: true, force: true }));
process.on("SIGINT", () => process.exit(130));
process.on("SIGTERM", () => process.exit(143));
const script = fileURLToPath(new URL("model.js", import.meta.url));
await using model = await startServer({ script, logFile: join(directory, "model.log") });

const loadAverages = [loadavg()[0]];
setInterval(() => loadAverages.push(loadavg()[0]), 5000).unref();
const start = (name, flags = []) =>
  startContender(name, { modelOrigin: model.origin, directory, nodeFlags: [...nodeFlags, ...flags] });
const postgresVersion = servers.includes("postgres") && (await readPostgresVersion());

const run = {};
for (const measure of measures) {
  const began = process.uptime();
  if (measure === "growth") {
    run.growth = await growth({ servers, cases, directory, nodeFlags, start });
  } else {
    const { take, on } = MEASURES[measure];
    run[measure] = await take({ measure, servers: on.filter((name) => servers.includes(name)), start });
  }
  console.error(`${measure} took ${(process.uptime() - began).toFixed(0)} s.`);
}
console.log(report(run, { loadAverages, seconds: process.uptime(), postgresVersion }));
console.error(`\n${verdicts(run)}`);
