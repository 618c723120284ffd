import type { TaskView } from "@bradk/testing";
import { answerTo, type Role, TOKENS_PER_CALL } from "../rig/team.js";
import type { Call, Handover, Start } from "../rig/world.js";
import type { Fault } from "./faults.js";
import { jobOf } from "./jobs.js";
import { KeyAudit } from "./key-audit.js";
import { WaitAudit } from "./wait-audit.js";

interface Job {
  approvals: Set<string>;
  applied: number;
  modelCalls: number;
  supervisorCalls: number;
  /** By role, the task that makes its calls. */
  tasks: Map<string, string>;
  /** By role, the last step that has begun. */
  reached: Map<string, number>;
}

/** How long after waking a frozen replica may still deliver a call that it had begun. */
const WAKING_MS = 5000;

const callsIn = (usage: unknown) => Number(Object(usage).total_tokens) / TOKENS_PER_CALL;

/** Judges a chaos run from what the callers and the world saw. */
export class Audit {
  readonly faults: { fault: Fault; detail: string }[] = [];
  readonly figures = {
    acknowledged: 0,
    completed: 0,
    recoveredRuns: 0,
    callsInFlightRunAgain: 0,
    approvalsAskedAgain: 0,
    lateCallsOnWaking: 0,
    ticksFired: 0,
    ticksMadeUp: 0,
  };
  readonly waits = new WaitAudit(this);
  readonly keys = new KeyAudit(this);
  /** From each kill until a task of the victim's was handed out again, unless the database was down in between. */
  readonly takeoversMs: number[] = [];
  readonly #jobs = new Map<string, Job>();
  readonly #jobOfTask = new Map<string, string>();
  readonly #recorded = new Set<string>();
  readonly #holders = new Map<string, string>();
  readonly #killedAt = new Map<string, number>();
  #woken: { replica: string; until: number; jobs: Set<string> } | undefined;

  report(fault: Fault, detail: string): void {
    this.faults.push({ fault, detail });
  }

  killed(replica: string): void {
    this.#killedAt.set(replica, Date.now());
    this.waits.killed();
  }

  databaseWasDown(): void {
    this.#killedAt.clear();
  }

  woken(replica: string): void {
    this.#woken = { replica, until: Date.now() + WAKING_MS, jobs: new Set() };
  }

  /** The caller is about to say yes to this question. */
  approving(job: string, questionId: string): void {
    const { approvals } = this.#job(job);
    if (approvals.size > 0 && !approvals.has(questionId)) this.figures.approvalsAskedAgain++;
    approvals.add(questionId);
  }

  handedOver({ taskId, replica, recovered, recorded, deadlines = [] }: Handover): void {
    for (const until of deadlines) this.waits.dueAt(this.#jobOfTask.get(taskId) ?? taskId, until);
    for (const name of recorded) this.#recorded.add(name);
    const killedAt = this.#killedAt.get(this.#holders.get(taskId) ?? "");
    this.#holders.set(taskId, replica);
    if (!recovered) return;
    this.figures.recoveredRuns++;
    if (killedAt) this.takeoversMs.push(Date.now() - killedAt);
  }

  started({ role, taskId, query }: Start): void {
    const { tasks } = this.#job(jobOf(query));
    if (taskId !== (tasks.get(role) ?? taskId)) this.report("doubledTask", `"${query}" has a second ${role}'s task`);
    tasks.set(role, taskId);
    this.#jobOfTask.set(taskId, jobOf(query));
  }

  workerTaskOf(job: string): string | undefined {
    return this.#job(job).tasks.get("worker");
  }

  called(call: Call): void {
    this.waits.called(call);
    this.keys.called(call);
    const { name, kind, replica } = call;
    const [id = "", role = "", index] = name.split(".");
    const [job, step] = [this.#job(id), Number(index)];
    if (kind === "model") job.modelCalls++;
    if (role === "supervisor") job.supervisorCalls++;
    if (kind === "apply_config" && ++job.applied > job.approvals.size) {
      this.report("ranWithoutApproval", `${name} ran ${job.applied} times on ${job.approvals.size} approvals`);
    }
    const woken = this.#woken;
    const mayBeLate = woken?.replica === replica && Date.now() < woken.until && !woken.jobs.has(id);
    if (mayBeLate) woken.jobs.add(id);
    // A step is recorded if a later one has begun, or if the store showed its result to a replica.
    const reached = job.reached.get(role) ?? -1;
    if (step < reached || this.#recorded.has(name)) {
      if (mayBeLate) this.figures.lateCallsOnWaking++;
      else this.report("repeatedRecordedStep", `${name} ran again on ${replica}`);
    } else if (step === reached) this.figures.callsInFlightRunAgain++;
    job.reached.set(role, Math.max(step, reached));
  }

  /** Judges a task as it was last seen; undefined if its message was never acknowledged. */
  ended(message: string, task: TaskView | undefined, role: Role = "supervisor", isScheduled = false): void {
    const [id = "", ...tools] = message.split(" ");
    if (task && !isScheduled) this.figures.acknowledged++;
    if (task?.state !== "completed") {
      this.report("lost", `${id} is ${task?.state ?? "not acknowledged"}. ${task?.statusText ?? ""}`);
      return;
    }
    if (!isScheduled) this.figures.completed++;
    if (task.text !== answerTo(message, role)) this.report("wrongAnswer", `${id} answered ${task.text}`);
    // A call that a kill cut short may or may not have been billed.
    const calls = callsIn(task.metadata.usage_total);
    if (!(calls >= tools.length + (role === "supervisor" ? 3 : 1) && calls <= this.#job(id).modelCalls)) {
      this.report("wrongUsage", `${id} is billed for ${calls} of ${this.#job(id).modelCalls} model calls`);
    }
  }

  /** A supervisor's bill has to be its own calls, and exactly what its worker's task has on its own bill. */
  billed(job: string, { metadata }: TaskView, below: TaskView): void {
    const shares = Object(metadata.usage_by_agent);
    const [own, passedUp, total] = [callsIn(shares.supervisor), callsIn(shares.worker), callsIn(metadata.usage_total)];
    const workers = callsIn(below.metadata.usage_total);
    if (passedUp === workers && own + workers === total && own >= 2 && own <= this.#job(job).supervisorCalls) return;
    this.report("wrongUsage", `${job} is billed ${own} + ${passedUp} = ${total} calls, and its worker ${workers}`);
  }

  #job(id: string): Job {
    const job = this.#jobs.get(id) ?? {
      approvals: new Set(),
      applied: 0,
      modelCalls: 0,
      supervisorCalls: 0,
      tasks: new Map(),
      reached: new Map(),
    };
    this.#jobs.set(id, job);
    return job;
  }
}
