import type { Logger } from "../logger.js";
import type { AgentInput } from "../parts.js";
import type { RemoteUpdate } from "../team/messages.js";
import type { TimelineEntry } from "../team/timeline-wire.js";
import type { AgentCard } from "./connectors.js";

/** A task as an endpoint reports it. */
export interface EndpointUpdate extends Pick<RemoteUpdate, "state" | "text" | "parts"> {
  taskId: string;
  contextId: string;
  metadata: Record<string, unknown>;
}

/** What a second protocol needs in order to serve an agent through the same task lifecycle as A2A. */
export interface AgentEndpoint {
  card: AgentCard;
  logger: Logger;
  /** How often a quiet stream shows a sign of life. */
  keepAliveMs: number;
  /**
   * Starts a task, or answers the one that waits in the conversation, for the caller who made this request. Yields
   * progress and then the state that is not `working`; only a resend can begin with that one. `metadata` is what A2A
   * would report with it. Aborting `signal` only stops watching. It throws a `BradkError` when the message is refused.
   */
  send(
    message: AgentInput & { contextId?: string; taskId?: string },
    signal: AbortSignal,
  ): AsyncIterable<EndpointUpdate>;
  /** How a task of this caller's stands now. */
  peek(taskId: string): Promise<EndpointUpdate>;
  timeline(taskId: string, content: boolean): Promise<{ entries: TimelineEntry[] }>;
  /** Sends a task of this caller's an event, once for each `key`. */
  sendEvent(taskId: string, event: { name: string; data: unknown; key: string }): Promise<void>;
  /** Cancels a task of this caller's, and returns its last metadata. */
  cancel(taskId: string): Promise<Record<string, unknown>>;
  /** Cancels the task that this caller started under `messageId`, on whichever replica; does nothing if there is none. */
  cancelMessage(messageId: string): Promise<void>;
  /** The id of the task that took the message with this id. */
  find(messageId: string): Promise<string | undefined>;
}
