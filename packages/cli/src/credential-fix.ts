import { BradkError } from "@bradk/core";

/** Throws the error again. If it is an agent's refusal of this command, it then says how to give a credential. */
export function withCredentialFix(error: unknown): never {
  if (!BradkError.is(error, "unauthorized")) throw error;
  const fix = "Set BRADK_TOKEN to a token that it takes, or give --header.";
  throw new BradkError(error.code, `${error.message} ${fix}`, { cause: error });
}
