import { json } from "node:stream/consumers";
import type { A2AConnection } from "@bradk/a2a-client";
import { sendRequest } from "@bradk/core/spi";
import { z } from "zod";

const TIMEOUT_MS = 10_000;
const allowed = z.object({ may: z.object({ answer: z.literal(true) }) });

/** Whether the agent says that this caller may answer the task's open question. Only it knows the caller's roles. */
export async function mayAnswer({ endpoint }: A2AConnection, taskId: string, headers: Record<string, string>) {
  const url = new URL(endpoint);
  url.pathname = url.pathname.replace(/\/*$/, `/bradk/tasks/${encodeURIComponent(taskId)}`);
  return sendRequest(url, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) })
    .then(async ({ body }) => allowed.safeParse(await json(body)).success)
    .catch(() => false);
}
