import { randomUUID } from "node:crypto";
import { MemorySaver } from "@langchain/langgraph";
import type { ErrorCode } from "../errors.js";
import { unlessAborted } from "../net/signals.js";
import type { AgentInput } from "../parts.js";
import { describeActions } from "../questions/actions.js";
import { expiryOf, type Pause, QUESTION_EXPIRED } from "../questions/question.js";
import type { AgentConfig } from "../remote/agent-config.js";
import { cancelRemoteTasks } from "../remote/cancel-remote.js";
import { sumBills } from "../usage/bill.js";
import type { Engine } from "./engine.js";
import type { RunResult } from "./events.js";
import type { Job, Progress } from "./job.js";

interface LocalTask {
  taskId: string;
  input: AgentInput;
  checkpointer: MemorySaver;
  steps: Map<string, string>;
  progress?: Progress;
  waiting?: Pause & { expiresAt: number };
}

interface Thread {
  /** Settles when the last run that joined has ended. */
  tail: Promise<unknown>;
  runs: number;
  memory?: string;
  paused?: LocalTask;
}

type Request = Omit<Job, "taskId" | "storage" | "resume" | "progress">;

/** The conversations of a runner that is used with no server. It keeps the most recently used ones in memory. */
export class LocalThreads {
  readonly #threads = new Map<string, Thread>();

  constructor(
    private readonly engine: Engine,
    private readonly config: AgentConfig,
  ) {}

  /** Without `keep`, nobody knows the conversation's id, so nothing of it can be used again. */
  async run(request: Request, keep: boolean): Promise<RunResult> {
    const id = request.threadId ?? request.contextId;
    const thread = this.#threads.get(id) ?? { tail: Promise.resolve(), runs: 0 };
    this.#threads.delete(id);
    this.#threads.set(id, thread);
    const asked = thread.paused?.waiting?.question.id;
    const before = thread.tail;
    const turn = (request.signal ? unlessAborted(before, request.signal) : before).then(
      () => this.#turn(thread, request, asked),
      () => ended("canceled", "The task was canceled."),
    );
    thread.tail = Promise.allSettled([before, turn]).then(() => {});
    thread.runs++;
    try {
      return await turn;
    } finally {
      if (--thread.runs === 0 && !(keep && (thread.memory || thread.paused))) this.#drop(id);
      this.#evict();
    }
  }

  /** `asked` is the question that was open when the message arrived, the only one that it can answer. */
  async #turn(thread: Thread, request: Request, asked: string | undefined): Promise<RunResult> {
    const waiting = thread.paused?.waiting;
    if (waiting?.question.id !== asked) {
      const content = "This message came before the open question was asked, or after its own was answered.";
      return ended("rejected", content, waiting ? "conversation_waiting" : "not_waiting");
    }
    const task: LocalTask = thread.paused ?? {
      taskId: randomUUID(),
      input: request.input,
      checkpointer: new MemorySaver(),
      steps: new Map(),
    };
    if (waiting && waiting.expiresAt <= Date.now()) {
      thread.paused = undefined;
      await this.#abandon(task);
      return ended("failed", QUESTION_EXPIRED, "question_expired", task.progress);
    }
    const { result, progress, pause, memory } = await this.engine.execute({
      ...request,
      taskId: task.taskId,
      input: task.input,
      resume: waiting && { pause: waiting, reply: request.input },
      progress: task.progress,
      storage: {
        durable: false,
        checkpointer: task.checkpointer,
        steps: task.steps,
        memory: thread.memory,
        saveStep: async (key, value) => void task.steps.set(key, value),
        saveProgress: async (_progress, memory) => {
          thread.memory = memory ?? thread.memory;
        },
      },
    });
    thread.memory = memory ?? thread.memory;
    thread.paused = pause && {
      ...task,
      progress,
      waiting: { ...pause, expiresAt: expiryOf(pause, waiting, this.config.settings.limits.questionTimeout * 1000) },
    };
    if (pause) return result;
    const last = await this.#abandon({ ...task, progress });
    return result.taskStatus === "completed"
      ? result
      : { ...result, content: describeActions(result.content, last?.actions) };
  }

  async #abandon({ progress }: LocalTask): Promise<Progress | undefined> {
    return progress && cancelRemoteTasks(this.config, progress);
  }

  #evict(): void {
    for (const [id, thread] of this.#threads) {
      if (this.#threads.size <= this.config.settings.persistence.maxConversations) return;
      if (thread.runs === 0 && (thread.paused?.waiting?.expiresAt ?? 0) <= Date.now()) {
        this.config.logger.warn(
          {},
          "The least recently used conversation is forgotten (persistence.max-conversations).",
        );
        this.#drop(id);
      }
    }
  }

  #drop(id: string): void {
    const paused = this.#threads.get(id)?.paused;
    this.#threads.delete(id);
    if (paused) void this.#abandon(paused);
  }
}

function ended(taskStatus: RunResult["taskStatus"], content: string, code?: ErrorCode, progress?: Progress): RunResult {
  return {
    taskStatus,
    content: describeActions(content, progress?.actions),
    ...(code && { error: { code } }),
    usage: sumBills(Object.values(progress?.ledger ?? {})),
  };
}
