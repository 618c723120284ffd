import type { TaskView } from "@bradk/testing";
import { z } from "zod";
import type { Exchange } from "./recorder.js";

/** How a query can end. Only the last is bradk's doing. */
export const OUTCOMES = ["pass", "wrong answer", "clean failure", "kit fault"] as const;

/** How a query ended, and why. */
export interface Verdict {
  outcome: (typeof OUTCOMES)[number];
  reason?: string;
}

const Failed = z.object({ error: z.object({ code: z.string() }) });
const CLEAN_CODES = [
  "model_error",
  "model_output",
  "model_timeout",
  "model_truncated",
  "context_overflow",
  "budget_exceeded",
];
/** What llama.cpp and OpenAI say when the model, and not the request, is at fault. */
const MODELS_FAULT = /context[ _](size|length|window)|failed to parse input|does not match the expected/i;

/** Judges a task that has ended. `check` says what is wrong with a completed one. */
export function judge(task: TaskView, exchanges: Exchange[], check: () => string | undefined): Verdict {
  const refused = exchanges.find(({ status = 0, response }) => status >= 400 && !MODELS_FAULT.test(response));
  if (refused) return { outcome: "kit fault", reason: `HTTP ${refused.status}: ${refused.response.slice(0, 200)}` };
  if (task.state === "completed") {
    const reason = check();
    return { outcome: reason ? "wrong answer" : "pass", reason };
  }
  const code = Failed.safeParse(task.metadata).data?.error.code ?? task.state;
  // The supervisor passes on a worker's failure in words, under a code of its own.
  const clean = CLEAN_CODES.includes(code) || /Monitoring Agent.*\bThe (model|message)\b/.test(task.statusText);
  return { outcome: clean ? "clean failure" : "kit fault", reason: `${code}: ${task.statusText}` };
}
