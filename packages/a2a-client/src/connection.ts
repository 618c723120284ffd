import type { Part } from "@bradk/core";
import type { AgentConnection, RemoteMessage, RemoteUpdate } from "@bradk/core/spi";

/** A message for a remote agent. Without `messageId` it gets a new one, and without `contextId` a new conversation. */
export interface A2AMessage extends Partial<RemoteMessage> {
  parts: Part[];
  metadata?: Record<string, unknown>;
}

/** A message of a task, from either side. */
export interface A2ATaskMessage {
  id: string;
  role: "user" | "agent";
  parts: Part[];
}

/** One artifact of an answer, with its chunks put together. `parts` are its data and files. */
export interface A2AArtifact {
  id: string;
  text: string;
  parts: Part[];
}

/** What lies behind an update. */
export interface A2AInspection {
  /** The event or task as A2A 1.0 writes it, whichever version the agent speaks. */
  event: unknown;
  /** The status's message, or the message that the event is. */
  message?: A2ATaskMessage;
  /** The time of the status, in milliseconds since the epoch. */
  at?: number;
  /** Set when the event is the whole task. */
  history?: A2ATaskMessage[];
  /** The answer so far. Absent if it is as before, or only has the update's `chunk` added to its last artifact. */
  artifacts?: A2AArtifact[];
  /** True once the stream of a send has ended before its task did, so that events may have been missed. */
  incomplete: boolean;
}

/** News of a remote task. */
export interface A2AUpdate extends RemoteUpdate {
  /** Live text of the answer, `offset` characters into it. Offset 0 starts it afresh; the last update has it whole. */
  chunk?: { text: string; offset: number };
  /** With the option `inspect`. Absent when no event stands behind the update. */
  inspection?: A2AInspection;
}

/** Options of one request. */
export interface A2ARequestOptions {
  /** On top of the connection's own. */
  headers?: Record<string, string>;
  /** Stops watching. It does not cancel the task. */
  signal?: AbortSignal;
  /** Whether updates carry the answer's `chunk`s as they are written. */
  live?: boolean;
  /**
   * For tools that show or check what an agent does. Updates are `live` and carry their `inspection`, a bradk agent in
   * dev mode reports its activity, and an outage or a JSON-RPC error is thrown at once.
   */
  inspect?: boolean;
}

/** A connection to an A2A agent. It holds no socket of its own, and any number of calls may share it. */
export interface A2AConnection extends AgentConnection {
  /** The card's, until the agent turns out to speak the other. */
  readonly protocolVersion: "0.3" | "1.0";
  readonly binding: "JSONRPC" | "HTTP+JSON";
  /** Where requests go: the path that the card names, under the prefix and on the origin that you gave. */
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
  /**
   * Asks for a task that cannot exist, which starts nothing. Resolves with a warning if the agent is not as its card
   * says, and rejects if it refuses the caller or does not answer in A2A.
   */
  probe(options?: A2ARequestOptions): Promise<string | undefined>;
  /** The state of the caller's latest 50 tasks. It rejects if the agent does not list them, as in A2A 0.3. */
  list(options?: A2ARequestOptions): Promise<A2AUpdate[]>;
}
