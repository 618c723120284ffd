// Usage: pnpm --filter durability-tests chaos [--store postgres|sqlite] [--seed 1] [--tasks 500] [--kills 50]
//          [--takeover-ms 10000] [--patience-ms 90000] [--no-recovery]
// It exits with 0 if every guarantee held, 1 if it found faults, and 2 if it could not run.
import { parseArgs } from "node:util";
import { z } from "zod";
import { Rig } from "../rig/rig.js";
import { type Plan, runChaos } from "./chaos.js";

const count = (standard: number) => z.coerce.number().int().positive().default(standard);
const flags = z.object({
  store: z.enum(["postgres", "sqlite"]).default("postgres"),
  seed: z.string().default("1"),
  tasks: count(500),
  kills: count(50),
  "takeover-ms": count(10_000),
  "patience-ms": count(90_000),
});

function planOfArguments(): Plan {
  const options = Object.fromEntries(Object.keys(flags.shape).map((name) => [name, { type: "string" as const }]));
  const { values } = parseArgs({ options: { ...options, "no-recovery": { type: "boolean" } } });
  const parsed = flags.safeParse(values);
  if (!parsed.success) throw new Error(z.prettifyError(parsed.error));
  const { "takeover-ms": takeoverMs, "patience-ms": patienceMs, ...rest } = parsed.data;
  return { ...rest, takeoverMs, patienceMs, recovery: !values["no-recovery"] };
}

const startedAt = Date.now();
const seconds = (ms = 0) => Number((ms / 1000).toFixed(1));
const rig = await Rig.start();
async function exit(code: number): Promise<never> {
  await rig.close();
  process.exit(code);
}
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => exit(2));
process.on("uncaughtException", (error) => {
  console.error(error);
  void exit(2);
});

try {
  const plan = planOfArguments();
  const audit = await runChaos(plan, rig, (line) => console.log(`${seconds(Date.now() - startedAt)} s: ${line}`));
  const { faults, takeoversMs } = audit;
  const figures = { ...audit.figures, ...audit.waits.figures, ...audit.keys.figures };
  for (const { fault, detail } of faults.slice(0, 20)) console.log(`${fault}: ${detail}`);
  const found: Record<string, number> = {};
  for (const { fault } of faults) found[fault] = (found[fault] ?? 0) + 1;
  takeoversMs.sort((a, b) => a - b);
  const takeoverSeconds = {
    tasks: takeoversMs.length,
    median: seconds(takeoversMs[takeoversMs.length >> 1]),
    longest: seconds(takeoversMs.at(-1)),
  };
  console.log(
    JSON.stringify(
      { plan, seconds: seconds(Date.now() - startedAt), ...figures, takeoverSeconds, faults: found },
      null,
      2,
    ),
  );
  if (figures.recoveredRuns === 0) throw new Error("No fault hit a running task, so this run shows nothing.");
  if (faults.length === 0 && figures.waitsAcrossAKill === 0)
    throw new Error("No kill came during a sleep or a wait for an event, so this run shows nothing of those.");
  await exit(faults.length > 0 ? 1 : 0);
} catch (error) {
  console.error(error);
  await exit(2);
}
