import { type Message, SendMessageRequest, type StreamResponse, type Task } from "@a2a-js/sdk";
import { BradkError } from "@bradk/core";
import { type ConnectionMonitor, isWaiting, MIN_RESEND_ID_LENGTH, Outage } from "@bradk/core/spi";
import type { Discovery } from "./card.js";
import type { A2ARequestOptions, A2AUpdate } from "./connection.js";
import type { Channel } from "./routes.js";
import { stateOf, type TaskReader } from "./task-reader.js";
import { refusalOf } from "./transport.js";

type Events = AsyncGenerator<StreamResponse, void>;
type Updates = AsyncGenerator<A2AUpdate, void>;

/** Resolves with undefined if `work` takes longer than `ms`. */
function within<T>(work: Promise<T>, ms: number): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => resolve(undefined), ms);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** Follows one task through streams, broken connections and polls. It never ends by itself: its reader stops at a last update. */
export class TaskWatch {
  /** Whether a message is on its way, so that a task may exist whose id is not yet known. */
  sending = false;
  #streaming: boolean;
  readonly #historyLength: number | undefined;
  /** The question that the message answers. Other servers go on showing it for a while after they took the reply. */
  #answered: { messageId: string | undefined; at: number } | undefined;

  constructor(
    private readonly agent: Discovery,
    private readonly channel: Channel,
    private readonly monitor: ConnectionMonitor,
    private readonly reader: TaskReader,
    /** Its signal may have aborted while `monitor` still waits for the task's id. */
    private readonly options: A2ARequestOptions,
  ) {
    this.#streaming = agent.streaming;
    // The history would echo the message, which may be larger than one event can be.
    this.#historyLength = options.inspect ? undefined : 0;
  }

  /** `answers` is set for a reply, with the id of the message that asked, if that is known. */
  async *send(message: Message, answers?: { messageId: string | undefined }): Updates {
    const { agent, reader, monitor } = this;
    const canResend = agent.team && message.messageId.length >= MIN_RESEND_ID_LENGTH;
    if (answers && !agent.team) this.#answered = { ...answers, at: Date.now() };
    while (!reader.taskId) {
      this.options.signal?.throwIfAborted();
      let failure: unknown = new Outage("its stream ended before it named a task", true);
      try {
        this.sending = true;
        yield* this.#watch(this.#deliver(message), answers !== undefined);
        // The Python kit's 0.3 releases end this way. A bradk agent never does, so there it means a broken stream.
        if (this.#streaming && reader.endsWithArtifact && !agent.team) yield reader.end("completed");
      } catch (error) {
        this.#throwIfFinal(error);
        failure = error;
      } finally {
        this.sending = false;
      }

      const refusal = refusalOf(failure);
      if (refusal?.kind === "unsupported" && this.#streaming && !reader.taskId) {
        this.#streaming = false;
      } else if (refusal && this.options.inspect) {
        throw new BradkError("remote_error", refusal.message);
      } else if (refusal && !(agent.team && reader.taskId)) {
        yield { ...reader.end("failed"), text: refusal.message, errorCode: refusal.code };
      } else if (!reader.taskId) {
        if (!(failure instanceof Outage)) throw this.#unreadable(failure);
        if (failure.mayHaveArrived && !canResend) {
          const why = `${failure.message}. The message may have arrived, so it was not sent again.`;
          throw new BradkError("remote_error", `${agent.card.name} did not answer: ${why}`);
        }
        await monitor.backOff(failure);
      }
    }
    reader.incomplete = this.#streaming;
    if (!this.#streaming) await monitor.backOff();
    yield* this.follow(reader.taskId);
  }

  async *follow(id: string): Updates {
    const { agent, reader, monitor, channel } = this;
    reader.taskId = id;
    for (;;) {
      let failure: unknown;
      if (this.#streaming) {
        try {
          yield* this.#watch(
            channel.stream((transport) => transport.resubscribeTask({ id, tenant: agent.tenant })),
            false,
          );
        } catch (error) {
          this.#throwIfFinal(error);
          // Most agents refuse a subscription to a task that has ended. Asking for the task tells which it is.
          if (!(error instanceof Outage)) this.#streaming = false;
          else if (error.retryAfterMs > 0) await monitor.backOff(error);
        }
      }
      try {
        const task = await this.#get(id);
        if (!this.#isStale(task)) yield reader.snapshot(task);
      } catch (error) {
        this.#throwIfFinal(error);
        const refusal = refusalOf(error);
        if (refusal?.kind === "not_found") {
          const why = "It may have restarted without a durable store.";
          throw new BradkError("not_found", `${agent.card.name} no longer knows the task. ${why}`, { cause: error });
        }
        if (refusal && this.options.inspect) throw new BradkError("remote_error", refusal.message);
        if (!(error instanceof Outage) && refusal?.kind !== "other") throw this.#unreadable(error);
        failure = error;
      }
      await monitor.backOff(failure);
    }
  }

  async *#deliver(message: Message): Events {
    const configuration = { returnImmediately: !this.#streaming, historyLength: this.#historyLength };
    const request = { ...SendMessageRequest.fromJSON({ tenant: this.agent.tenant, configuration }), message };
    if (this.#streaming) return yield* this.channel.stream((transport) => transport.sendMessageStream(request));
    const value = await this.channel.request((transport) => transport.sendMessage(request));
    yield { payload: "messageId" in value ? { $case: "message", value } : { $case: "task", value } };
  }

  async *#watch(events: Events, isReply: boolean): Updates {
    const { reader, monitor } = this;
    const quietMs = monitor.timeoutMs / 3;
    for (let next = events.next(); ; ) {
      const step = await within(next, quietMs);
      if (!step) {
        // Not every agent sends keep-alives, and a frozen replica keeps its streams open: ask beside the stream.
        if (!reader.taskId || monitor.silentMs < quietMs / 2) continue;
        const asked = this.#get(reader.taskId).catch(() => undefined);
        const task = await within(Promise.race([asked, next.then(() => undefined)]), quietMs);
        if (task && !this.#isStale(task)) yield reader.snapshot(task, true);
        continue;
      }
      if (step.done) return;
      monitor.heard();
      const event = step.value.payload;
      const task = event?.$case === "task" ? event.value : undefined;
      // A reply's stream may open with the task as it was. If it has asked anew, a status says so.
      if (task && (this.#isStale(task) || (isReply && this.#streaming && isWaiting(stateOf(task.status))))) {
        reader.taskId ||= task.id;
      } else if (event) {
        const status = event.$case === "task" || event.$case === "statusUpdate" ? event.value.status : undefined;
        if (status && stateOf(status) === "working") this.#answered = undefined;
        yield reader.read(event);
      }
      next = events.next();
    }
  }

  /** A last update with the words that it lacks, if the task's history has them. */
  async withHistory(update: A2AUpdate): Promise<A2AUpdate> {
    const { reader, monitor } = this;
    const { taskId } = update;
    if (!reader.isWordless || !taskId) return update;
    const task = await monitor.retry(() => this.#get(taskId, 1)).catch((error) => this.#throwIfFinal(error));
    if (!task || stateOf(task.status) !== update.state) return update;
    const { text, parts, question } = reader.snapshot(task);
    return { ...update, text, ...(parts && { parts }), ...(question && { question }) };
  }

  async #get(id: string, historyLength = this.#historyLength): Promise<Task> {
    const { tenant } = this.agent;
    const task = await this.channel.request((transport) => transport.getTask({ id, tenant, historyLength }));
    if (!task.status) throw new Error("The task has no status.");
    this.monitor.heard();
    return task;
  }

  #throwIfFinal(error: unknown): void {
    this.monitor.signal.throwIfAborted();
    if (BradkError.is(error) || (this.options.inspect && error instanceof Outage)) throw error;
  }

  /** Whether the task still shows the question that the message answered. */
  #isStale({ status }: Task): boolean {
    const answered = this.#answered;
    if (!answered || !isWaiting(stateOf(status)) || Date.now() - answered.at > this.monitor.timeoutMs) return false;
    return !status?.message || status.message.messageId === answered.messageId;
  }

  #unreadable(cause: unknown): BradkError {
    const { card, version } = this.agent;
    // The SDK's transports have no option for this limit.
    const isTooLarge = cause instanceof Error && /^SSE .* exceeded the maximum allowed size/.test(cause.message);
    const message = isTooLarge
      ? `${card.name} streamed an event over the limit of 4 MiB. It has to send so much in a task's artifact.`
      : `${card.name} did not answer in A2A ${version}, as its card promises. Check its url and its card.`;
    return new BradkError("remote_error", message, { cause });
  }
}
