import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { type A2AConnection, connectA2A } from "@bradk/a2a-client";
import { BradkError } from "@bradk/core";
import { messageOf } from "@bradk/core/spi";
import { EXIT } from "../exit-codes.js";
import { checkUrlOption, invalidInput } from "../invalid-input.js";
import { loadSuite, type Suite } from "./cases.js";
import { junitOf, progressLine, tableOf } from "./reports.js";
import { type CaseRun, runCase } from "./run-case.js";
import { startAgent } from "./start-agent.js";

/** Options of `bradk eval`. */
export interface EvalOptions {
  url?: string;
  repeat?: number;
  /** Runs only the cases whose names hold this. */
  only?: string;
  junit?: string;
  concurrency: number;
  headers: Record<string, string>;
}

const CARD_TIMEOUT_MS = 10_000;
const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"];

/** `bradk eval`: runs the cases in `file`. Returns the exit code. */
export async function runEval(file: string, options: EvalOptions): Promise<number> {
  if (options.url !== undefined) checkUrlOption(options.url);
  const suite = await loadSuite(file);
  const { only = "", junit } = options;
  const cases = suite.cases.filter(({ name }) => name.toLowerCase().includes(only.toLowerCase()));
  if (cases.length === 0) throw invalidInput(`No case in ${file} has "${only}" in its name.`);
  // Now, so that a bad path costs no run, and an earlier report cannot pass for this one.
  if (junit) await writeReport(junit, "");

  const interrupt = new AbortController();
  for (const signal of STOP_SIGNALS) process.on(signal, () => interrupt.abort());
  let stopAgent: (() => Promise<void>) | undefined;
  try {
    let { url } = options;
    if (url === undefined) {
      console.error("Starting the agent…");
      ({ url, stop: stopAgent } = await startAgent(dirname(file), suite.start, interrupt.signal));
    }
    const connection = await connect(url, options.headers, interrupt.signal);
    const runs = await runAll(connection, { ...suite, cases }, options, interrupt.signal);
    console.log(`\n${tableOf(runs)}`);
    if (interrupt.signal.aborted) return EXIT.interrupted;
    if (junit) await writeReport(junit, junitOf(file, runs));
    return runs.every(({ problems }) => problems.length === 0) ? EXIT.ok : EXIT.failed;
  } catch (error) {
    if (interrupt.signal.aborted) return EXIT.interrupted;
    throw error;
  } finally {
    await stopAgent?.();
  }
}

/** Only the card has a time-out here, since each turn has its own. */
async function connect(url: string, headers: Record<string, string>, interrupt: AbortSignal): Promise<A2AConnection> {
  const timeout = AbortSignal.timeout(CARD_TIMEOUT_MS);
  const signal = AbortSignal.any([interrupt, timeout]);
  return connectA2A(url, { headers, signal, timeoutMs: Infinity }).catch((error) => {
    if (!timeout.aborted) throw error;
    const message = `The agent at ${new URL(url).origin} did not answer for ${CARD_TIMEOUT_MS / 1000} s.`;
    throw new BradkError("dependency_unreachable", message);
  });
}

async function runAll(agent: A2AConnection, suite: Suite, options: EvalOptions, interrupt: AbortSignal) {
  const planned = suite.cases.flatMap((testCase) => {
    const repeat = options.repeat ?? testCase.repeat ?? suite.repeat;
    return Array.from({ length: repeat }, (_, index) => ({ testCase, attempt: index + 1, repeat }));
  });
  const runs: CaseRun[] = [];
  const queue = planned.entries();
  let done = 0;
  const work = async () => {
    for (const [index, { testCase, ...place }] of queue) {
      const result = await runCase(agent, testCase, suite.timeout * 1000, interrupt);
      if (interrupt.aborted) return;
      const run = { name: testCase.name, ...place, ...result };
      runs[index] = run;
      console.error(progressLine(run, ++done, planned.length));
    }
  };
  await Promise.all(Array.from({ length: options.concurrency }, work));
  return runs.filter(Boolean);
}

async function writeReport(file: string, text: string): Promise<void> {
  try {
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, text);
  } catch (cause) {
    throw invalidInput(`${file} cannot be written (${messageOf(cause)}). Give --junit another path.`);
  }
}
