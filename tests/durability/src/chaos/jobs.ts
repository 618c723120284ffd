import { WAITS } from "../rig/waits.js";

/** The tools that a caller's job may ask for. None has two deadlines, so a deadline that a caller is shown is that one's. */
export const JOBS = [
  "apply_config",
  "read_kpi apply_config",
  "apply_config read_kpi",
  "apply_config sleep read_kpi",
  "read_kpi time_out",
  // An event that counted twice would be taken by the second tool, in place of its own.
  "take_event take_event",
  "take_event apply_config take_event",
  "sleep_and_take_event take_event",
];

/** Each agent has this schedule. Its task outlasts several ticks, which have to be skipped. */
export const SCHEDULE = { name: "watch", cron: "* * * * * *", message: "tick sleep" };
export const TICK_MS = 1000;

/** The job that a call or a message belongs to. */
export const jobOf = (text: string): string => text.split(/[. ]/)[0] ?? "";

/** The names of the calls that take a message's events, in order. */
export function eventTakersOf(message: string): string[] {
  const [job, ...tools] = message.split(" ");
  return tools.flatMap((tool, round) => (WAITS[tool]?.takesEvent ? `${job}.worker.${2 * round + 1}` : []));
}
