import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import type { TaskView, TestClient } from "@bradk/testing";
import type { Audit } from "./audit.js";

const POLL_MS = 500;
const REQUEST_TIMEOUT_MS = 5000;

/** A patient caller: resends its message until it is acknowledged, approves each question, and waits for the end. */
export async function seeThrough(
  client: TestClient,
  message: string,
  audit: Audit,
  giveUp: AbortSignal,
): Promise<void> {
  const [job = ""] = message.split(" ");
  const messageId = randomUUID();
  let task: TaskView | undefined;
  const advance = (): Promise<TaskView> => {
    const options = { blocking: false, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) };
    if (!task) return client.send(message, { ...options, messageId });
    if (!task.question?.id) return client.get(task.id);
    audit.approving(job, task.question.id);
    const { id } = task;
    // Whether or not the reply arrived, the task says what to do next.
    return client.reply(task, "yes", options).catch(() => client.get(id));
  };
  while (!giveUp.aborted && !["completed", "failed", "canceled", "rejected"].includes(task?.state ?? "")) {
    // A frozen replica answers nothing.
    const timeout = delay(2 * REQUEST_TIMEOUT_MS, undefined, { ref: false });
    task = (await Promise.race([advance().catch(() => undefined), timeout])) ?? task;
    await delay(POLL_MS);
  }
  audit.ended(message, task);
}
