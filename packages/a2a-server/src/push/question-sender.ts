import { setTimeout as delay } from "node:timers/promises";
import type { Logger, Question } from "@bradk/core";
import {
  loaded,
  type RuntimeListener,
  requesterOf,
  type Task,
  type TaskRepository,
  type UntoldQuestion,
} from "@bradk/core/runtime";
import { backoffMs, isWaiting, unlessAborted } from "@bradk/core/spi";

/** A question that a task has stopped for. */
export interface AskedQuestion {
  taskId: string;
  contextId: string;
  /** Undefined with no auth. */
  requester: string | undefined;
  question: Question;
  expiresAt: Date;
}

/** Hears of each question at least once. If it throws or takes over 10 s, it is called again while the question is open. */
export type OnQuestion = (asked: AskedQuestion) => unknown;

const CALL_TIMEOUT_MS = 10_000;
/** After this long, a call whose process has died is made again. */
const CLAIM_MS = CALL_TIMEOUT_MS + 5000;
const CLOSING_MS = 2000;
const MAX_AT_ONCE = 100;

/** Tells the program's `onQuestion`. A question stays on its task until then, and each try is claimed in the store. */
export class QuestionSender implements RuntimeListener {
  readonly #deliveries = new Map<string, Promise<void>>();
  #closed = false;

  /** With no `hook`, what an earlier process left untold is dropped. */
  constructor(
    private readonly repository: Pick<TaskRepository, "update" | "packer">,
    private readonly hook: OnQuestion | undefined,
    private readonly logger: Logger,
  ) {}

  taskDue({ id: taskId, untold = [] }: Task): void {
    for (const { question, nextTryAt } of untold) {
      const key = `${taskId} ${question.id}`;
      if (nextTryAt > Date.now() || this.#deliveries.has(key) || this.#deliveries.size >= MAX_AT_ONCE || this.#closed)
        continue;
      const delivery = this.#deliver(taskId, question.id)
        .catch((err) => this.logger.warn({ err, taskId }, "A call of onQuestion waits for the store."))
        .finally(() => this.#deliveries.delete(key));
      this.#deliveries.set(key, delivery);
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.race([Promise.all(this.#deliveries.values()), delay(CLOSING_MS, undefined, { ref: false })]);
  }

  async #deliver(taskId: string, questionId: string): Promise<void> {
    const isIt = ({ question }: UntoldQuestion) => question.id === questionId;
    const replaced = (task: Task, next?: UntoldQuestion): Task => ({
      ...task,
      untold: task.untold?.flatMap((each) => (isIt(each) ? (next ?? []) : each)),
    });
    let claim: UntoldQuestion | undefined;
    const task = await this.repository.update(taskId, (task) => {
      const due = task.untold?.find((each) => isIt(each) && each.nextTryAt <= Date.now());
      claim = due && { ...due, tries: due.tries + 1, nextTryAt: Date.now() + CLAIM_MS };
      return claim && replaced(task, claim);
    });
    if (!claim) return;
    const again = (await this.#call(task, claim))
      ? undefined
      : { ...claim, nextTryAt: Date.now() + backoffMs(claim.tries, { firstMs: 1000, maxMs: 300_000 }) };
    await this.repository.update(taskId, (task) => {
      const isOpen = isWaiting(task.state) && task.pause?.question.id === questionId;
      return replaced(task, isOpen ? again : undefined);
    });
  }

  /** Returns whether the hook took it. */
  async #call(task: Task, { question, expiresAt, tries }: UntoldQuestion): Promise<boolean> {
    const { id: taskId, contextId } = task;
    const asked = { taskId, contextId, requester: requesterOf(task), expiresAt: new Date(expiresAt) };
    // A copy, since the memory store keeps this very object.
    const copy = structuredClone(await loaded(question, this.repository.packer));
    try {
      await unlessAborted(
        Promise.resolve(this.hook?.({ ...asked, question: copy })),
        AbortSignal.timeout(CALL_TIMEOUT_MS),
      );
      return true;
    } catch (err) {
      this.logger.warn({ err, taskId, tries }, "onQuestion failed, and is called again while the question is open.");
      return false;
    }
  }
}
