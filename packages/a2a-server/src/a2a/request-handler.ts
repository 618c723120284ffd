import {
  type Task as A2ATask,
  AgentCard,
  type CancelTaskRequest,
  type DeleteTaskPushNotificationConfigRequest,
  type GetTaskPushNotificationConfigRequest,
  type GetTaskRequest,
  type ListTaskPushNotificationConfigsRequest,
  type ListTaskPushNotificationConfigsResponse,
  type ListTasksRequest,
  type ListTasksResponse,
  type SendMessageRequest,
  type SendMessageResult,
  type StreamResponse,
  type SubscribeToTaskRequest,
  type TaskPushNotificationConfig,
} from "@a2a-js/sdk";
import type { A2ARequestHandler } from "@a2a-js/sdk/server";
import { BradkError } from "@bradk/core";
import { isFinal, TEAM_EXTENSION } from "@bradk/core/spi";
import { z } from "zod";
import { checkInputModes } from "../card/input-modes.js";
import { checkExtensions } from "../card/required-extensions.js";
import { traceIn } from "../http/front-door.js";
import { PushConfigs } from "../push/push-configs.js";
import type { ServedAgent } from "../served-agent.js";
import type { Sender, Submission } from "../tasks/admission.js";
import type { Task } from "../tasks/task.js";
import type { Interests } from "../tasks/watcher.js";
import { decodePart, encodeBareMessage, encodeTask, STATES } from "./codec.js";
import { isFromPythonKit } from "./python-kit.js";
import { type OpenStream, streamTask } from "./task-stream.js";

/** The versions of A2A that are served. */
export type Version = "0.3" | "1.0";

/** One HTTP request to an A2A route. */
export interface Call {
  sender: Sender;
  version: Version;
  /** Aborts when the caller hangs up. */
  signal: AbortSignal;
  userAgent?: string;
  /** The URIs that the request's headers name. */
  extensions: string[];
  /** Whether the caller asked for the team extension by header. */
  team: boolean;
  /** Whether the caller gets to see nodes and calls, which only dev mode allows. */
  inspect: boolean;
}

const pageToken = z.tuple([z.int().min(0), z.uuid()]);

/** The SDK's handler interface over our task lifecycle, for one request. */
export class RequestHandler implements A2ARequestHandler {
  constructor(
    private readonly agent: ServedAgent,
    private readonly call: Call,
  ) {}

  async getAgentCard(): Promise<AgentCard> {
    return AgentCard.fromJSON(this.agent.card.for("1.0"));
  }

  async getAuthenticatedExtendedAgentCard(): Promise<AgentCard> {
    return AgentCard.fromJSON(this.agent.card.extended("1.0"));
  }

  async sendMessage(request: SendMessageRequest): Promise<SendMessageResult> {
    const { task, watcher } = await this.agent.tasks.submit(this.#submission(request, false), {}, this.call.signal);
    if (request.configuration?.returnImmediately) watcher.close();
    const last = (await watcher.settled()) ?? task;
    return encodeBareMessage(last) ?? encodeTask(last, request.configuration?.historyLength);
  }

  async *sendMessageStream(request: SendMessageRequest): AsyncGenerator<StreamResponse, void, undefined> {
    yield* streamTask(await this.openSend(request));
  }

  async *resubscribe(request: SubscribeToTaskRequest): AsyncGenerator<StreamResponse, void, undefined> {
    yield* streamTask(await this.openSubscription(request));
  }

  async openSend(request: SendMessageRequest): Promise<OpenStream> {
    const team = this.call.team || request.message?.metadata?.[TEAM_EXTENSION] !== undefined;
    const interests = this.#interests(team);
    interests.tokens &&= !(await isFromPythonKit(this.agent, this.call, request.message));
    const submission = this.#submission(request, interests.tokens === true);
    const watched = await this.agent.tasks.submit(submission, interests, this.call.signal);
    // A calling agent needs the task's id at once, to be able to cancel it.
    const bare =
      !team && watched.task.messages.length === 1 && this.agent.tasks.engine.prefersMessage(submission.message);
    return { ...watched, historyLength: request.configuration?.historyLength, bare };
  }

  async openSubscription({ id }: SubscribeToTaskRequest): Promise<OpenStream> {
    const { sender, signal, version, team } = this.call;
    const watched = await this.agent.tasks.subscribe(sender, id, this.#interests(team), signal);
    if (version === "1.0" && isFinal(watched.task.state)) {
      throw new BradkError(
        "unsupported",
        `The task is ${watched.task.state}, so there is nothing to subscribe to. Get it instead.`,
      );
    }
    return watched;
  }

  async getTask({ id, historyLength }: GetTaskRequest): Promise<A2ATask> {
    return encodeTask(await this.agent.tasks.get(this.call.sender, id), historyLength);
  }

  async cancelTask({ id }: CancelTaskRequest): Promise<A2ATask> {
    return encodeTask(await this.agent.tasks.cancel(this.call.sender, id));
  }

  async listTasks(request: ListTasksRequest): Promise<ListTasksResponse> {
    const limit = request.pageSize || 50;
    const states = Object.keys(STATES).filter(
      (state): state is Task["state"] => Reflect.get(STATES, state) === request.status,
    );
    const { tasks, total } = await this.agent.tasks.list(this.call.sender, {
      contextId: request.contextId || undefined,
      states: states.length > 0 ? states : undefined,
      updatedSince: request.statusTimestampAfter ? Date.parse(request.statusTimestampAfter) : undefined,
      after: request.pageToken ? readPageToken(request.pageToken) : undefined,
      limit: limit + 1,
    });
    const last = tasks.length > limit ? tasks[limit - 1] : undefined;
    return {
      tasks: tasks
        .slice(0, limit)
        .map((task) =>
          encodeTask(request.includeArtifacts ? task : { ...task, answer: undefined }, request.historyLength),
        ),
      nextPageToken: last ? Buffer.from(JSON.stringify([last.updatedAt, last.id])).toString("base64url") : "",
      pageSize: limit,
      totalSize: total,
    };
  }

  async createTaskPushNotificationConfig(config: TaskPushNotificationConfig): Promise<TaskPushNotificationConfig> {
    return this.#push().create(config);
  }

  async getTaskPushNotificationConfig({
    taskId,
    id,
  }: GetTaskPushNotificationConfigRequest): Promise<TaskPushNotificationConfig> {
    return this.#push().get(taskId, id);
  }

  async listTaskPushNotificationConfigs({
    taskId,
  }: ListTaskPushNotificationConfigsRequest): Promise<ListTaskPushNotificationConfigsResponse> {
    return { configs: await this.#push().list(taskId), nextPageToken: "" };
  }

  async deleteTaskPushNotificationConfig({ taskId, id }: DeleteTaskPushNotificationConfigRequest) {
    return this.#push().delete(taskId, id);
  }

  #push(): PushConfigs {
    return new PushConfigs(this.agent, this.call);
  }

  /** A 0.3 caller gets no tokens, because the Python kit takes the first artifact event for the whole answer. */
  #interests(team: boolean): Interests {
    return { status: true, usage: team, tokens: this.call.version === "1.0", activity: this.call.inspect };
  }

  #submission({ message, metadata, configuration }: SendMessageRequest, liveTokens: boolean): Submission {
    if (!message) throw new BradkError("invalid_input", "params.message is missing.");
    const parts = message.parts.map(decodePart);
    checkInputModes(this.agent.card.inputModes, parts);
    const { messageId, contextId, taskId, referenceTaskIds, extensions } = message;
    checkExtensions(this.agent.card.source, [...this.call.extensions, ...extensions]);
    const webhook = configuration?.taskPushNotificationConfig;
    return {
      // The Python kit sends its trace in the metadata alone.
      sender: { ...this.call.sender, trace: this.call.sender.trace ?? traceIn(message.metadata ?? {}) },
      contextId: contextId || undefined,
      taskId: taskId || undefined,
      liveTokens,
      amend: webhook && this.#push().amendment(webhook),
      message: {
        messageId,
        parts,
        metadata: metadata ? { ...metadata, ...message.metadata } : message.metadata,
        ...(referenceTaskIds.length > 0 && { referenceTaskIds }),
        ...(extensions.length > 0 && { extensions }),
      },
    };
  }
}

function readPageToken(token: string): { updatedAt: number; id: string } {
  try {
    const [updatedAt, id] = pageToken.parse(JSON.parse(Buffer.from(token, "base64url").toString()));
    return { updatedAt, id };
  } catch {
    throw new BradkError("invalid_input", "params.pageToken is not one that this agent gave out.");
  }
}
