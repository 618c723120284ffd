import { fileURLToPath } from "node:url";

/** The path of a file among the fixtures. */
export const fixturePath = (name: string): string => fileURLToPath(new URL(`../fixtures/${name}`, import.meta.url));

/** The schema that a Postgres fixture was dumped from. A test puts its own in that place. */
export const FIXTURE_SCHEMA = "bradk_fixture";

/** What every fixture holds, by conversation. */
export const FIXTURE = {
  finished: { message: "finished read_kpi", messageId: "the-message-of-the-finished-task" },
  conversation: ["first", "second read_kpi"],
  waiting: "waiting read_kpi apply_config",
  /** It was cut short in its tool. */
  running: "running read_kpi",
};

/** Ten years, in seconds: the longest that the config allows. */
export const DECADE = 315_360_000;
