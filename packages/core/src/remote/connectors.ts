import type { BaseMessage } from "@langchain/core/messages";
import type { StructuredToolInterface } from "@langchain/core/tools";
import type { Logger } from "../logger.js";
import type { Part } from "../parts.js";
import type { McpServerSettings, RemoteAgentSettings } from "../settings/settings.js";
import type { RemoteMessage, RemoteUpdate } from "../team/messages.js";
import type { TimelineEntry } from "../team/timeline-wire.js";
import type { Allowance } from "../usage/budget.js";

/** An A2A agent card, as JSON. Only the fields that every version has are spelt out. */
export interface AgentCard {
  name: string;
  description: string;
  skills: { id: string; name: string; description: string; tags: string[]; examples?: string[] }[];
  [field: string]: unknown;
}

/** What a connector gets besides the entry. */
export interface ConnectOptions {
  /** Aborts when the attempt is given up. It says nothing about the connection once that is made. */
  signal: AbortSignal;
  logger: Logger;
  /** The folder of the config file, where a `command` runs. */
  directory: string;
}

/** Lets `AgentConfig` reach MCP servers or remote agents. Each method makes one attempt, and rejects if it fails. */
export interface Connector {
  mcpServer?(server: McpServerSettings, options: ConnectOptions): Promise<McpConnection>;
  a2aAgent?(agent: RemoteAgentSettings, options: ConnectOptions): Promise<AgentConnection>;
  mcpAgent?(agent: RemoteAgentSettings, options: ConnectOptions): Promise<AgentConnection>;
}

/** A connection reconnects by itself until it is closed. */
export interface Connection {
  /** The official name. */
  readonly name: string;
  /** Resolves if the other side answers now, in one try that starts nothing. It keeps the dependency's health current. */
  ping?(signal: AbortSignal): Promise<void>;
  close(): Promise<void>;
}

/** A prompt that an MCP server offers. */
export interface McpPrompt {
  name: string;
  description?: string;
  arguments?: { name: string; description?: string; required?: boolean }[];
}

/** A resource that an MCP server offers. */
export interface McpResource {
  uri: string;
  name: string;
  description?: string;
  mimeType?: string;
}

/** What an MCP server offers besides its tools. */
export interface McpServer {
  /** The official name. */
  readonly name: string;
  /** What the server tells a model about using it. */
  readonly instructions?: string;
  listPrompts(): Promise<McpPrompt[]>;
  getPrompt(name: string, args?: Record<string, string>): Promise<BaseMessage[]>;
  listResources(): Promise<McpResource[]>;
  readResource(uri: string): Promise<Part[]>;
}

/** What an MCP server says of one of its tools. Nothing checks that it is true. */
export interface ToolHints {
  title?: string;
  readOnlyHint?: boolean;
  destructiveHint?: boolean;
  idempotentHint?: boolean;
  openWorldHint?: boolean;
}

/** One tool of an MCP server. */
export interface McpToolOffer {
  name: string;
  hints?: ToolHints;
  /** Makes it a LangChain tool, under the name that the model is to see. */
  as(name: string): StructuredToolInterface;
}

/** A connection to an MCP server. */
export interface McpConnection extends Connection, McpServer {
  /** The server's tools now. It is asked before each call too, so it should keep its list. */
  listTools(): Promise<McpToolOffer[]>;
}

/** Options of one request. */
export interface RequestOptions {
  /** On top of the entry's own. */
  headers: Record<string, string>;
  signal?: AbortSignal;
}

/** A connection to a remote agent. */
export interface AgentConnection extends Connection {
  readonly card: AgentCard;
  /** Reads `card` again, in one try. */
  refreshCard?(signal: AbortSignal): Promise<void>;
  /**
   * Yields updates, the last of which is not `working`, and throws if contact is lost for good. If the signal aborts
   * before the task's id is known it still tries to yield that id, so that the task can be cancelled.
   */
  send(message: RemoteMessage, options: RequestOptions): AsyncIterable<RemoteUpdate>;
  /** As `send`, for a task that has already taken the message. */
  follow?(taskId: string, options: RequestOptions): AsyncIterable<RemoteUpdate>;
  /** Resolves with the task's last state; also when it had ended already or is unknown there. */
  cancel?(taskId: string, options: RequestOptions): Promise<RemoteUpdate | undefined>;
  /** The id of the task that a message of ours started, or undefined if none has yet. Only bradk's agents have it. */
  find?(messageId: string, options: RequestOptions): Promise<string | undefined>;
  /** How the task stands, in one try. Only bradk's agents have it, and a task of theirs that sleeps is not followed. */
  peek?(taskId: string, options: RequestOptions): Promise<RemoteUpdate>;
  /** The task's timeline, in one try. */
  timeline?(taskId: string, content: boolean, options: RequestOptions): Promise<TimelineEntry[]>;
  /** Sends the task an event, once for each `key`. It throws `invalid_input` for one that the task refuses. */
  sendEvent?(
    taskId: string,
    event: { name: string; data: unknown; key: string },
    options: RequestOptions,
  ): Promise<void>;
  /** Checks the agent without starting anything. Resolves with a warning if it is not as its card says. */
  probe?(options: RequestOptions): Promise<string | undefined>;
  /** Sets the task's share. Present only when the agent keeps to shares. */
  grant?(taskId: string, share: Allowance, options: RequestOptions): Promise<void>;
}
