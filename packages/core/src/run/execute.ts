import { setTimeout as delay } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { GraphRecursionError, type Interrupt, isGraphInterrupt, isInvalidResume } from "@langchain/langgraph";
import { readRecord, toStored } from "../codec/serialization.js";
import { digest } from "../digest.js";
import { BradkError, messageOf, unwrapped } from "../errors.js";
import { unlessAborted } from "../net/signals.js";
import type { AgentInput } from "../parts.js";
import { type Pause, questionOfInterrupt } from "../questions/question.js";
import { isObjection, readReply } from "../questions/reply.js";
import type { Decision } from "../questions/review.js";
import { ConversationMemory } from "./conversation-memory.js";
import { advance, type Pass } from "./graph-pass.js";
import type { Job, Outcome } from "./job.js";
import { REMEMBERED } from "./journal.js";
import { readOwn, writeOwn } from "./own-checkpointer.js";
import { InputRejected, type Memory } from "./program.js";
import { noteAnswered, noteAsked } from "./question-entries.js";
import { noteDecisions } from "./reviews.js";
import { type AgentSetup, Run } from "./run.js";
import { firstIdOf, type TaskPause } from "./task.js";
import { TASK_ENTRY } from "./timeline.js";

/** An outcome, without the usage and progress that the run adds. */
type Conclusion = Omit<Outcome["result"], "usage"> & Pick<Outcome, "pause" | "memory" | "stuck">;

/** How long a stopped run waits for its calls to finish, so that what they spent is still billed. */
const WIND_DOWN_MS = 1000;

/** Runs a job to its end or its next pause. It never rejects: a failure is a result. */
export async function execute(agent: AgentSetup, job: Job): Promise<Outcome> {
  const run = new Run(agent, job);
  const { control, output } = run;
  const { pause, memory, stuck, ...fields } = await startOrResume(run);
  const error = fields.error?.code === "lease_lost" || stuck ? undefined : fields.error;
  if (error) run.timeline.fail(TASK_ENTRY, error.cause ?? fields.content);
  if (error || fields.taskStatus === "canceled") await storeForRetry(run, error?.cause);
  if (pause && pause.via !== "wait") noteAsked(run, pause);
  for (const id of [...output.open.keys()].reverse()) output.fail(id, control.signal.reason ?? "The run ended.");
  control.end();
  const { progress, contextTrimmed } = run;
  const result = { ...fields, usage: run.budget.bill, ...(contextTrimmed && { contextTrimmed }) };
  return { result, progress, pause, memory, stuck, timeline: run.timeline.close() };
}

/** A retry finds whatever of this could be stored. */
async function storeForRetry(run: Run, cause: unknown): Promise<void> {
  if (!run.job.timeline) return;
  run.retryPoint.fail(cause);
  run.checkpoints.dropEnd();
  run.hasStopped = true;
  await Promise.allSettled([run.calls.store(), run.writes.flush()]);
}

/** The answer that a run starts with, and its key in the journal. It is not new if an earlier run stored it and crashed. */
type GivenAnswer = {
  pause: TaskPause;
  reply: AgentInput;
  answer: unknown;
  decisions?: Decision[];
  key: string;
  isNew: boolean;
};

function startOrResume(run: Run): Conclusion | Promise<Conclusion> {
  const { pause, messages } = run.task;
  const reply = messages.at(-1);
  // The retry of a task that failed before this question was answered. Its graph has ended, and cannot ask it again.
  if (pause?.via === "restart" && reply?.role !== "user")
    return pausedAt({ ...pause, question: { ...pause.question, id: pause.key } });
  if (!pause || !reply || pause.woken === "wait") return runOrFail(run);
  const read = pause.woken ? { answer: null } : readReply(pause.question, reply);
  if ("problem" in read) return askAgain(pause, read.problem);
  const key = pause.via === "journal" || pause.via === "breakpoint" ? pause.key : `answered ${pause.key}`;
  const isNew = !isDeepStrictEqual(run.journal.readPlain(key)?.value, read.answer);
  return runOrFail(run, { pause, reply, ...read, key, isNew });
}

async function runOrFail(run: Run, given?: GivenAnswer): Promise<Conclusion> {
  const { control } = run;
  try {
    return await unlessAborted(runGraph(run, given), control.signal);
  } catch (error) {
    const failed = failure(run.redactor().error(control.signal.aborted ? control.signal.reason : error), run.agent);
    control.stop();
    const timer = new AbortController();
    await Promise.race([idle(run), delay(WIND_DOWN_MS, undefined, { signal: timer.signal })]).catch(() => {});
    timer.abort();
    return failed.error?.code === "graph_changed" ? withdrawAnswer(run, failed, given) : failed;
  }
}

/** Resolves when no step is running and all that was recorded is stored. */
async function idle({ control, writes }: Run): Promise<void> {
  await control.idle();
  await writes.last;
}

/** Marks the task as stuck. An answer that nothing has acted on is removed, and its question stays open. */
async function withdrawAnswer(run: Run, conclusion: Conclusion, given: GivenAnswer | undefined): Promise<Conclusion> {
  if (!given?.isNew || run.questions.wasTaken(given.key)) return { ...conclusion, stuck: true };
  const reopened = await run.job.save({ steps: new Map([[given.key, ""]]), pieces: [] }).then(
    () => askAgain(given.pause, conclusion.content),
    () => conclusion,
  );
  return { ...reopened, error: conclusion.error, stuck: true };
}

async function runGraph(run: Run, given: GivenAnswer | undefined): Promise<Conclusion> {
  const { job, task } = run;
  const { program, settings } = run.agent;
  run.control.signal.throwIfAborted();
  if (task.terms.depth > settings.limits.maxDepth) {
    const cause = `max-depth is ${settings.limits.maxDepth}. Do some agents call each other in a circle?`;
    throw new BradkError("depth_exceeded", `This call is ${task.terms.depth} agents deep, and ${cause}`);
  }
  if (job.callerShare) await run.budget.refresh();
  if (program.graph.checkpointer || settings.checkpoints) run.memory = await ConversationMemory.load(job);
  await run.checkpoints.load(job.steps, run.memory?.state?.hashes);
  const { remembered = [], mark } = run.memory?.found ?? {};
  const values = run.memory?.found.values ?? (program.ownCheckpointer && (await readOwn(program.ownCheckpointer, job)));
  const pass: Pass = { input: task.messages[0], memory: values && { values, remembered, mark } };

  if (given) {
    const { pause, reply, answer, key, isNew } = given;
    if (isNew) noteAnswered(run, pause, answer);
    if (!pause.woken) run.files.receive(key, reply);
    const isBreakpoint = pause.via === "breakpoint" || pause.question.text === PLAIN_BREAKPOINT;
    if (isBreakpoint && isObjection(answer))
      return { taskStatus: "canceled", content: "The task was ended at a breakpoint." };
    if (pause.via === "interrupt") pass.answer = { interruptId: pause.key, value: answer };
    if (pause.via === "restart") {
      const before = await readRecord<Memory>(run.journal.read(pause.key) ?? "{}", job.packer);
      pass.input = reply;
      pass.memory = {
        ...before,
        values: program.restore?.(before.values, before.mark) ?? before.values,
        mark: program.mark,
      };
    }
    noteDecisions(run.journal, key, given.decisions);
    const source = { answerer: pause.answerer, elsewhere: pause.woken && true };
    await run.questions.deliver(key, answer, source, isNew && pause.via === "journal" ? pause.place : undefined);
  }

  let interrupts: Interrupt[] | undefined;
  try {
    interrupts = await advance(run, pass);
  } catch (error) {
    if (given && isInvalidResume(error)) return askAgain(given.pause, messageOf(error));
    if (!isGraphInterrupt(error)) throw error;
    interrupts = error.interrupts;
  }
  // A step that ran beside the one that paused is finished and recorded now, rather than run again later.
  await idle(run);
  if (given?.isNew && given.pause.via === "journal" && !run.questions.wasTaken(given.key)) {
    const hint = "Has the graph changed, or does the question's text change from run to run?";
    run.job.logger.warn({}, `The question that was answered did not come up again, so the answer is unused. ${hint}`);
  }
  if (!interrupts) return conclude(run, pass);
  run.hasStopped = true;
  await Promise.all([run.calls.store(), run.questions.storeUnfinished(), run.writes.flush()]);
  const pause = pauseAt(run, interrupts);
  const parts = run.questionParts.get(pause.question.id);
  return { ...pausedAt(pause), ...(parts?.length && { parts }) };
}

/** What a breakpoint says where the graph does not declare it, and what each said in format 1. */
const PLAIN_BREAKPOINT = "The graph stopped at a breakpoint. Reply to go on.";

function pauseAt(run: Run, [interrupt]: Interrupt[]): Pause {
  const { pass } = run;
  const asked = run.questions.next;
  if (asked) {
    // As the shares stand now, since another branch may have taken one back.
    const waits = asked.waits?.map((wait) =>
      wait.kind === "agent" ? { ...wait, share: run.budget.shareOf(wait.source) } : wait,
    );
    return { ...asked, question: run.actions.withProblems(asked.question, asked.place), waits, pass };
  }
  if (interrupt?.id) {
    return { question: questionOfInterrupt(interrupt.id, interrupt), via: "interrupt", key: interrupt.id, pass };
  }
  const key = digest(firstIdOf(run.task), "breakpoint", run.task.pause?.key);
  return { question: { id: key, text: PLAIN_BREAKPOINT }, via: "breakpoint", key, pass };
}

function pausedAt(pause: Pause): Conclusion {
  const { question } = pause;
  if (pause.via === "wait") return { taskStatus: "sleeping", content: question.text, pause };
  const content = question.problem ? `${question.problem}\n${question.text}` : question.text;
  return {
    taskStatus: pause.via === "credential" || question.needsAuth ? "auth-required" : "input-required",
    content,
    question,
    pause,
  };
}

function askAgain(pause: Pause, problem: string): Conclusion {
  return pausedAt({ ...pause, question: { ...pause.question, problem } });
}

async function conclude(run: Run, pass: Pass): Promise<Conclusion> {
  const { program } = run.agent;
  const { taskStatus, content, parts: own, asMessage } = await program.resultOf(run.wholeState);
  const parts = taskStatus === "completed" || taskStatus === "input-required" ? await run.files.addedTo(own) : own;
  const added = run.journal.readPlain<string[]>(REMEMBERED)?.value ?? [];
  const remembered = [...new Set([...(pass.memory?.remembered ?? []), ...added])];
  const memory: Memory = { values: run.state, remembered, mark: program.mark };
  switch (taskStatus) {
    case "completed": {
      const incomplete = run.observer.incompleteAnswer(content);
      if (incomplete) throw incomplete;
      // The last checkpoint is stored only if there is something to wait for before the task's end is.
      if (program.ownCheckpointer || Object.keys(run.remoteTasks).length > 0) await run.writes.flush();
      if (program.ownCheckpointer && !run.isOvertaken) await writeOwn(program.ownCheckpointer, run.job, run.state);
      return {
        taskStatus,
        content,
        parts,
        asMessage,
        memory: run.isOvertaken ? undefined : run.memory?.replacedBy(memory),
      };
    }
    case "rejected":
      return { taskStatus, content, parts };
    case "input-required": {
      const key = digest(firstIdOf(run.task), "pass", run.pass);
      await run.journal.writePacked(key, run.job.packer.pack(toStored(memory)));
      return { ...pausedAt({ question: { id: key, text: content }, via: "restart", key, pass: run.pass + 1 }), parts };
    }
    case "working":
      throw new BradkError("no_result", "The agent's graph ended without an answer.");
    default:
      return { taskStatus: "failed", content, parts, error: { code: "agent_error" } };
  }
}

function failure(thrown: unknown, { settings }: AgentSetup): Conclusion {
  // Parallel nodes that fail together come as one AggregateError.
  const errors: unknown[] = thrown instanceof AggregateError ? thrown.errors : [thrown];
  const cause = errors.map(unwrapped).find((error) => BradkError.is(error)) ?? thrown;
  if (cause instanceof InputRejected) return { taskStatus: "rejected", content: cause.message };
  if (BradkError.is(cause, "canceled")) return { taskStatus: "canceled", content: cause.message };
  if (BradkError.is(cause)) return { taskStatus: "failed", content: cause.message, error: { code: cause.code, cause } };
  if (cause instanceof GraphRecursionError) {
    const content = `The agent's graph did not end within ${settings.limits.maxSteps} steps (limits.max-steps).`;
    return { taskStatus: "failed", content, error: { code: "step_limit", cause } };
  }
  const content = "The agent hit an internal error. Its log has the details.";
  return { taskStatus: "failed", content, error: { code: "internal", cause } };
}
