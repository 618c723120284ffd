// What the playground's server and its page say to each other. The page is bundled, so this holds types only.
// It repeats a few of core's, because importing those would bring Node's globals into the page's type check.

/** A piece of a message or an answer. A file has `bytes` in base64, or a `url`. */
export type Piece =
  | { kind: "text"; text: string }
  | { kind: "data"; data: unknown }
  | { kind: "file"; name: string; bytes?: string; url?: string };

export interface ChatMessage {
  id: string;
  role: "user" | "agent";
  parts: Piece[];
}

export interface Question {
  id?: string;
  schema?: Record<string, unknown>;
  approval?: { tool: string; arguments?: unknown };
}

export interface Tokens {
  inputTokens: number;
  outputTokens: number;
  totalTokens: number;
  inferenceTime: number;
}

export interface Bill {
  total: Tokens;
  byAgent: Record<string, Tokens | null>;
  byModel: Record<string, Tokens>;
  toolCalls?: number;
  cost?: number;
  /** What `cost` leaves out. */
  unpriced?: { models: string[]; agents: string[] };
}

/** The start or end of a node, or of a call to a model, a tool or a remote agent. */
export interface Activity {
  type: string;
  phase: "start" | "end";
  id: string;
  parentId?: string;
  name: string;
  at: number;
  input?: unknown;
  output?: unknown;
  error?: string;
  paused?: boolean;
}

/** One A2A event or task, read for the page. A bare message counts as a completed task. */
export interface Update {
  taskId: string;
  contextId: string;
  /** In 0.3's spelling, such as `input-required`. */
  state?: string;
  at?: number;
  /** Absent when the event only repeats it. */
  status?: ChatMessage;
  question?: Question;
  errorCode?: string;
  /** Set when this is the whole task. Its artifacts then replace those known so far. */
  history?: ChatMessage[];
  artifacts?: { id: string; parts: Piece[]; append?: boolean }[];
  /** The whole task so far. An agent that reports only what each event cost gives `spent` instead. */
  bill?: Bill;
  spent?: Tokens;
  activity?: Activity;
  /** The event as A2A 1.0 writes it. Absent when the agent sent none, and the state was inferred. */
  raw?: unknown;
}

/** The body of `POST /api/call`. The response has one `Line` of JSON to a line. */
export type Call =
  | { action: "send"; contextId?: string; taskId?: string; questionId?: string; text?: string; resume?: unknown }
  | { action: "follow" | "cancel"; taskId: string }
  | { action: "list" };

export type Line = Update | { error: string };

/** What `GET /api/agent` answers. */
export interface AgentStatus {
  state: "starting" | "ready" | "down";
  /** Changes each time the agent is found afresh. */
  revision: number;
  /** Why it is down. */
  problem?: string;
  /** As it was last seen. */
  agent?: AgentInfo;
}

export interface AgentInfo {
  name: string;
  description: string;
  skills: { name: string; description: string; examples: string[] }[];
  address: string;
  protocol: string;
  card: unknown;
  /** Only from a bradk agent in dev mode. */
  mermaid?: string;
}
