/** What the process's exit code means. docs/cli.md lists them for script writers. */
export const EXIT = {
  ok: 0,
  /** The command ran, and a task, a check or a case did not succeed. */
  failed: 1,
  /** The command could not do its work: bad arguments, a bad file, an agent out of reach. */
  unusable: 2,
  /** The task waits for an answer. */
  waiting: 3,
  interrupted: 130,
} as const;
