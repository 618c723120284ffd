import { isDeepStrictEqual } from "node:util";
import { backoffMs } from "../net/backoff.js";
import type { RemoteTasks } from "../remote/remote-tasks.js";
import { isExpired, type Progress, type Task, type TaskEnding, withStatus, withVerdict } from "../run/task.js";
import { isFinal } from "../store/store.js";
import type { SenderSecrets } from "./sender-secrets.js";
import type { TaskRepository } from "./task-repository.js";

const CLEANUP_TRIES = 12;
const EXPIRED: TaskEnding = {
  state: "failed",
  text: "The question expired before anyone answered it.",
  errorCode: "question_expired",
};

/**
 * Ends tasks that will have no answer. It takes two writes, so that the last status has the whole team's bill: the
 * stop is requested, and once the run and its remote tasks have stopped, the task is ended. Any process can do the second.
 */
export class TaskStopper {
  /** By task, for as long as a later try has to reach a worker that demands one. */
  readonly #credentials = new Map<string, string>();

  constructor(
    private readonly repository: TaskRepository,
    private readonly remote: RemoteTasks,
    private readonly secrets: SenderSecrets,
  ) {}

  /** Records how a task is to end, unless that is decided already. */
  requestStop(id: string, ending: TaskEnding): Promise<Task> {
    const expiring = ending === EXPIRED;
    return this.repository.update(id, (task) => {
      if (isFinal(task.state) || task.ending || (expiring && !isExpired(task))) return undefined;
      const verdict = expiring ? "expired" : "canceled";
      return { ...withVerdict(task, { verdict, by: null }), ending: { ...ending, since: Date.now() } };
    });
  }

  /** Ends a task whose question has expired, unless a reply has come first. */
  async expire(id: string): Promise<Task> {
    const task = await this.requestStop(id, EXPIRED);
    return task.ending && !isFinal(task.state) ? this.finish(task) : task;
  }

  /** Ends a task whose stop was requested, or tries again to cancel what an ended one left behind. */
  async finish(task: Task, credential?: string): Promise<Task> {
    const left = task.progress && (await this.releaseRemoteTasks(task, task.progress, credential));
    return this.repository.update(task.id, (current) => {
      const ending = isFinal(current.state) ? undefined : current.ending;
      if (!ending && !current.cleanup) return undefined;
      // A run that has stopped since the task was read has stored newer progress.
      const progress = isDeepStrictEqual(current.progress, task.progress) ? left : current.progress;
      const next = { ...current, progress };
      return withCleanup(ending ? withStatus(next, ending.state, ending.text, ending.errorCode) : next);
    });
  }

  /** Cancels the remote tasks that are still open, and takes their last bills. */
  async releaseRemoteTasks(task: Task, progress: Progress, given?: string): Promise<Progress> {
    if (Object.keys(progress.remoteTasks).length === 0) return progress;
    const credential = given ?? this.secrets.credentialOf(task) ?? this.#credentials.get(task.id);
    const left = await this.remote.cancel(task, progress, credential);
    if (credential && withCleanup({ ...task, progress: left }).cleanup) this.#credentials.set(task.id, credential);
    else this.#credentials.delete(task.id);
    return left;
  }
}

/** An ended task, with another try planned if some of its remote tasks could not be reached. */
export function withCleanup(task: Task): Task {
  const tries = (task.cleanup?.tries ?? 0) + 1;
  const open = Object.keys(task.progress?.remoteTasks ?? {}).length > 0 && tries <= CLEANUP_TRIES && !task.retriedAs;
  const at = Date.now() + backoffMs(tries, { firstMs: 1000, maxMs: 300_000 });
  return { ...task, cleanup: open ? { tries, at } : undefined };
}
