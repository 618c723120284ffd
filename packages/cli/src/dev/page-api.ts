// What the playground's server and its page say to each other. The page imports only the types.
import type { A2AUpdate } from "@bradk/a2a-client";
import type { AgentCard } from "@bradk/core";
import { z } from "zod";
import type { Activity } from "../activity.js";

/** An inspected update of a task. A bare message counts as a completed task, with the message's id. */
export interface PageUpdate extends A2AUpdate {
  taskId: string;
  activity?: Activity;
}

const optional = z.string().optional();
const message = { contextId: optional, taskId: optional, questionId: optional, text: optional };

/** The body of `POST /api/call`. The response has one `ResponseLine` of JSON to a line. */
export const pageCall = z.discriminatedUnion("action", [
  z
    .object({ action: z.literal("send"), ...message, resume: z.unknown().optional() })
    .refine(({ text, resume }) => text !== undefined || resume !== undefined),
  z.object({ action: z.enum(["follow", "cancel"]), taskId: z.string() }),
  z.object({ action: z.literal("list") }),
]);

export type PageCall = z.output<typeof pageCall>;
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
