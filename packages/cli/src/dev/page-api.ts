// What the playground's server and its page say to each other. The page is bundled, so this holds types only.
import type { A2AUpdate } from "@bradk/a2a-client";
import type { AgentCard } from "@bradk/core";
import type { Activity } from "../activity.js";

/** An inspected update of a task. A bare message counts as a completed task, with the message's id. */
export interface PageUpdate extends A2AUpdate {
  taskId: string;
  activity?: Activity;
}

/** The body of `POST /api/call`. The response has one `ResponseLine` of JSON to a line. */
export type PageCall =
  | { action: "send"; contextId?: string; taskId?: string; questionId?: string; text?: string; resume?: unknown }
  | { action: "follow" | "cancel"; taskId: string }
  | { action: "list" };

export type ResponseLine = PageUpdate | { error: string };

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
  address: string;
  protocol: string;
  card: AgentCard;
  /** Only from a bradk agent in dev mode. */
  mermaid?: string;
}
