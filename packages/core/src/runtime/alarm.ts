import { AsyncResource } from "node:async_hooks";
import { clearTimeout, setTimeout } from "node:timers";
import { LRUCache } from "lru-cache";
import type { Logger } from "../logger.js";
import { LONGEST_TIMER_MS } from "../net/signals.js";
import { type AgentWait, FAR_FUTURE, nextCheck } from "../questions/wait.js";
import type { RemoteTasks } from "../remote/remote-tasks.js";
import type { Task } from "../run/task.js";
import type { RuntimeListener } from "./listener.js";
import type { SenderSecrets } from "./sender-secrets.js";
import type { TaskRepository } from "./task-repository.js";
import { agentWaitsOf, isWaitOver, woken } from "./waking.js";

const BATCH = 200;
/** A look that would be one too many is left for the wait's next. */
const MAX_LOOKS = 500;
const RETRY_MS = 500;

/** Wakes the tasks whose waits are over. However many sleep, it holds one timer, for the earliest. */
export class Alarm implements RuntimeListener {
  #timer: NodeJS.Timeout | undefined;
  #setFor = Infinity;
  #ringing: Promise<void> | undefined;
  #ringsAgain = false;
  #isStopped = false;
  readonly #looks = new Set<Promise<unknown>>();
  /** The tasks whose workers were looked at in the last second. */
  readonly #justSeen = new LRUCache<string, true>({ max: 1000, ttl: 1000 });

  /** With `holdsProcess`, the process does not end while a timer is set. */
  constructor(
    private readonly repository: TaskRepository,
    private readonly remote: RemoteTasks,
    private readonly secrets: SenderSecrets,
    private readonly logger: Logger,
    private readonly holdsProcess: boolean,
  ) {}

  written({ wakeAt }: Task, before?: Task): void {
    if (wakeAt !== undefined && wakeAt < this.#setFor) this.#set(wakeAt);
    else if (this.holdsProcess && before?.wakeAt !== undefined && wakeAt === undefined) this.#set(0);
  }

  /** Wakes what is due, and sets the timer for what is next. Tasks that other replicas wrote are found only by this. */
  ring(): Promise<void> {
    this.#ringsAgain = true;
    this.#ringing ??= this.#wakeAll().finally(() => {
      this.#ringing = undefined;
    });
    return this.#ringing;
  }

  /** Resolves when the looks at workers that are under way have ended. */
  async idle(): Promise<void> {
    while (this.#looks.size > 0) await Promise.all(this.#looks);
  }

  stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#timer);
  }

  /** Wakes this task if it is due or a worker has moved on, without waiting for its turn. Returns it as it then is. */
  async refresh(task: Task): Promise<Task> {
    if (isWaitOver(task)) return this.#attend(task);
    const looked = await Promise.all(agentWaitsOf(task).map((wait) => this.#look(task, wait)));
    return looked.find(Boolean) ?? task;
  }

  /** Finds out whether the task's question, if it is a worker's, has been answered there. */
  async refreshQuestion(task: Task): Promise<void> {
    const wait = agentWaitsOf(task).find(({ isAsking }) => isAsking);
    if (wait) await this.#look(task, wait);
  }

  /** As `refresh`, at most once a second, for a caller who is asking after the task. */
  refreshSoon(task: Task): void {
    if (agentWaitsOf(task).length === 0 || this.#justSeen.has(task.id)) return;
    this.#justSeen.set(task.id, true);
    for (const wait of agentWaitsOf(task)) this.#lookLater(task, wait);
  }

  // Bound, so that the timer keeps no run's async context alive.
  readonly #set = AsyncResource.bind((at: number): void => {
    clearTimeout(this.#timer);
    this.#setFor = at;
    if (at === Infinity || this.#isStopped) return;
    this.#timer = setTimeout(() => this.ring(), Math.min(Math.max(0, at - Date.now()), LONGEST_TIMER_MS));
    if (!this.holdsProcess) this.#timer.unref();
  });

  async #wakeAll(): Promise<void> {
    const { store } = this.repository;
    try {
      while (this.#ringsAgain && !this.#isStopped) {
        this.#ringsAgain = false;
        this.#set(Infinity);
        const [next] = await store.due(FAR_FUTURE, 1, "wakeAt");
        const at = next?.wakeAt ?? Infinity;
        if (at > Date.now()) {
          this.#set(Math.min(at, this.#setFor));
          continue;
        }
        await Promise.all((await store.due(Date.now(), BATCH, "wakeAt")).map((task) => this.#attend(task)));
        this.#ringsAgain = true;
      }
    } catch (err) {
      this.logger.debug({ err }, "Sleeping tasks could not be woken, and will be tried again.");
      this.#set(Date.now() + RETRY_MS);
    }
  }

  /** A look at a worker is claimed by writing the time of the next, so that one replica makes it and no timer waits for it. */
  async #attend({ id }: Task): Promise<Task> {
    let due: AgentWait[] = [];
    const task = await this.repository.update(id, (task) => {
      const now = Date.now();
      due = agentWaitsOf(task).filter(({ checkAt }) => checkAt <= now);
      if (isWaitOver(task)) return woken(task, "wait");
      if (due.length === 0 || !task.pause) return undefined;
      const waits = task.pause.waits?.map((wait) =>
        wait.kind === "agent" && due.includes(wait) ? { ...wait, checkAt: nextCheck(wait, now) } : wait,
      );
      return { ...task, pause: { ...task.pause, waits } };
    });
    if (task.state !== "working") for (const wait of due) this.#lookLater(task, wait);
    return task;
  }

  #lookLater(task: Task, wait: AgentWait): void {
    if (this.#looks.size >= MAX_LOOKS) return;
    const look = this.#look(task, wait).finally(() => this.#looks.delete(look));
    this.#looks.add(look);
  }

  /** Returns the task if the worker has moved on. While that is down, the task sleeps on. */
  async #look(task: Task, wait: AgentWait): Promise<Task | undefined> {
    const isSame = ({ source, since }: AgentWait) => source === wait.source && since === wait.since;
    try {
      if (!(await this.remote.hasMovedOn(wait, this.secrets.credentialOf(task))) || this.#isStopped) return undefined;
      return await this.repository.update(task.id, (current) =>
        agentWaitsOf(current).some(isSame) ? woken(current, wait.isAsking ? "worker" : "wait") : undefined,
      );
    } catch (err) {
      const fields = { err, taskId: task.id, dependency: wait.agent };
      this.logger.debug(fields, `${wait.agent} could not be asked about its task, and will be asked again.`);
      return undefined;
    }
  }
}
