// What the playground's page and `bradk dev` say to each other, beyond the agent's own /bradk routes.
import type { AgentCard, Part } from "@bradk/core";
import type { RemoteUpdate } from "@bradk/core/spi";

/** What the person sends: text, data or both, or else a form's answer to a question. */
export interface PageMessage {
  text?: string;
  data?: unknown;
  resume?: unknown;
}

/** The body of `POST /api/call`. The response has one `ResponseLine` of JSON to a line. */
export type PageCall =
  | ({ action: "send"; contextId?: string; taskId?: string; questionId?: string } & PageMessage)
  | { action: "follow" | "cancel"; taskId: string }
  | { action: "list" };

/** One line of the response to a `PageCall`. */
export type ResponseLine = PageUpdate | { error: string };

/** A message of a task, from either side. */
export interface TaskMessage {
  id: string;
  role: "user" | "agent";
  parts: Part[];
}

/** One artifact of an answer. `parts` are its data and files. */
export interface Artifact {
  id: string;
  text: string;
  parts: Part[];
}

/** An inspected update from `@bradk/a2a-client`. A bare message counts as a completed task, with the message's id. */
export interface PageUpdate extends RemoteUpdate {
  taskId: string;
  chunk?: { text: string };
  inspection?: { event: unknown; message?: TaskMessage; at?: number; history?: TaskMessage[]; artifacts?: Artifact[] };
}

/** What `GET /api/agent` answers. */
export interface AgentStatus {
  /** `refused` is an agent that wants another credential, and `unready` one that says it takes no work. */
  state: "starting" | "ready" | "refused" | "unready" | "down";
  /** Changes each time the agent is found afresh. */
  revision: number;
  /** Why it is not ready. */
  problem?: string;
  /** As it was last seen. */
  agent?: AgentInfo;
}

/** The playground's agent. */
export interface AgentInfo {
  name: string;
  address: string;
  protocol: string;
  card: AgentCard;
  /** The JSON Schema of what it takes, if its card has one. */
  inputSchema?: Record<string, unknown>;
  /** Whether it has the /bradk routes. */
  hasRoutes: boolean;
  /** Only from a bradk agent in dev mode. */
  graph?: GraphShape;
}

/** A graph's nodes by name, and its edges. */
export interface GraphShape {
  nodes: string[];
  edges: { source: string; target: string; conditional?: boolean; label?: string }[];
}
