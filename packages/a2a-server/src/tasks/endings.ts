import { isDeepStrictEqual } from "node:util";
import type { AgentConfig } from "@bradk/core";
import { cancelRemoteTasks, type Progress, QUESTION_EXPIRED } from "@bradk/core/runtime";
import { isFinal } from "@bradk/core/spi";
import { idsOf } from "../observability/task-logger.js";
import { type Ending, type Task, withStatus, withVerdict } from "./task.js";
import type { TaskBook } from "./task-book.js";

const CLEANUP_TRIES = 12;

/** How a task ends whose question nobody answered. */
export const EXPIRED: Ending = {
  state: "failed",
  text: QUESTION_EXPIRED,
  errorCode: "question_expired",
};

/**
 * Ends tasks that will have no answer. It takes two writes, so that the last status has the whole team's bill: the
 * task is doomed, and once its run and its remote tasks have stopped, it is ended. Any process can do the second.
 */
export class Endings {
  /** By task, for as long as a later try has to reach a worker that demands one. */
  readonly #credentials = new Map<string, string>();

  constructor(
    private readonly book: TaskBook,
    private readonly config: AgentConfig,
  ) {}

  /** Dooms a task that has not ended, if `when` is true of it. */
  doom(id: string, ending: Ending, when: (task: Task) => boolean = () => true): Promise<Task> {
    return this.book.update(id, (task) => {
      if (isFinal(task.state) || task.ending || !when(task)) return undefined;
      const verdict = ending === EXPIRED ? "expired" : "canceled";
      return { ...withVerdict(task, { verdict, by: null }), ending: { ...ending, since: Date.now() } };
    });
  }

  /** Ends a doomed task, or tries again to cancel what an ended one left behind. */
  async finish(task: Task, credential?: string): Promise<Task> {
    const left = task.progress && (await this.releaseRemoteTasks(task, task.progress, credential));
    return this.book.update(task.id, (current) => {
      const ending = isFinal(current.state) ? undefined : current.ending;
      if (!ending && !current.cleanup) return undefined;
      // A run that stopped in the meantime knows more than the task that was read before.
      const next = {
        ...current,
        progress: isDeepStrictEqual(current.progress, task.progress) ? left : current.progress,
      };
      return withCleanup(ending ? withStatus(next, ending.state, ending.text, ending.errorCode) : next);
    });
  }

  /** Cancels the remote tasks that are still open, and takes their last bills. */
  async releaseRemoteTasks(task: Task, progress: Progress, given?: string): Promise<Progress> {
    if (Object.keys(progress.remoteTasks).length === 0) return progress;
    const credential = given ?? this.#credentials.get(task.id);
    const left = await cancelRemoteTasks(this.config, progress, credential, this.config.logger.child(idsOf(task)));
    if (credential && withCleanup({ ...task, progress: left }).cleanup) this.#credentials.set(task.id, credential);
    else this.#credentials.delete(task.id);
    return left;
  }
}

/** An ended task, with another try planned if some of its remote tasks could not be reached. */
export function withCleanup(task: Task): Task {
  const tries = (task.cleanup?.tries ?? 0) + 1;
  const open = Object.keys(task.progress?.remoteTasks ?? {}).length > 0 && tries <= CLEANUP_TRIES;
  return { ...task, cleanup: open ? { tries, at: Date.now() + Math.min(500 * 2 ** tries, 300_000) } : undefined };
}
