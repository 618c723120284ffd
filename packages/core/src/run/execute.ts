import { setTimeout as delay } from "node:timers/promises";
import { GraphRecursionError, isInvalidResume } from "@langchain/langgraph";
import { digest } from "../digest.js";
import { BradkError, messageOf } from "../errors.js";
import type { Memory } from "../graph/program.js";
import { markedPause, type Pause, questionOfInterrupt, type RawInterrupt } from "../human/question.js";
import { readReply } from "../human/reply.js";
import { unlessAborted } from "../timers.js";
import type { RunResult } from "./events.js";
import { advance, type Pass } from "./graph-pass.js";
import type { Job, Outcome } from "./job.js";
import { type AgentSetup, Run } from "./run.js";
import { deserialize, serialize } from "./serialization.js";

type Ending = Omit<RunResult, "usage"> & Pick<Outcome, "pause" | "memory">;

/** How long a stopped run waits for its calls to wind down, so that what they spent is still billed. */
const WIND_DOWN_MS = 1000;

/** Runs a job to its end or its next pause. It never rejects: a failure is a result. */
export async function execute(agent: AgentSetup, job: Job): Promise<Outcome> {
  const run = new Run(agent, job);
  let ending: Ending;
  try {
    ending = await unlessAborted(drive(run), run.signal);
  } catch (error) {
    ending = failure(run.signal.aborted ? run.signal.reason : error, agent);
    run.stop(undefined);
    const timer = new AbortController();
    await Promise.race([run.idle(), delay(WIND_DOWN_MS, undefined, { signal: timer.signal })]).catch(() => {});
    timer.abort();
  }
  run.end();
  const { pause, memory, ...result } = ending;
  const { progress } = run;
  const { contextTrimmed } = progress;
  return { result: { ...result, usage: run.bill, ...(contextTrimmed && { contextTrimmed }) }, progress, pause, memory };
}

async function drive(run: Run): Promise<Ending> {
  const { job, settings } = run;
  run.signal.throwIfAborted();
  if ((job.depth ?? 0) > settings.limits.maxDepth) {
    const cause = `max-depth is ${settings.limits.maxDepth}. Do some agents call each other in a circle?`;
    throw new BradkError("depth_exceeded", `This call is ${job.depth} agents deep, and ${cause}`);
  }
  const remembers = run.agent.program.alwaysRemembers || settings.checkpoints;
  const memory = remembers && job.storage.memory ? await deserialize<Memory>(job.storage.memory) : undefined;
  const pass: Pass = { index: 0, input: job.input, memory };

  if (job.resume) {
    const { pause, reply } = job.resume;
    const read = readReply(pause.question, reply);
    if ("problem" in read) return askAgain(pause, read.problem);
    pass.index = pause.pass;
    if (pause.via === "journal") await run.journal.writePlain(pause.key, read.answer);
    if (pause.via === "interrupt") pass.answer = { interruptId: pause.key, value: read.answer };
    if (pause.via === "restart") {
      pass.input = reply;
      pass.memory = await deserialize<Memory>(run.journal.read(pause.key) ?? "{}");
    }
  }

  let interrupts: RawInterrupt[] | undefined;
  try {
    interrupts = await advance(run, pass);
  } catch (error) {
    if (job.resume && isInvalidResume(error)) return askAgain(job.resume.pause, messageOf(error));
    throw error;
  }
  // A step that ran beside the one that paused is finished and recorded now, rather than run again later.
  await run.idle();
  const answered = job.resume?.pause;
  if (interrupts && answered?.via === "journal" && answered.question.schema && !run.usedAnswers.has(answered.key)) {
    const hint = "Does its text change from run to run, or is it in a subgraph with no checkpointer?";
    run.logger.warn({}, `The question that was answered did not come up again, so the answer is unused. ${hint}`);
  }
  return interrupts ? waitFor(pauseAt(run, interrupts, pass.index)) : conclude(run, pass, remembers);
}

/** Several questions at once are asked one by one: the others come up again when the graph resumes. */
function pauseAt(run: Run, [interrupt]: RawInterrupt[], pass: number): Pause {
  const marked = markedPause(interrupt?.value);
  if (marked) return { ...marked, pass };
  if (interrupt?.id)
    return { question: questionOfInterrupt(interrupt.id, interrupt), via: "interrupt", key: interrupt.id, pass };
  const key = digest(run.job.taskId, "breakpoint", run.job.resume?.pause.key);
  return {
    question: { id: key, text: "The graph stopped at a breakpoint. Reply to go on." },
    via: "journal",
    key,
    pass,
  };
}

function waitFor(pause: Pause): Ending {
  const { question } = pause;
  const content = question.problem ? `${question.problem}\n${question.text}` : question.text;
  return { taskStatus: pause.via === "credential" ? "auth-required" : "input-required", content, question, pause };
}

function askAgain(pause: Pause, problem: string): Ending {
  return waitFor({ ...pause, question: { ...pause.question, problem } });
}

async function conclude(run: Run, pass: Pass, remembers: boolean): Promise<Ending> {
  const { taskStatus, content, parts, asMessage } = run.agent.program.resultOf(run.state);
  const remembered = [...new Set([...(pass.memory?.remembered ?? []), ...run.remembered])];
  const memory = () => serialize({ values: run.state, remembered } satisfies Memory);
  switch (taskStatus) {
    case "completed": {
      const incomplete = run.observer.incompleteAnswer(content);
      if (incomplete) throw incomplete;
      return { taskStatus, content, parts, asMessage, memory: remembers ? await memory() : undefined };
    }
    case "rejected":
      return { taskStatus, content };
    case "input-required": {
      const key = digest(run.job.taskId, "pass", pass.index);
      await run.journal.write(key, await memory());
      return waitFor({ question: { id: key, text: content }, via: "restart", key, pass: pass.index + 1 });
    }
    case "working":
      throw new BradkError("no_result", "The agent's graph ended without an answer.");
    default:
      return { taskStatus: "failed", content, error: { code: "agent_error" } };
  }
}

function failure(thrown: unknown, { settings }: AgentSetup): Ending {
  // Parallel nodes that fail together come as one AggregateError.
  const cause = thrown instanceof AggregateError ? (thrown.errors.find((e) => BradkError.is(e)) ?? thrown) : thrown;
  if (BradkError.is(cause, "canceled")) return { taskStatus: "canceled", content: cause.message };
  if (BradkError.is(cause)) return { taskStatus: "failed", content: cause.message, error: { code: cause.code, cause } };
  if (cause instanceof GraphRecursionError) {
    const content = `The agent's graph did not end within ${settings.limits.maxSteps} steps (limits.max-steps).`;
    return { taskStatus: "failed", content, error: { code: "step_limit", cause } };
  }
  // LangGraph writes an interrupt's value as JSON before anything of ours sees it.
  if (cause instanceof TypeError && /BigInt\n.*\n.*GraphInterrupt/.test(cause.stack ?? "")) {
    const content = "The value of interrupt() holds a bigint, which JSON cannot carry. Pass its digits as a string.";
    return { taskStatus: "failed", content, error: { code: "invalid_state", cause } };
  }
  const content = "The agent hit an internal error. Its log has the details.";
  return { taskStatus: "failed", content, error: { code: "internal", cause } };
}
