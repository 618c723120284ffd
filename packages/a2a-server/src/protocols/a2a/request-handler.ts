import type * as A2A from "@a2a-js/sdk";
import { AgentCard } from "@a2a-js/sdk";
import type { A2ARequestHandler } from "@a2a-js/sdk/server";
import { decodePart } from "@bradk/a2a-client/parts";
import { BradkError } from "@bradk/core";
import {
  bytesToView,
  type Interests,
  type Submission,
  type Task,
  type TaskView,
  withWebhook,
} from "@bradk/core/runtime";
import { isFinal, TEAM_EXTENSION } from "@bradk/core/spi";
import { traceIn } from "../../http/request-guards.js";
import { pageTokenOf, readPageToken } from "../page-token.js";
import { encodeBareMessage, encodeTask, STATES } from "./codec.js";
import { PushConfigs } from "./push-configs.js";
import { streamTask } from "./task-stream.js";

/** The SDK's handler interface over `TaskService`, for one request. The push notification methods are inherited. */
export class RequestHandler extends PushConfigs implements A2ARequestHandler {
  async getAgentCard(): Promise<AgentCard> {
    return AgentCard.fromJSON(this.deps.card.serialized("1.0").card);
  }

  async getAuthenticatedExtendedAgentCard(): Promise<AgentCard> {
    return AgentCard.fromJSON(this.deps.card.extended("1.0"));
  }

  async sendMessage(request: A2A.SendMessageRequest): Promise<A2A.SendMessageResult> {
    const { task, watcher } = await this.tasks.submit(this.#submission(request, false), {}, this.call.signal);
    if (request.configuration?.returnImmediately) watcher.close();
    const last = (await watcher.settled()) ?? task;
    return encodeBareMessage(last) ?? encodeTask(await this.#viewOrBrief(last, request.configuration?.historyLength));
  }

  async *sendMessageStream(request: A2A.SendMessageRequest): AsyncGenerator<A2A.StreamResponse, void, undefined> {
    const team = this.call.team || request.message?.metadata?.[TEAM_EXTENSION] !== undefined;
    const interests = this.#interests(team);
    interests.tokens &&= !this.#mayBePythonKit;
    const submission = this.#submission(request, interests.tokens === true);
    const watched = await this.tasks.submit(submission, interests, this.call.signal);
    // A calling agent needs the task's id at once, to be able to cancel it.
    const bare = !team && watched.task.messages.length === 1 && this.tasks.prefersMessage(submission);
    const repeatsAnswer = !team && !this.#mayBeAdk(request.message);
    const view = (task: Task) => this.#viewOrBrief(task, request.configuration?.historyLength);
    yield* streamTask(watched, view, { answersMessage: true, bare, repeatsAnswer });
  }

  async *resubscribe({ id }: A2A.SubscribeToTaskRequest): AsyncGenerator<A2A.StreamResponse, void, undefined> {
    const { sender, signal, version, team } = this.call;
    // In 0.3 a status that waits for a reply is `final`, and so ends a stream.
    const interests = { ...this.#interests(team), afterReply: version === "1.0" };
    const watched = await this.tasks.subscribe(sender, id, interests, signal);
    if (version === "1.0" && isFinal(watched.task.state)) {
      throw new BradkError(
        "unsupported",
        `The task is ${watched.task.state}, so there is nothing to subscribe to. Get it instead.`,
      );
    }
    yield* streamTask(watched, (task) => this.#view(task), { repeatsAnswer: !team });
  }

  async getTask({ id, historyLength }: A2A.GetTaskRequest): Promise<A2A.Task> {
    const { sender, team } = this.call;
    const task = await (team ? this.tasks.peek(sender, id) : this.tasks.get(sender, id));
    return encodeTask(await this.#view(task, historyLength));
  }

  async cancelTask({ id }: A2A.CancelTaskRequest): Promise<A2A.Task> {
    return encodeTask(await this.#viewOrBrief(await this.tasks.cancel(this.call.sender, id)));
  }

  async listTasks(request: A2A.ListTasksRequest): Promise<A2A.ListTasksResponse> {
    const limit = request.pageSize || 50;
    const states = Object.keys(STATES).filter(
      (state): state is Task["state"] => Reflect.get(STATES, state) === request.status,
    );
    const { tasks, total, more } = await this.tasks.list(this.call.sender, {
      contextId: request.contextId || undefined,
      states: states.length > 0 ? states : undefined,
      updatedSince: request.statusTimestampAfter ? Date.parse(request.statusTimestampAfter) : undefined,
      after: request.pageToken ? readPageToken(request.pageToken, "params.pageToken") : undefined,
      limit,
    });
    const shown = request.includeArtifacts ? tasks : tasks.map((task) => ({ ...task, answer: undefined }));
    const page = await this.tasks.page(shown, request.historyLength, (bytes) => this.#hold(bytes));
    const last = more || page.length < tasks.length ? page.at(-1) : undefined;
    return {
      tasks: page.map(encodeTask),
      nextPageToken: last ? pageTokenOf(last) : "",
      pageSize: limit,
      totalSize: total,
    };
  }

  /** For a request that only reads, and so may be refused while too much is loaded. */
  #view(task: Task, historyLength?: number): Promise<TaskView> {
    this.#hold(bytesToView(task, historyLength));
    return this.tasks.view(task, historyLength);
  }

  /** For one that has changed the task, and must be answered. While too much is loaded, it gets no history. */
  #viewOrBrief(task: Task, historyLength?: number): Promise<TaskView> {
    return this.tasks.view(task, this.call.hold(bytesToView(task, historyLength)) ? 0 : historyLength);
  }

  #hold(bytes: number): void {
    const refusal = this.call.hold(bytes);
    if (refusal) throw refusal;
  }

  /** A 0.3 caller gets no tokens, because the Python kit takes the first artifact event for the whole answer. */
  #interests(team: boolean): Interests {
    return { status: true, usage: team, tokens: this.call.version === "1.0", activity: this.call.inspect };
  }

  /**
   * The Python kit's caller hangs up at the first artifact event and takes that for the whole answer, so it must not get
   * chunks. Nothing but httpx's default User-Agent tells it from others.
   */
  get #mayBePythonKit(): boolean {
    return this.call.userAgent?.startsWith("python-httpx/") ?? false;
  }

  /** Google's ADK keeps every text of a stream, so it must get the answer once. In Python it too has only httpx's name. */
  #mayBeAdk(message?: A2A.Message): boolean {
    return message?.metadata?.adk_app_name !== undefined || (this.#mayBePythonKit && this.call.version === "1.0");
  }

  #submission({ message, metadata, configuration }: A2A.SendMessageRequest, liveTokens: boolean): Submission {
    if (!message) throw new BradkError("invalid_input", "params.message is missing.");
    const { messageId, contextId, taskId, referenceTaskIds, extensions } = message;
    this.deps.card.checkExtensions([...this.call.extensions, ...extensions]);
    const pushConfig = configuration?.taskPushNotificationConfig;
    const webhook = pushConfig && this.decodeWebhook(pushConfig);
    return {
      // The Python kit sends its trace in the metadata alone.
      sender: { ...this.call.sender, trace: this.call.sender.trace ?? traceIn(message.metadata ?? {}) },
      contextId: contextId || undefined,
      taskId: taskId || undefined,
      liveTokens,
      amend: webhook && ((task) => withWebhook(task, webhook)),
      message: {
        messageId,
        parts: message.parts.map(decodePart),
        metadata: metadata ? { ...metadata, ...message.metadata } : message.metadata,
        ...(referenceTaskIds.length > 0 && { referenceTaskIds }),
        ...(extensions.length > 0 && { extensions }),
      },
    };
  }
}
