import { type Message, Role, StreamResponse, type Task, TaskState, type TaskStatus } from "@a2a-js/sdk";
import type { Part } from "@bradk/core";
import { addUsage, isWaiting, type RemoteUpdate, reportFromWire } from "@bradk/core/spi";
import { Answer, readParts } from "./answer.js";
import type { Discovery } from "./card.js";
import type { A2AInspection, A2ARequestOptions, A2ATaskMessage, A2AUpdate } from "./connection.js";
import { answerIn, type LastWords, questionIn, wordsIn } from "./last-words.js";

const STATES: Partial<Record<TaskState, RemoteUpdate["state"]>> = {
  [TaskState.TASK_STATE_COMPLETED]: "completed",
  [TaskState.TASK_STATE_FAILED]: "failed",
  [TaskState.TASK_STATE_CANCELED]: "canceled",
  [TaskState.TASK_STATE_REJECTED]: "rejected",
  [TaskState.TASK_STATE_INPUT_REQUIRED]: "input-required",
  [TaskState.TASK_STATE_AUTH_REQUIRED]: "auth-required",
};

/** A status as one of our states. Submitted, and any that is unknown, count as working. */
export function stateOf(status: TaskStatus | undefined): RemoteUpdate["state"] {
  return (status && STATES[status.state]) ?? "working";
}

type Metadata = Record<string, unknown> | undefined;
type Event = NonNullable<StreamResponse["payload"]>;

function readMessage({ messageId, role, parts }: Message): A2ATaskMessage {
  return { id: messageId, role: role === Role.ROLE_USER ? "user" : "agent", parts: readParts(parts) };
}

/** Folds the events and snapshots of one task into updates. */
export class TaskReader {
  taskId: string | undefined;
  /** The id of the message in the latest status. */
  statusMessageId: string | undefined;
  /** Whether the latest event was an artifact that does not say more is to come. */
  endsWithArtifact = false;
  /** Whether events may have been missed. */
  incomplete = false;
  /** Whether the task completed or asked without a word, so that its history has to be read. */
  isWordless = false;
  /** The agent's last message outside a status. */
  #remark: Part[] = [];
  #contextId: string | undefined;
  #progress = "";
  #sawUsage = false;
  #liveLength = 0;
  readonly #answer = new Answer();

  constructor(
    private readonly agent: Discovery,
    private readonly options: Pick<A2ARequestOptions, "live" | "inspect">,
  ) {}

  read(event: Event): A2AUpdate {
    this.endsWithArtifact = false;
    return event.$case === "task" ? this.snapshot(event.value) : this.#inspected(event, this.#change(event));
  }

  /** Reads a whole task. With `streamIsOpen`, its chunks may not all have arrived there. */
  snapshot(task: Task, streamIsOpen = false): A2AUpdate {
    return this.#inspected({ $case: "task", value: task }, this.#task(task, streamIsOpen));
  }

  /** The last update of a task whose stream gave no last status. */
  end(state: "completed" | "failed"): A2AUpdate {
    return this.#update(state, undefined, undefined);
  }

  #inspected(payload: Event, update: A2AUpdate): A2AUpdate {
    if (!this.options.inspect) return update;
    const status = "status" in payload.value ? payload.value.status : undefined;
    const message = payload.$case === "message" ? payload.value : status?.message;
    const inspection: A2AInspection = {
      event: StreamResponse.toJSON({ payload }),
      message: message && readMessage(message),
      at: Date.parse(status?.timestamp ?? "") || undefined,
      history: payload.$case === "task" ? (payload.value.history ?? []).map(readMessage) : undefined,
      artifacts: payload.$case === "task" || update.chunk?.offset === 0 ? this.#answer.artifacts : undefined,
      incomplete: this.incomplete,
    };
    return { ...update, inspection };
  }

  #change(event: Exclude<Event, { $case: "task" }>): A2AUpdate {
    this.#contextId = event.value.contextId || this.#contextId;
    if (event.$case === "message" && event.value.role !== Role.ROLE_USER) this.#remark = readParts(event.value.parts);
    // Inside a task a message is a remark; with no task it is the whole answer.
    if (event.$case === "message") return this.#update(this.taskId ? "working" : "completed", event.value, undefined);
    this.taskId ||= event.value.taskId || undefined;
    if (event.$case === "statusUpdate") {
      const { status, metadata } = event.value;
      return this.#update(stateOf(status), status?.message, metadata);
    }
    const { artifact, append, lastChunk, metadata } = event.value;
    const added = artifact && this.#answer.add(artifact, append);
    this.endsWithArtifact = lastChunk || !append;
    // The Python kit's 0.3 releases put the last usage on the artifact rather than on its event.
    const spent = { usage: artifact?.metadata?.usage, ...metadata };
    return { ...this.#update("working", undefined, spent), ...this.#chunk(added) };
  }

  #task(task: Task, streamIsOpen: boolean): A2AUpdate {
    this.taskId ||= task.id || undefined;
    this.#contextId = task.contextId || this.#contextId;
    const state = !streamIsOpen && this.#isPythonAnswer(task) ? "completed" : stateOf(task.status);
    const takesArtifacts = task.artifacts.length > 0 && !(streamIsOpen && state === "working");
    if (takesArtifacts) this.#answer.replace(task.artifacts);
    const latest = task.history?.at(-1);
    if (latest?.role === Role.ROLE_AGENT && state !== "working") this.#remark = readParts(latest.parts);
    const [progress, sawUsage] = [this.#progress, this.#sawUsage];
    // A status that is still `working` holds progress, and no part of the answer.
    const update = this.#update(
      state,
      state === stateOf(task.status) ? task.status?.message : undefined,
      task.metadata,
    );
    const { usage: last } = reportFromWire(this.agent.card.name, { usage: task.artifacts.at(-1)?.metadata?.usage });
    if (last && this.#isPythonAnswer(task)) update.usage = update.usage ? addUsage(update.usage, last) : last;
    // Servers copy their events' metadata into the task, so `usage` here may have been counted already.
    if (sawUsage || state === "working") update.usage = undefined;
    this.#sawUsage = sawUsage;
    if (state !== "working") return update;
    if (update.text === progress) update.text = undefined;
    return takesArtifacts ? { ...update, ...this.#chunk() } : update;
  }

  /** The Python kit's 0.3 releases leave an answered task `working` for ever. Their usage field gives them away. */
  #isPythonAnswer({ status, artifacts, metadata }: Task): boolean {
    if (this.agent.team || this.agent.version !== "0.3" || stateOf(status) !== "working") return false;
    return artifacts.length > 0 && typeof metadata?.usage?.inference_time === "number" && !metadata.usage_total;
  }

  #chunk(added?: string): Pick<A2AUpdate, "chunk"> {
    if (!this.options.live && !this.options.inspect) return {};
    const chunk =
      added === undefined ? { text: this.#answer.text, offset: 0 } : { text: added, offset: this.#liveLength };
    this.#liveLength = chunk.offset + chunk.text.length;
    return { chunk };
  }

  #update(state: RemoteUpdate["state"], message: Message | undefined, outer: Metadata): A2AUpdate {
    const metadata: Metadata = { ...outer, ...message?.metadata };
    const { question, needs, errorCode, ...spent } = reportFromWire(this.agent.card.name, metadata);
    this.#sawUsage ||= spent.usage !== undefined;
    this.statusMessageId = message?.messageId;
    const said = readParts(message?.parts);
    const update = { taskId: this.taskId, contextId: this.#contextId, state, ...spent };
    if (state === "working") {
      const text = metadata.usage_only === true ? undefined : wordsIn(said).text || undefined;
      this.#progress = text ?? this.#progress;
      return { ...update, text, needs };
    }
    const words = this.#lastWords(state, said);
    const { parts } = words;
    const asks = isWaiting(state);
    let { text } = words;
    if (asks) text ||= this.#answer.text;
    if (state !== "completed") text ||= `${this.agent.card.name} left its task ${state}, and gave no reason.`;
    const outcome = asks ? { question: question ?? words.question } : { errorCode };
    return { ...update, text, ...(parts.length > 0 && { parts }), ...outcome };
  }

  #lastWords(state: RemoteUpdate["state"], said: Part[]): LastWords {
    const isAnswer = state === "completed";
    if (!isAnswer && (this.agent.team || !isWaiting(state))) return wordsIn(said);
    const read = (parts: Part[]) => (isAnswer ? answerIn(this.#answer, parts) : questionIn(parts));
    // A bradk agent's answer is its artifact, even an empty one.
    if (this.agent.team) return read(this.#answer.artifacts.length > 0 ? [] : said);
    const words = read(said);
    this.isWordless = !words.text && words.parts.length === 0 && !this.#answer.text;
    return this.isWordless ? read(this.#remark) : words;
  }
}
