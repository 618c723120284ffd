import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { connectA2A } from "@bradk/a2a-client";
import { BradkError } from "@bradk/core";
import { messageOf, TEAM_EXTENSION } from "@bradk/core/spi";
import { TestClient } from "@bradk/testing";
import { EXIT } from "../exit-codes.js";
import { checkUrlOption } from "../url-option.js";
import { type AgentProcess, startAgent } from "./agent-process.js";
import { loadSuite, type Suite } from "./cases.js";
import type { Subject } from "./observe-turn.js";
import { junitOf, progressLine, tableOf } from "./reports.js";
import { type Run, runCase } from "./run-case.js";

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

const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"];

/** `bradk eval`: runs the cases in `file`. Returns the exit code. */
export async function runEval(file: string, options: EvalOptions): Promise<number> {
  if (options.url !== undefined) checkUrlOption(options.url);
  const suite = await loadSuite(file);
  const { only = "", junit } = options;
  const cases = suite.cases.filter(({ name }) => name.toLowerCase().includes(only.toLowerCase()));
  if (cases.length === 0) throw new BradkError("invalid_input", `No case in ${file} has "${only}" in its name.`);
  // Now, so that a bad path costs no run, and an earlier report cannot pass for this one.
  if (junit) await writeReport(junit, "");

  const interrupt = new AbortController();
  for (const signal of STOP_SIGNALS) process.on(signal, () => interrupt.abort());
  let agent: AgentProcess | undefined;
  try {
    let { url } = options;
    if (url === undefined) {
      console.error("Starting the agent…");
      agent = await startAgent(dirname(file), suite.start, interrupt.signal);
      url = agent.url;
    }
    const subject = await reach(url, options.headers, interrupt.signal);
    const runs = await runAll(subject, { ...suite, cases }, options, interrupt.signal);
    console.log(`\n${tableOf(runs)}`);
    if (interrupt.signal.aborted) return EXIT.interrupted;
    if (junit) await writeReport(junit, junitOf(file, runs));
    return runs.every(({ problems }) => problems.length === 0) ? EXIT.ok : EXIT.failed;
  } catch (error) {
    if (interrupt.signal.aborted) return EXIT.interrupted;
    throw error;
  } finally {
    await agent?.stop();
  }
}

async function reach(url: string, headers: Record<string, string>, signal: AbortSignal): Promise<Subject> {
  const agent = await connectA2A(url, { headers, signal, timeoutMs: 10_000 });
  if (agent.binding !== "JSONRPC") {
    throw new BradkError("unsupported", `${agent.name} does not offer JSON-RPC, which bradk eval needs.`);
  }
  const { streaming, extensions } = Object(agent.card.capabilities);
  return {
    client: new TestClient(agent.endpoint.href, {
      version: agent.protocolVersion,
      headers: { ...headers, "bradk-inspect": "1" },
    }),
    streams: streaming === true,
    isBradk: Array.isArray(extensions) && extensions.some((extension) => extension?.uri === TEAM_EXTENSION),
    cancel: (taskId) => agent.cancel(taskId).catch(() => {}),
  };
}

async function runAll(subject: Subject, suite: Suite, options: EvalOptions, interrupt: AbortSignal): Promise<Run[]> {
  const planned = suite.cases.flatMap((testCase) => {
    const repeat = options.repeat ?? testCase.repeat ?? suite.repeat;
    return Array.from({ length: repeat }, (_, index) => ({ testCase, attempt: index + 1, repeat }));
  });
  const runs: Run[] = [];
  const queue = planned.entries();
  let done = 0;
  const work = async () => {
    for (const [index, { testCase, ...place }] of queue) {
      const result = await runCase(subject, testCase, { timeoutMs: suite.timeout * 1000, interrupt });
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
    throw new BradkError(
      "invalid_input",
      `${file} cannot be written (${messageOf(cause)}). Give --junit another path.`,
    );
  }
}
