// What the /bradk routes answer. docs/protocols.md specifies it.

export interface Me {
  name: string | null;
  roles: string[];
}

export interface Paged<Item> {
  items: Item[];
  next?: string;
}

export interface WireUsage {
  input_tokens: number;
  output_tokens: number;
  total_tokens: number;
  inference_time: number;
  cost?: number;
}

export interface TaskSummary {
  task_id: string;
  context_id: string;
  state:
    | "submitted"
    | "working"
    | "input-required"
    | "auth-required"
    | "completed"
    | "failed"
    | "rejected"
    | "canceled";
  caller: string | null;
  requester: string | null;
  query?: string;
  status?: string;
  created_at: string;
  updated_at: string;
  waiting?: { kind: string; until?: string; events?: { name: string }[]; agents?: string[] };
  error?: { code: string };
  usage_total: WireUsage;
  cost_total?: number;
  retry_of?: string | null;
  retried_as?: string | null;
}

/** A call that waits for approval. */
export interface ProposedCall {
  tool: string;
  arguments?: unknown;
  editable?: boolean;
  schema?: Record<string, unknown>;
}

export interface WireQuestion {
  id: string;
  text: string;
  response_schema?: Record<string, unknown>;
  by?: string;
  approval?: ProposedCall;
  value?: unknown;
  expires_at?: string;
}

export interface InboxItem {
  task_id: string;
  requester: string | null;
  asked_at: string;
  question?: WireQuestion;
}

export interface Verdict {
  question_id: string;
  tool: string;
  arguments: unknown;
  proposed_arguments?: unknown;
  verdict: "approved" | "refused" | "expired" | "canceled";
  by: string | null;
  role?: string;
  reason?: string;
  outcome?: "succeeded" | "failed" | "unknown" | "not-run";
  at: string;
}

export interface TaskDetail extends TaskSummary {
  answer?: string | null;
  answer_data?: unknown[];
  question?: WireQuestion | null;
  approvals?: Verdict[];
  usage_by_agent: Record<string, WireUsage | null>;
  usage_by_model: Record<string, WireUsage>;
  tool_calls_total: number;
  cost_unpriced?: { models: string[]; agents: string[] };
  may: { answer: boolean; cancel: boolean; retry: boolean };
}

export interface Entry {
  id: string;
  parent_id: string | null;
  agent: string;
  task_id: string;
  kind: "node" | "model" | "tool" | "agent" | "step" | "question" | "wait";
  name: string;
  status: "running" | "waiting" | "succeeded" | "failed" | "refused" | "stopped" | "expired";
  started_at: string;
  ended_at: string | null;
  /** For a node, the names of the nodes from the root graph down to it. */
  path?: string[];
  usage?: WireUsage;
  provider?: string;
  input?: unknown;
  output?: unknown;
  content_omitted?: boolean;
  error?: { message: string; stack?: string };
  reason?: string;
  by?: string;
  role?: string;
  until?: string;
}

export interface Timeline {
  entries: Entry[];
  content: boolean;
  error?: { code: string; message: string; cause?: string; stack?: string };
  truncated?: boolean;
}

export const taskPath = (id: string) => `bradk/tasks/${encodeURIComponent(id)}`;
export const isActive = (state: string) => state === "submitted" || state === "working";
export const isAsking = (state: string) => state === "input-required" || state === "auth-required";
