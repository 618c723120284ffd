import { messageOf } from "@bradk/core/spi";

/** What one check found. A fault's message says how to fix it. */
export interface Finding {
  check: string;
  /** In a team, whom it is about. */
  member?: string;
  /** `fail` would stop the agent from starting or answering; `warn` would not. */
  status: "ok" | "warn" | "fail" | "skipped";
  message: string;
}

/** What a check returns: the good news, or something else. */
export type Verdict = string | Omit<Finding, "check">;

/** Runs a check. What it throws is a fault. */
export async function examine(check: string, run: () => Verdict | Promise<Verdict>): Promise<Finding> {
  try {
    const verdict = await run();
    return typeof verdict === "string" ? { check, status: "ok", message: verdict } : { check, ...verdict };
  } catch (error) {
    return { check, status: "fail", message: messageOf(error) };
  }
}
