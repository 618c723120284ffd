import { randomUUID } from "node:crypto";
import { Role, type SendMessageRequest } from "@a2a-js/sdk";
import { type AgentCard, BradkError, type Part } from "@bradk/core";
import {
  type AgentConnection,
  type Allowance,
  FIND_METHOD,
  GRANT_METHOD,
  messageMetadata,
  type RemoteMessage,
  type RemoteUpdate,
  shareToWire,
  TEAM_EXTENSION,
} from "@bradk/core/spi";
import { z } from "zod";
import { type Discovery, discover } from "./card.js";
import { Contact } from "./contact.js";
import { agentFetch, Outage } from "./http.js";
import { toWirePart } from "./parts.js";
import { isWaiting, stateOf, TaskReader } from "./task-reader.js";
import { TaskWatch } from "./task-watch.js";
import { refusalOf, transportFor } from "./transport.js";

/** A message for a remote agent. Without `messageId` it gets a new one, and without `contextId` a new conversation. */
export interface A2AMessage extends Partial<RemoteMessage> {
  parts: Part[];
}

/** News of a remote task. */
export interface A2AUpdate extends RemoteUpdate {
  /** Live text of the answer, `offset` characters into it. Offset 0 starts it afresh; the last update has it whole. */
  chunk?: { text: string; offset: number };
}

/** Options of one request. */
export interface A2ARequestOptions {
  /** On top of the connection's own. */
  headers?: Record<string, string>;
  /** Stops watching. It does not cancel the task. */
  signal?: AbortSignal;
  /** Whether updates carry the answer's `chunk`s as they are written. */
  live?: boolean;
}

/** A connection to an A2A agent. It holds no socket of its own, and any number of calls may share it. */
export interface A2AConnection extends AgentConnection {
  readonly protocolVersion: "0.3" | "1.0";
  readonly binding: "JSONRPC" | "HTTP+JSON";
  /** Where requests go: the path that the card names, on the origin that you gave. */
  readonly endpoint: URL;
  /** The tenant that the card names for that endpoint, or "". */
  readonly tenant: string;
  /** Yields updates, the last of which is not `working`, and throws if contact is lost for good. */
  send(message: A2AMessage, options?: A2ARequestOptions): AsyncIterable<A2AUpdate>;
  /** As `send`, for a task that exists already. */
  follow(taskId: string, options?: A2ARequestOptions): AsyncIterable<A2AUpdate>;
  /**
   * Resolves with the task's last state, or with undefined if the agent does not know the task. It rejects if the agent
   * met an error and the task is still open.
   */
  cancel(taskId: string, options?: A2ARequestOptions): Promise<A2AUpdate | undefined>;
}

interface Settings {
  headers: Record<string, string>;
  timeoutMs: number;
}

/** How long an aborted send still waits for the id of its task. */
const LINGER_MS = 2000;
const REMEMBERED_QUESTIONS = 10_000;
/** Task not found, not cancelable, and unsupported operation: how an agent says that a task is over. */
const TASK_IS_OVER = [-32001, -32002, -32004];
const rpcReply = z.object({
  jsonrpc: z.string(),
  result: z.object({ task_id: z.string().optional() }).optional().catch(undefined),
  error: z.object({ code: z.number(), message: z.string() }).optional(),
});

/** Reads the card, in one attempt. */
export async function openConnection(url: URL, settings: Settings, signal?: AbortSignal): Promise<A2AConnection> {
  const contact = new Contact(`The agent at ${url.origin}`, settings.timeoutMs);
  try {
    const stop = signal ? AbortSignal.any([signal, contact.signal]) : contact.signal;
    return new Connection(await discover(url, agentFetch({ headers: settings.headers, signal: stop })), settings);
  } catch (cause) {
    if (!(cause instanceof Outage)) throw cause;
    throw new BradkError("dependency_unreachable", `The card at ${url.origin} could not be read: ${cause.message}.`, {
      cause,
    });
  } finally {
    contact.stop();
  }
}

class Connection implements A2AConnection {
  readonly name: string;
  readonly card: AgentCard;
  readonly protocolVersion: Discovery["version"];
  readonly binding: Discovery["binding"];
  readonly grant: AgentConnection["grant"];
  readonly find: AgentConnection["find"];
  // Private in earnest, so that logging a connection shows no header.
  readonly #agent: Discovery;
  readonly #settings: Settings;
  readonly #calls = new Set<Contact>();
  /** The id of the message in which each waiting task asked its question. */
  readonly #questions = new Map<string, string | undefined>();

  constructor(agent: Discovery, settings: Settings) {
    this.#agent = agent;
    this.#settings = settings;
    this.name = agent.card.name;
    this.card = agent.card;
    this.protocolVersion = agent.version;
    this.binding = agent.binding;
    this.grant = agent.team && agent.binding === "JSONRPC" ? this.#grant.bind(this) : undefined;
    this.find = this.grant && this.#find.bind(this);
  }

  get endpoint(): URL {
    return new URL(this.#agent.endpoint);
  }

  get tenant(): string {
    return this.#agent.tenant;
  }

  send(message: A2AMessage, options: A2ARequestOptions = {}): AsyncIterable<A2AUpdate> {
    const { replyTo } = message;
    const answers = replyTo && { messageId: this.#questions.get(replyTo.taskId ?? "") };
    // A supervisor's run ends without waiting for this call, and only the id lets it cancel what it has started.
    const patient = this.#agent.team && message.terms !== undefined && !replyTo;
    return this.#updates(options, (watch) => watch.send(this.#requestFor(message, options), answers), patient);
  }

  follow(taskId: string, options: A2ARequestOptions = {}): AsyncIterable<A2AUpdate> {
    return this.#updates(options, (watch) => watch.follow(taskId));
  }

  cancel(id: string, options: A2ARequestOptions = {}): Promise<A2AUpdate | undefined> {
    const { tenant } = this.#agent;
    this.#questions.delete(id);
    return this.#request(options, async (fetch) => {
      const transport = await transportFor(this.#agent, fetch);
      try {
        const task = await transport.cancelTask({ id, tenant, metadata: undefined }).catch(async (error) => {
          const refusal = refusalOf(error);
          if (!refusal) throw error;
          const task = await transport.getTask({ id, tenant, historyLength: 0 });
          const open = stateOf(task.status) === "working" || isWaiting(task.status);
          // Unlike an agent that will never cancel this task, one that failed to is worth another try.
          if (!open || refusal.kind !== "other") return task;
          throw new BradkError("remote_error", `${this.name} did not cancel the task: ${refusal.message}`);
        });
        return new TaskReader(this.#agent).snapshot(task);
      } catch (error) {
        if (refusalOf(error)?.kind === "not_found") return undefined;
        throw error;
      }
    });
  }

  async close(): Promise<void> {
    for (const call of this.#calls)
      call.stop(new BradkError("remote_error", `The connection to ${this.name} was closed.`));
  }

  async #grant(id: string, share: Allowance, options: A2ARequestOptions): Promise<void> {
    await this.#callTeam(GRANT_METHOD, { id, share: shareToWire(share) }, "take its share of the budget", options);
  }

  async #find(message_id: string, options: A2ARequestOptions): Promise<string | undefined> {
    return (await this.#callTeam(FIND_METHOD, { message_id }, "say which task took the message", options))?.task_id;
  }

  /** Calls a method of the team extension. */
  #callTeam(method: string, params: object, what: string, options: A2ARequestOptions) {
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
    return this.#request(options, async (fetch) => {
      const headers = { "content-type": "application/json" };
      const response = await fetch(this.#agent.endpoint, { method: "POST", headers, body });
      const reply = rpcReply.safeParse(await response.json().catch(() => undefined)).data;
      if (reply && (!reply.error || TASK_IS_OVER.includes(reply.error.code))) return reply.result;
      const why = reply?.error?.message ?? `HTTP ${response.status}`;
      throw new BradkError("remote_error", `${this.name} did not ${what}: ${why}`);
    });
  }

  #requestFor(message: A2AMessage, options: A2ARequestOptions): SendMessageRequest {
    const { parts, messageId = randomUUID(), contextId = "", replyTo, terms } = message;
    const headers = new Headers(options.headers);
    // The Python kit looks for the trace in the metadata.
    const trace = [...headers].filter(([name]) => name === "traceparent" || name === "tracestate");
    const metadata = terms
      ? messageMetadata({ parts, messageId, contextId, replyTo, terms })
      : replyTo?.questionId && { interrupt: { id: replyTo.questionId } };
    return {
      tenant: this.#agent.tenant,
      configuration: undefined,
      metadata: undefined,
      message: {
        messageId,
        contextId,
        taskId: replyTo?.taskId ?? "",
        role: Role.ROLE_USER,
        parts: parts.map(toWirePart),
        metadata: { ...Object.fromEntries(trace), ...metadata },
        extensions: this.#agent.team && terms ? [TEAM_EXTENSION] : [],
        referenceTaskIds: [],
      },
    };
  }

  #begin(options: A2ARequestOptions) {
    options.signal?.throwIfAborted();
    const { version, team } = this.#agent;
    const headers = new Headers(this.#settings.headers);
    for (const [name, value] of Object.entries(options.headers ?? {})) headers.set(name, value);
    headers.set("a2a-version", version);
    if (team) headers.append("a2a-extensions", TEAM_EXTENSION);
    const contact = new Contact(this.name, this.#settings.timeoutMs);
    this.#calls.add(contact);
    const { signal } = contact;
    const fetch = agentFetch({ headers: Object.fromEntries(headers), signal, onStreamData: () => contact.heard() });
    const end = () => {
      this.#calls.delete(contact);
      contact.stop();
    };
    return { contact, fetch, end };
  }

  /** One request that is safe to repeat. */
  async #request<T>(options: A2ARequestOptions, request: (fetch: typeof globalThis.fetch) => Promise<T>): Promise<T> {
    const { contact, fetch, end } = this.#begin(options);
    const onAbort = () => contact.stop(options.signal?.reason);
    options.signal?.addEventListener("abort", onAbort);
    try {
      return await contact.persist(() => request(fetch));
    } finally {
      options.signal?.removeEventListener("abort", onAbort);
      end();
    }
  }

  /** An aborted call that is `patient` waits for the id of its task until contact is lost. */
  async *#updates(options: A2ARequestOptions, start: (watch: TaskWatch) => AsyncIterable<A2AUpdate>, patient = false) {
    const { signal, live } = options;
    const { contact, fetch, end } = this.#begin(options);
    const reader = new TaskReader(this.#agent, live);
    let watch: TaskWatch | undefined;
    let linger: NodeJS.Timeout | undefined;
    const onAbort = () => {
      const stop = () => contact.stop(signal?.reason);
      if (!watch?.sending || reader.taskId) stop();
      else if (!patient) linger = setTimeout(stop, LINGER_MS);
    };
    signal?.addEventListener("abort", onAbort);
    try {
      watch = new TaskWatch(this.#agent, await transportFor(this.#agent, fetch), contact, reader, signal);
      for await (const update of start(watch)) {
        if (update.state !== "working") this.#remember(update, reader.statusMessageId);
        contact.held = true;
        yield update;
        if (update.state !== "working") return;
        signal?.throwIfAborted();
        contact.held = false;
        contact.heard();
      }
    } catch (error) {
      throw signal?.aborted ? signal.reason : error;
    } finally {
      signal?.removeEventListener("abort", onAbort);
      clearTimeout(linger);
      end();
    }
  }

  #remember({ taskId, state }: A2AUpdate, messageId: string | undefined): void {
    if (!taskId || this.#agent.team) return;
    this.#questions.delete(taskId);
    if (state === "input-required" || state === "auth-required") this.#questions.set(taskId, messageId);
    const [oldest] = this.#questions.keys();
    if (oldest && this.#questions.size > REMEMBERED_QUESTIONS) this.#questions.delete(oldest);
  }
}
