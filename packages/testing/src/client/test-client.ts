import { setTimeout as sleep } from "node:timers/promises";
import { EventSourceParserStream } from "eventsource-parser/stream";
import { A2A_METHODS } from "../wire/a2a-methods.js";
import { parseJson } from "../wire/json.js";
import { TaskTimeline, type WireTask, type WireTimeline } from "./task-timeline.js";
import { type TaskState, type TaskView, taskViewer, type WireResult } from "./task-view.js";

/** Options of a {@link TestClient}. */
export interface TestClientOptions {
  /** The A2A version to speak. Default `"1.0"`. */
  version?: "0.3" | "1.0";
  /** Sent as a bearer token. */
  token?: string;
  /** Sent with every request. */
  headers?: Record<string, string>;
  /**
   * The team's agents, as short names for their official ones. A {@link TaskTimeline} takes either name, and can then
   * tell an agent that was never called from a misspelt one.
   */
  agents?: Record<string, string>;
}

/** A message's content: text, one data part, a `{"resume": value}` data part, or a list of text and data parts. */
export type MessageInput = string | { data: unknown } | { resume: unknown } | ({ text: string } | { data: unknown })[];

/** Options for sending a message. */
export interface SendOptions {
  /** The conversation to go on with. Default: a new one. */
  contextId?: string;
  /** The waiting task that this message answers. */
  taskId?: string;
  /** Default: a new UUID. */
  messageId?: string;
  /** The message's metadata. */
  metadata?: Record<string, unknown>;
  /** Set to false to get the task back at once, while it runs. */
  blocking?: boolean;
  /** Hangs up. */
  signal?: AbortSignal;
}

/** A JSON-RPC error, or an HTTP response that holds no JSON-RPC result. */
export class RpcError extends Error {
  override readonly name = "RpcError";

  constructor(
    message: string,
    /** The HTTP status. */
    readonly status: number,
    /** The JSON-RPC error code, if the server sent one. */
    readonly code?: number,
    /** The JSON-RPC error's data. */
    readonly data?: unknown,
  ) {
    super(message);
  }
}

type Operation = keyof typeof A2A_METHODS;

const TERMINAL: TaskState[] = ["completed", "canceled", "failed", "rejected"];

/**
 * A small A2A JSON-RPC client for tests. A JSON-RPC error is thrown as an {@link RpcError}.
 *
 * @example
 * const client = new TestClient("http://localhost:9900");
 * const waiting = await client.send("Apply the new config");
 * const done = await client.reply(waiting, { resume: true });
 */
export class TestClient {
  readonly version: "0.3" | "1.0";
  readonly #headers: Record<string, string>;
  readonly #agents: TestClientOptions["agents"];
  #calls = 0;

  constructor(
    readonly url: string,
    { version = "1.0", token, headers, agents }: TestClientOptions = {},
  ) {
    this.version = version;
    this.#agents = agents;
    const authorization = token && { authorization: `Bearer ${token}` };
    this.#headers = { ...(version === "1.0" && { "a2a-version": version }), ...authorization, ...headers };
  }

  /** Sends a message, and waits until its task ends or asks a question. */
  send(input: MessageInput, options: SendOptions = {}): Promise<TaskView> {
    return this.#view("send", this.#params(input, options), options.signal);
  }

  /** Sends a message when iteration starts, and yields the task after each event. Leaving the loop hangs up. */
  stream(input: MessageInput, options: SendOptions = {}): AsyncGenerator<TaskView> {
    return this.#views("stream", this.#params(input, options), options.signal);
  }

  /** Answers a waiting task, echoing the id of its question. */
  reply(task: TaskView, input: MessageInput, options: SendOptions = {}): Promise<TaskView> {
    const id = task.question?.id;
    const metadata = id === undefined ? options.metadata : { interrupt: { id }, ...options.metadata };
    return this.send(input, { taskId: task.id, contextId: task.contextId, ...options, metadata });
  }

  /** Fetches a task. */
  get(taskId: string): Promise<TaskView> {
    return this.#view("get", { id: taskId });
  }

  /** Cancels a task. */
  cancel(taskId: string): Promise<TaskView> {
    return this.#view("cancel", { id: taskId });
  }

  /** Follows a running task, as {@link stream} does. */
  subscribe(taskId: string, options: { signal?: AbortSignal } = {}): AsyncGenerator<TaskView> {
    return this.#views("subscribe", { id: taskId }, options.signal);
  }

  /** Lists the caller's tasks, from every page. It always speaks 1.0, since 0.3 has no such JSON-RPC method. */
  async list({ contextId, state }: { contextId?: string; state?: TaskState } = {}): Promise<TaskView[]> {
    if (this.version !== "1.0") return new TestClient(this.url, { headers: this.#headers }).list({ contextId, state });
    const status = state && `TASK_STATE_${state.toUpperCase().replaceAll("-", "_")}`;
    const views: TaskView[] = [];
    let pageToken: string | undefined;
    do {
      const params = { contextId, status, pageToken, includeArtifacts: true };
      const page = await this.rpc<{ tasks?: WireResult[]; nextPageToken?: string }>("ListTasks", params);
      views.push(...(page.tasks ?? []).map((task) => taskViewer()(task)));
      pageToken = page.nextPageToken;
    } while (pageToken);
    return views;
  }

  /** Polls until the task is in `state`. Fails if it ends in another, or after `timeoutMs` (default 30 s). */
  async waitFor(taskId: string, state: TaskState, { timeoutMs = 30_000 } = {}): Promise<TaskView> {
    const deadline = Date.now() + timeoutMs;
    for (;;) {
      const task = await this.get(taskId);
      if (task.state === state) return task;
      if (TERMINAL.includes(task.state) || Date.now() >= deadline) {
        throw new Error(`Waited for task ${taskId} to be ${state}, but it is ${task.state}. ${task.statusText}`.trim());
      }
      await sleep(20);
    }
  }

  /** Fetches the agent card from under the client's URL. */
  card(): Promise<Record<string, unknown>> {
    return this.#read("/.well-known/agent-card.json");
  }

  /** Reads what a bradk agent and its workers have done in a task so far. Ask as the task's caller, or an operator. */
  async timeline(task: string | { id: string }, { signal }: { signal?: AbortSignal } = {}): Promise<TaskTimeline> {
    const id = typeof task === "string" ? task : task.id;
    if (!id) throw new TypeError("A timeline needs a task or its id. A bare message has none.");
    const path = `/bradk/tasks/${encodeURIComponent(id)}`;
    const init = { signal, redirect: "manual" } as const;
    // The task first: one that had stopped by then has all its calls in the timeline.
    const record = await this.#read<WireTask>(path, init);
    return new TaskTimeline(record, await this.#read<WireTimeline>(`${path}/timeline`, init), this.#agents);
  }

  /** Calls any method that does not stream, and returns its result untouched. */
  async rpc<Result = unknown>(
    method: string,
    params?: unknown,
    options: { signal?: AbortSignal } = {},
  ): Promise<Result> {
    const response = await this.#post(method, params, options.signal);
    return readResult<Result>(await response.text(), response.status);
  }

  async #read<Reply>(path: string, init?: RequestInit): Promise<Reply> {
    const url = this.url.replace(/\/$/, "") + path;
    const response = await fetch(url, { ...init, headers: this.#headers });
    const body = await response.text();
    if (!response.ok) throw new RpcError(`HTTP ${response.status} from ${url}: ${body}`, response.status);
    return JSON.parse(body);
  }

  async #view(operation: Operation, params: unknown, signal?: AbortSignal): Promise<TaskView> {
    return taskViewer()(await this.rpc<WireResult>(A2A_METHODS[operation][this.version], params, { signal }));
  }

  async *#views(operation: Operation, params: unknown, signal?: AbortSignal): AsyncGenerator<TaskView> {
    const view = taskViewer();
    const response = await this.#post(A2A_METHODS[operation][this.version], params, signal);
    if (!response.body || !response.headers.get("content-type")?.includes("text/event-stream")) {
      yield view(readResult(await response.text(), response.status));
      return;
    }
    const events = response.body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
    for await (const { data } of events) yield view(readResult(data, response.status));
  }

  #post(method: string, params: unknown, signal?: AbortSignal): Promise<Response> {
    return fetch(this.url, {
      method: "POST",
      headers: { "content-type": "application/json", ...this.#headers },
      body: JSON.stringify({ jsonrpc: "2.0", id: ++this.#calls, method, params }),
      signal,
    });
  }

  #params(
    input: MessageInput,
    { contextId, taskId, messageId = crypto.randomUUID(), metadata, blocking }: SendOptions,
  ) {
    const parts = partsOf(input);
    const message = { messageId, contextId, taskId, metadata };
    if (this.version === "1.0") {
      const configuration = blocking === undefined ? undefined : { returnImmediately: !blocking };
      return { message: { ...message, role: "ROLE_USER", parts }, configuration };
    }
    const tagged = parts.map((part) => ({ kind: "text" in part ? "text" : "data", ...part }));
    const configuration = blocking === undefined ? undefined : { blocking };
    return { message: { ...message, kind: "message", role: "user", parts: tagged }, configuration };
  }
}

function partsOf(input: MessageInput) {
  if (Array.isArray(input)) return input;
  if (typeof input === "string") return [{ text: input }];
  return [{ data: "data" in input && Object.keys(input).length === 1 ? input.data : input }];
}

function readResult<Result>(json: string, status: number): Result {
  // The type is taken on trust: checking the server is the test's job.
  const { result, error } = (parseJson(json) ?? {}) as { result?: Result; error?: Partial<RpcError> };
  if (error?.message) throw new RpcError(error.message, status, error.code, error.data);
  if (result === undefined) throw new RpcError(`HTTP ${status} with no JSON-RPC result: ${json}`, status);
  return result;
}
