import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { BradkError } from "@bradk/core";
import { messageOf } from "@bradk/core/spi";
import { EXIT } from "../exit-codes.js";
import { checkUrlOption, invalidInput } from "../invalid-input.js";
import { oneLine } from "../terminal.js";
import { Callers } from "./callers.js";
import { type Case, loadSuite } from "./cases.js";
import { htmlReport } from "./html-report.js";
import { judgeFor } from "./judge.js";
import { modelsToRun } from "./models.js";
import { junitOf, progressLine, tableOf } from "./reports.js";
import { type RunSetting, runCase } from "./run-case.js";
import type { CaseRun } from "./summary.js";
import { projectOf, type Target, targetOf } from "./target.js";
import { requireTestKit } from "./team-checks.js";

/** Options of `bradk eval`. */
export interface EvalOptions {
  url?: string;
  repeat?: number;
  /** Runs only the cases whose names hold this. */
  only?: string;
  /** In place of the file's `models`. */
  model?: string[];
  judge: boolean;
  junit?: string;
  html?: string;
  concurrency: number;
  headers: Record<string, string>;
}

const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"];

/** `bradk eval`: runs the cases in `file`. Returns the exit code. */
export async function runEval(file: string, options: EvalOptions): Promise<number> {
  const { url, only = "", junit, html } = options;
  if (url !== undefined) checkUrlOption(url);
  const suite = await loadSuite(file);
  const cases = suite.cases.filter(({ name }) => name.toLowerCase().includes(only.toLowerCase()));
  if (cases.length === 0) throw invalidInput(`No case in ${file} has "${only}" in its name.`);
  const directory = dirname(file);
  const project = await projectOf(directory, suite);
  await requireTestKit(cases);
  const models = await modelsToRun(suite.models, options, project);
  const judge = options.judge ? await judgeFor({ ...suite, cases }, directory) : undefined;
  // Now, so that a bad path costs no run, and an earlier report cannot pass for this one.
  if (junit) await writeReport("--junit", junit, "");
  if (html) await writeReport("--html", html, "");

  const stop = new AbortController();
  for (const signal of STOP_SIGNALS) process.on(signal, () => stop.abort());
  const interrupt = stop.signal;
  const runs: CaseRun[] = [];
  for (const model of models) {
    const planned = cases.flatMap((testCase) => {
      const repeat = options.repeat ?? testCase.repeat ?? suite.repeat;
      const common = { testCase, name: testCase.name, model: model?.label, repeat };
      return Array.from({ length: repeat }, (_, index) => ({ ...common, attempt: index + 1 }));
    });
    let target: Target | undefined;
    try {
      const on = model ? ` on ${oneLine(model.label)}` : "";
      if (url === undefined) console.error(`Starting the ${project.team ? "team" : "agent"}${on}…`);
      target = await targetOf(project, url, model?.variables ?? {}, interrupt);
      const callers = await Callers.connect(target, cases, options.headers, interrupt);
      const { roster } = target;
      const setting = { callers, roster, judge, model: model?.name, timeoutMs: suite.timeout * 1000, interrupt };
      runs.push(...(await runAll(planned, setting, options.concurrency)));
    } catch (error) {
      if (interrupt.aborted) break;
      if (models.length === 1 || !BradkError.is(error, "dependency_unreachable")) throw error;
      // The other models' runs have been paid for, and are still worth their report.
      const problems = [{ kind: "error" as const, message: error.message }];
      runs.push(...planned.map((run) => ({ ...run, problems, turns: [] })));
    } finally {
      await target?.stop();
    }
    if (interrupt.aborted) break;
  }
  if (runs.length > 0) console.log(`\n${tableOf(runs)}`);
  if (judge) console.log(oneLine(`The judge, ${judge.name}, used ${judge.tokens} tokens, which no figure includes.`));
  if (interrupt.aborted) return EXIT.interrupted;
  if (junit) await writeReport("--junit", junit, junitOf(file, runs));
  if (html) await writeReport("--html", html, htmlReport(file, runs, judge));
  return runs.every(({ problems }) => problems.length === 0) ? EXIT.ok : EXIT.failed;
}

type PlannedRun = Pick<CaseRun, "name" | "model" | "attempt" | "repeat"> & { testCase: Case };

async function runAll(planned: PlannedRun[], setting: RunSetting, concurrency: number): Promise<CaseRun[]> {
  const runs: CaseRun[] = [];
  const queue = planned.entries();
  let done = 0;
  const work = async () => {
    for (const [index, { testCase, ...place }] of queue) {
      const run = { ...place, ...(await runCase(testCase, setting)) };
      if (setting.interrupt.aborted) return;
      runs[index] = run;
      console.error(progressLine(run, ++done, planned.length));
    }
  };
  await Promise.all(Array.from({ length: concurrency }, work));
  return runs.filter(Boolean);
}

async function writeReport(option: string, file: string, text: string): Promise<void> {
  try {
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, text);
  } catch (cause) {
    throw invalidInput(`${file} cannot be written (${messageOf(cause)}). Give ${option} another path.`);
  }
}
