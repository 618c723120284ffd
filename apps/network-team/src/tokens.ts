import { randomBytes } from "node:crypto";
import type { Environment } from "@bradk/core";

/** A new random token for each caller, under the variable that the agents' config.yaml files read. */
export function newTokens() {
  const token = () => randomBytes(16).toString("hex");
  return { ENGINEER_TOKEN: token(), LEAD_TOKEN: token(), OPS_TOKEN: token(), SUPERVISOR_TOKEN: token() };
}

/** Whether any caller has a token. If none has, the team runs solo: with no auth, and whoever asks also approves. */
export function hasTokens(env: Environment): boolean {
  return Object.keys(newTokens()).some((name) => env[name]);
}
