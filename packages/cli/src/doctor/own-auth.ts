import { messageOf } from "@bradk/core/spi";
import { entryFileIn } from "../process/agent-command.js";
import type { Verdict } from "./finding.js";

/**
 * Runs a check whose outcome depends on an `authenticate` hook, which only the project's code can give. A fault that
 * such a hook would fix is a warning where there is code, since the doctor does not load it.
 */
export async function unlessCodeAuthenticates(
  directory: string,
  check: (authenticate?: () => undefined) => Promise<Verdict>,
): Promise<Verdict> {
  try {
    return await check();
  } catch (error) {
    if (!entryFileIn(directory)) throw error;
    await check(() => undefined);
    return {
      status: "warn",
      message: `Unless the code gives an authenticate hook, the start fails. ${messageOf(error)}`,
    };
  }
}
