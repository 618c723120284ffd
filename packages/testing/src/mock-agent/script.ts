/** A message as the mock agent received it. */
export interface MockAgentMessage {
  /** Its text parts, one to a line. */
  text: string;
  /** Its parts, as they were on the wire. */
  parts: unknown[];
  messageId: string;
  /** The caller's, or one that the mock made up. */
  contextId: string;
  /** Set on a reply. */
  taskId?: string;
  /** The message's own metadata. */
  metadata: Record<string, unknown>;
  /** Lower-case HTTP headers. */
  headers: Record<string, string>;
}

/** The states that a step can put a task in. */
export type MockAgentState =
  "working" | "input-required" | "auth-required" | "completed" | "failed" | "rejected" | "canceled";

/** One thing that the mock agent does. `metadata` goes on the event, and is merged into the task's. */
export type MockAgentStep =
  | { state: MockAgentState; text?: string; metadata?: object; messageMetadata?: object }
  /** A string is one text part; a list is parts as they go on the wire. */
  | { artifact: string | object[]; id?: string; append?: boolean; lastChunk?: boolean; metadata?: object }
  /** As the first step: a bare message, with no task. */
  | { message: string }
  /** A JSON-RPC error in place of the next event. */
  | { error: { code: number; message: string; data?: unknown } }
  /** Ends the open streams, by breaking the connection or as valid HTTP. The task goes on. */
  | { close: "cut" | "clean" }
  /** Waits for this many milliseconds, or for the promise. */
  | { wait: number | Promise<unknown> };

/** What to do with each message. A string is an answer. Streams close after the last step. */
export type MockAgentScript = (message: MockAgentMessage) => string | MockAgentStep[];

/** A request that the mock agent received. */
export interface MockAgentRequest {
  /** `card`, `send`, `stream`, `get`, `subscribe` or `cancel`; any other JSON-RPC method by its own name. */
  operation: string;
  path: string;
  /** Lower-case HTTP headers. */
  headers: Record<string, string>;
  /** The JSON-RPC params, or in HTTP+JSON the body and the task id. */
  params: Record<string, unknown>;
}

/** Options of {@link startMockAgent}. */
export interface MockAgentOptions {
  /** Default: "Mock Agent". */
  name?: string;
  /** Default: "1.0". "2.0" speaks 1.0 under that label, as the Python kit does. */
  version?: "0.3" | "1.0" | "2.0";
  /** Default: "JSONRPC". HTTP+JSON is served for 1.0 only. */
  binding?: "JSONRPC" | "HTTP+JSON";
  /** Default: true. */
  streaming?: boolean;
  /** Fields that replace the card's own. */
  card?: object;
  /** Default: "/.well-known/agent-card.json". */
  cardPath?: string;
  /** Where it takes requests. Default: "/". */
  path?: string;
  /** How often a stream gets a comment. Default: never. */
  keepAliveMs?: number;
  /** Default: any free port. */
  port?: number;
  /** May answer in the agent's place, never answer (`hang`), or break the connection (`drop`). */
  intercept?(
    request: MockAgentRequest,
  ): { status: number; headers?: Record<string, string>; body?: string } | "drop" | "hang" | undefined;
}
