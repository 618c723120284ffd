import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import type { TaskView, TestClient } from "@bradk/testing";
import type { Role } from "../rig/team.js";
import type { Audit } from "./audit.js";
import { jobOf } from "./jobs.js";
import { attempt, POLL_MS, persist } from "./patience.js";

/** What every caller of a run works with. */
export interface Scene {
  clients: Record<Role, TestClient>;
  audit: Audit;
  giveUp: AbortSignal;
}

/** One task, and what its caller last saw of it. Without `task`, its message has not been acknowledged. */
export interface Errand {
  message: string;
  role: Role;
  isScheduled?: boolean;
  task?: TaskView;
}

export const hasEnded = ({ task }: Errand): boolean =>
  ["completed", "failed", "canceled", "rejected"].includes(task?.state ?? "");

/** A patient caller: resends its message until it is acknowledged, approves each question, and waits for the end. */
export async function seeThrough({ clients, audit, giveUp }: Scene, errand: Errand): Promise<void> {
  const { message, role } = errand;
  const [client, job] = [clients[role], jobOf(message)];
  const messageId = randomUUID();
  const advance = (signal: AbortSignal): Promise<TaskView> => {
    const { task } = errand;
    const options = { blocking: false, signal };
    if (!task) return client.send(message, { ...options, messageId });
    if (!task.question?.id) return client.get(task.id);
    audit.approving(job, task.question.id);
    // Whether or not the reply arrived, the task says what to do next.
    return client.reply(task, "yes", options).catch(() => client.get(task.id));
  };
  while (!giveUp.aborted && !hasEnded(errand)) {
    errand.task = (await attempt(advance)) ?? errand.task;
    if (errand.task) audit.waits.shown(job, errand.task);
    if (!hasEnded(errand)) await delay(POLL_MS);
  }
  audit.ended(message, errand.task, role, errand.isScheduled);
  if (role === "worker" || errand.task?.state !== "completed") return;
  const below = await persist(() => clients.worker.get(audit.workerTaskOf(job) ?? ""), giveUp);
  if (below) audit.billed(job, errand.task, below);
}
