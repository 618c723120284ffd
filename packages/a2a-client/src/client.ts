import { randomUUID } from "node:crypto";
import { ListTasksRequest, type Message, Role } from "@a2a-js/sdk";
import { type AgentCard, BradkError } from "@bradk/core";
import {
  type AgentConnection,
  ConnectionMonitor,
  EVENT_METHOD,
  FIND_METHOD,
  GRANT_METHOD,
  isWaiting,
  mergeHeaders,
  messageMetadata,
  Outage,
  shareToWire,
  TEAM_EXTENSION,
  TIMELINE_METHOD,
  type TlsFiles,
  wireTimeline,
} from "@bradk/core/spi";
import { z } from "zod";
import { adkReply } from "./adk.js";
import { type Discovery, discover } from "./card.js";
import type { A2AConnection, A2AMessage, A2ARequestOptions, A2AUpdate } from "./connection.js";
import { agentFetch } from "./http.js";
import { encodePart } from "./parts.js";
import { type Channel, Routes } from "./routes.js";
import { stateOf, TaskReader } from "./task-reader.js";
import { TaskWatch } from "./task-watch.js";
import { refusalOf } from "./transport.js";

interface Settings {
  headers: Record<string, string>;
  tls?: TlsFiles;
  timeoutMs: number;
}

type CallOptions = A2ARequestOptions & { lingerMs?(): number };

/** How long an aborted send still waits for the id of its task. */
const LINGER_MS = 2000;
const LISTED_TASKS = 50;
const REMEMBERED_QUESTIONS = 10_000;
/** Task not found, not cancelable, and unsupported operation: how an agent says that a task is over. */
const TASK_IS_OVER = [-32001, -32002, -32004];
const INVALID_PARAMS = -32602;
const rpcReply = z.object({
  jsonrpc: z.string(),
  result: z.looseObject({ task_id: z.string().optional() }).optional().catch(undefined),
  error: z.object({ code: z.number(), message: z.string() }).optional(),
});

function monitorFor(agent: string, timeoutMs: number, { signal, inspect, lingerMs }: CallOptions): ConnectionMonitor {
  const monitor: ConnectionMonitor = new ConnectionMonitor({
    timeoutMs,
    signal,
    lingerMs,
    timeoutError(cause) {
      const why = cause instanceof Outage ? `: ${cause.message}` : "";
      const message = `${agent} did not answer for ${monitor.timeoutMs / 1000} s${why}.`;
      return new BradkError("dependency_unreachable", message, { cause });
    },
    shouldRetry(cause) {
      const { retryAfterMs } = cause;
      if (retryAfterMs === 0 || retryAfterMs < monitor.timeoutMs - monitor.silentMs) return !inspect;
      const wait = `${Math.ceil(retryAfterMs / 1000)} s`;
      throw new BradkError("overloaded", `${agent} asks for a wait of ${wait}, past its timeout: ${cause.message}.`, {
        cause,
      });
    },
  });
  return monitor;
}

/** An outage that was not waited out, as the error that a caller gets. Any other error stays as it is. */
function unreachable(what: string, cause: unknown): unknown {
  if (!(cause instanceof Outage)) return cause;
  return new BradkError("dependency_unreachable", `${what}: ${cause.message}.`, { cause });
}

/** The connection that `connectA2A` makes. */
export class A2AClient implements A2AConnection {
  readonly name: string;
  card: AgentCard;
  readonly binding: Discovery["binding"];
  readonly tenant: string;
  readonly grant: AgentConnection["grant"];
  readonly find: AgentConnection["find"];
  readonly timeline: AgentConnection["timeline"];
  readonly peek: AgentConnection["peek"];
  readonly sendEvent: AgentConnection["sendEvent"];
  // These are # fields, so that logging a connection shows no header.
  readonly #agent: Discovery;
  readonly #url: URL;
  readonly #routes: Routes;
  readonly #settings: Settings;
  readonly #calls = new Set<ConnectionMonitor>();
  /** The id of the message in which each waiting task asked its question. */
  readonly #questions = new Map<string, string | undefined>();

  constructor(agent: Discovery, settings: Settings, url: URL) {
    this.#url = url;
    this.#agent = agent;
    this.#settings = settings;
    this.name = agent.card.name;
    this.card = agent.card;
    this.#routes = new Routes(agent);
    this.binding = agent.binding;
    this.tenant = agent.tenant;
    if (!agent.team || agent.binding !== "JSONRPC") return;
    this.grant = async (id, share, options) => {
      await this.#callTeam(GRANT_METHOD, { id, share: shareToWire(share) }, "take its share of the budget", options);
    };
    this.find = async (message_id, options) =>
      (await this.#callTeam(FIND_METHOD, { message_id }, "say which task took the message", options))?.task_id;
    this.sendEvent = async (task_id, event, options) => {
      await this.#callTeam(EVENT_METHOD, { task_id, ...event }, "take the event", options);
    };
    this.timeline = async (task_id, content, options) =>
      wireTimeline.parse(
        await this.#callTeam(TIMELINE_METHOD, { task_id, content }, "give its timeline", { ...options, inspect: true }),
      );
    this.peek = (id, options) => this.#peek(id, options);
  }

  async refreshCard(signal: AbortSignal): Promise<void> {
    this.card = (await discover(this.#url, agentFetch(this.#settings, signal))).card;
  }

  /** Reads the card, in one attempt. */
  static async open(url: URL, settings: Settings, signal?: AbortSignal): Promise<A2AClient> {
    const monitor = monitorFor(`The agent at ${url.origin}`, settings.timeoutMs, { signal });
    try {
      return new A2AClient(await discover(url, agentFetch(settings, monitor.signal)), settings, url);
    } catch (error) {
      monitor.signal.throwIfAborted();
      throw unreachable(`The card at ${url.origin} could not be read`, error);
    } finally {
      monitor.stop();
    }
  }

  get endpoint(): URL {
    return new URL(this.#routes.current.endpoint);
  }

  get protocolVersion(): Discovery["version"] {
    return this.#routes.current.version;
  }

  async probe(options: A2ARequestOptions = {}): Promise<string | undefined> {
    const { tenant, version, endpoints } = this.#agent;
    const { monitor, channel, end } = this.#begin(options);
    let failure: unknown;
    try {
      await channel.request((transport) => transport.getTask({ id: randomUUID(), tenant, historyLength: 0 }));
    } catch (error) {
      monitor.signal.throwIfAborted();
      if (BradkError.is(error)) throw error;
      failure = error;
    } finally {
      end();
    }
    // Some servers answer HTTP 500 about a task that they do not know.
    if (failure instanceof Outage && failure.mayHaveArrived)
      return `It could not be asked for a task: ${failure.message}.`;
    if (failure instanceof Outage) throw unreachable(`${this.name} did not answer`, failure);
    // In HTTP+JSON, a bare 404 may be about the task.
    if (!this.#routes.isFound && this.binding === "JSONRPC") {
      const tried = endpoints.map(({ pathname }) => pathname).join(" or ");
      const message = `${this.name} has a card, but does not answer in A2A at ${tried}.`;
      throw new BradkError("remote_error", message, { cause: failure });
    }
    const isUnderstood = this.#routes.isFound && (!failure || refusalOf(failure)?.isOfVersion === false);
    if (!isUnderstood) return "It could not be asked for a task, in A2A 1.0 or in 0.3.";
    if (this.protocolVersion === version) return undefined;
    return `Its card says A2A ${version}, but it speaks ${this.protocolVersion}, so that is used. Correct its card.`;
  }

  send(message: A2AMessage, options: A2ARequestOptions = {}): AsyncIterable<A2AUpdate> {
    const { replyTo } = message;
    const answers = replyTo && { messageId: this.#questions.get(replyTo.taskId ?? "") };
    // A supervisor's run ends without waiting for this call, and only the id lets it cancel what it has started.
    const awaitsId = this.#agent.team && message.terms !== undefined && !replyTo;
    return this.#updates(options, (watch) => watch.send(this.#encode(message, options), answers), awaitsId);
  }

  follow(taskId: string, options: A2ARequestOptions = {}): AsyncIterable<A2AUpdate> {
    return this.#updates(options, (watch) => watch.follow(taskId));
  }

  async cancel(id: string, options: A2ARequestOptions = {}): Promise<A2AUpdate | undefined> {
    const { tenant } = this.#agent;
    this.#questions.delete(id);
    const cancelTask = ({ request }: Channel) =>
      request((transport) => transport.cancelTask({ id, tenant, metadata: undefined })).catch(async (error) => {
        const refusal = refusalOf(error);
        if (!refusal) throw error;
        if (options.inspect) throw new BradkError("remote_error", refusal.message);
        const task = await request((transport) => transport.getTask({ id, tenant, historyLength: 0 }));
        const open = stateOf(task.status) === "working" || isWaiting(stateOf(task.status));
        // Unlike an agent that will never cancel this task, one that failed to is worth another try.
        if (!open || refusal.kind !== "other") return task;
        throw new BradkError("remote_error", `${this.name} did not cancel the task: ${refusal.message}`);
      });
    try {
      return new TaskReader(this.#agent, options).snapshot(await this.#request(options, cancelTask));
    } catch (error) {
      if (refusalOf(error)?.kind === "not_found") return undefined;
      throw error;
    }
  }

  list(options: A2ARequestOptions = {}): Promise<A2AUpdate[]> {
    const request = { tenant: this.tenant, pageSize: LISTED_TASKS, includeArtifacts: true };
    return this.#request(options, async (channel) => {
      const listed = channel.request((transport) => transport.listTasks(ListTasksRequest.fromJSON(request)));
      const { tasks } = await listed.catch((cause) => {
        if (cause instanceof Outage || BradkError.is(cause)) throw cause;
        throw new BradkError("unsupported", `${this.name} does not list its tasks.`, { cause });
      });
      return tasks.map((task) => new TaskReader(this.#agent, options).snapshot(task));
    });
  }

  async close(): Promise<void> {
    for (const call of this.#calls)
      call.stop(new BradkError("remote_error", `The connection to ${this.name} was closed.`));
  }

  async #peek(id: string, options: A2ARequestOptions): Promise<A2AUpdate> {
    const { channel, end } = this.#begin(options);
    try {
      const task = await channel.request((transport) =>
        transport.getTask({ id, tenant: this.tenant, historyLength: 0 }),
      );
      return new TaskReader(this.#agent, options).snapshot(task);
    } catch (error) {
      if (refusalOf(error)?.kind === "not_found")
        throw new BradkError("not_found", `${this.name} does not know the task.`);
      throw unreachable(`${this.name} did not answer`, error);
    } finally {
      end();
    }
  }

  /** Calls a method of the team extension. */
  #callTeam(method: string, params: object, what: string, options: A2ARequestOptions) {
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
    const call = async (post: (body: string) => Promise<Response>) => {
      const response = await post(body);
      const reply = rpcReply.safeParse(await response.json().catch(() => undefined)).data;
      if (reply && (!reply.error || TASK_IS_OVER.includes(reply.error.code))) return reply.result;
      const why = reply?.error?.message ?? `HTTP ${response.status}`;
      const code = reply?.error?.code === INVALID_PARAMS ? "invalid_input" : "remote_error";
      throw new BradkError(code, `${this.name} did not ${what}: ${why}`);
    };
    return this.#request(options, (channel) => channel.request((_transport, post) => call(post)));
  }

  #encode(message: A2AMessage, options: A2ARequestOptions): Message {
    const { parts, messageId = randomUUID(), contextId = "", replyTo, terms } = message;
    const headers = new Headers(options.headers);
    // The Python kit looks for the trace in the metadata.
    const trace = [...headers].filter(([name]) => name === "traceparent" || name === "tracestate");
    const metadata = terms
      ? messageMetadata({ parts, messageId, contextId, replyTo, terms }, this.#agent.team)
      : replyTo?.questionId && { interrupt: { id: replyTo.questionId } };
    return {
      messageId,
      contextId,
      taskId: replyTo?.taskId ?? "",
      role: Role.ROLE_USER,
      parts: adkReply(parts, replyTo?.questionId).map(encodePart),
      metadata: { ...Object.fromEntries(trace), ...message.metadata, ...metadata },
      extensions: this.#agent.team && terms ? [TEAM_EXTENSION] : [],
      referenceTaskIds: [],
    };
  }

  /** Starts a call. `end` must follow. */
  #begin(options: CallOptions) {
    const own = options.inspect ? { "bradk-inspect": "1" } : undefined;
    const headers = new Headers(mergeHeaders(this.#settings.headers, options.headers, own));
    if (this.#agent.team) headers.append("a2a-extensions", TEAM_EXTENSION);
    const monitor = monitorFor(this.name, this.#settings.timeoutMs, options);
    this.#calls.add(monitor);
    const end = () => {
      this.#calls.delete(monitor);
      monitor.stop();
    };
    const fetch = agentFetch({ ...this.#settings, headers }, monitor.signal, () => monitor.heard());
    return { monitor, channel: this.#routes.channel(fetch), end };
  }

  /** One request that is safe to repeat. */
  async #request<T>(options: A2ARequestOptions, send: (channel: Channel) => Promise<T>) {
    const { monitor, channel, end } = this.#begin(options);
    return monitor
      .retry(() => send(channel))
      .catch((error) => Promise.reject(unreachable(`${this.name} did not answer`, error)))
      .finally(end);
  }

  /** With `awaitsId`, an aborted call waits for the id of its task until it times out. */
  async *#updates(options: A2ARequestOptions, start: (watch: TaskWatch) => AsyncIterable<A2AUpdate>, awaitsId = false) {
    const { signal } = options;
    const reader = new TaskReader(this.#agent, options);
    let watch: TaskWatch | undefined;
    const waitForIdMs = awaitsId ? Infinity : LINGER_MS;
    const lingerMs = () => (watch?.sending && !reader.taskId ? waitForIdMs : 0);
    const { monitor, channel, end } = this.#begin({ ...options, lingerMs });
    try {
      watch = new TaskWatch(this.#agent, channel, monitor, reader, options);
      for await (let update of start(watch)) {
        if (update.state !== "working") {
          this.#remember(update, reader.statusMessageId);
          update = await watch.withHistory(update);
        }
        monitor.paused = true;
        yield update;
        if (update.state !== "working") return;
        signal?.throwIfAborted();
        monitor.paused = false;
        monitor.heard();
      }
    } catch (error) {
      throw signal?.aborted ? signal.reason : unreachable(`${this.name} did not answer`, error);
    } finally {
      end();
    }
  }

  #remember({ taskId, state }: A2AUpdate, messageId: string | undefined): void {
    if (!taskId || this.#agent.team) return;
    this.#questions.delete(taskId);
    if (isWaiting(state)) this.#questions.set(taskId, messageId);
    const [oldest] = this.#questions.keys();
    if (oldest && this.#questions.size > REMEMBERED_QUESTIONS) this.#questions.delete(oldest);
  }
}
