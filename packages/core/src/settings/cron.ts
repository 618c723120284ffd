import { Cron } from "croner";
import { messageOf } from "../errors.js";

/** When a schedule fires. */
interface Times {
  cron: string;
  timezone: string;
}

/** Returns the function that gives a schedule's first tick after a time, or Infinity if it has none. */
export function ticksOf({ cron, timezone }: Times): (after: number) => number {
  const pattern = new Cron(cron, { timezone, mode: "5-or-6-parts" });
  return (after) => pattern.nextRun(new Date(after))?.getTime() ?? Infinity;
}

/** What is wrong with a schedule's times, if anything. */
export function problemWithTimes(times: Times): { path: [keyof Times]; message: string } | undefined {
  try {
    new Intl.DateTimeFormat("en", { timeZone: times.timezone });
  } catch {
    return { path: ["timezone"], message: "is not a time zone. Use a name such as UTC or Europe/Paris" };
  }
  try {
    return ticksOf(times)(Date.now()) < Infinity ? undefined : { path: ["cron"], message: "will never fire" };
  } catch (error) {
    const cause = messageOf(error).replace(/^CronPattern: |\.$/g, "");
    return { path: ["cron"], message: `is not a cron expression, such as "*/5 * * * *" (${cause})` };
  }
}
