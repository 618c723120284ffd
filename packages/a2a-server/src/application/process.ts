import { BradkError, type Logger } from "@bradk/core";
import { errorWithoutSecrets } from "./logger.js";

/** Prints why the agent did not start, and exits. Only an error that is not ours comes with its stack. */
export function exitOnFailure(error: unknown): never {
  console.error(BradkError.is(error) ? error.message : errorWithoutSecrets(error, process.env));
  process.exit(1);
}

/** Ties an agent that is starting to this process's signals and exit. */
export async function runAsProcess<Agent extends { close(): Promise<void> }>(
  starting: Promise<Agent>,
  logger: Logger,
): Promise<Agent> {
  let agent: Agent | undefined;
  let askedAt: number | undefined;
  const shutDown = (signal: string) => {
    // npm and watchers pass on a signal that the terminal has sent already, so only a later one means "now".
    if (askedAt !== undefined && Date.now() - askedAt < 1000) return;
    if (askedAt !== undefined || !agent) process.exit(agent ? 1 : 0);
    askedAt = Date.now();
    logger.info({ signal }, "Shutting down once the running tasks have finished. Send the signal again to stop now.");
    agent.close().then(() => process.exit(0), exitOnFailure);
  };
  process.on("SIGTERM", shutDown).on("SIGINT", shutDown);
  agent = await starting.catch(exitOnFailure);
  process.on("unhandledRejection", (error) =>
    logger.error({ err: error }, "A promise was rejected and nothing handled it."),
  );
  return agent;
}
