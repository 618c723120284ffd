import type { Environment } from "@bradk/core";
import type { Member } from "./members.js";
import { hasTokens } from "./tokens.js";

const NO_LLM = `No MODEL is set, so the agents are running on a few built-in rules. They are NOT an LLM.
To use one, set MODEL and that provider's key in the environment or in apps/network-team/.env (see .env.example).

`;

/** What the team prints once every member is listening. Of the tokens, it shows only those in `made`. */
export function welcome(urls: Record<Member, string>, env: Environment, made: Environment): string {
  const url = urls.supervisor.replace(/\/$/, "");
  const start = `\n${env.MODEL ? "" : NO_LLM}The supervisor is at ${url}.`;
  if (!hasTokens(env)) return `${start} It runs solo: there is no auth, and whoever asks also approves.\n`;

  const as = (variable: string) => `BRADK_TOKEN=${made[variable] ?? `$${variable}`} npm run -s bradk --`;
  return `${start} Try these in another terminal, from the repository's root.

The engineer asks for a fix:
  ${as("ENGINEER_TOKEN")} chat ${url} "Fix cell-2"

The lead finds it in the inbox, and approves it by the two ids that are shown there:
  ${as("LEAD_TOKEN")} inbox ${url}
  ${as("LEAD_TOKEN")} inbox ${url} approve TASK --question QUESTION

To see a rollback proposed after the wait, approve a bad edit instead:
  ${as("LEAD_TOKEN")} inbox ${url} approve TASK --question QUESTION --arguments '{"cell":"cell-2","setting":"tilt","value":12}'

Ops sees every task, and the network knows who asked and who approved:
  ${as("OPS_TOKEN")} tasks ${url} list
  curl ${new URL("/audit", urls.network)}

The console takes the same tokens: ${url}/bradk/console
`;
}
