import { newTokens, type Team } from "@bradk/a2a-server/team";
import type { Environment } from "@bradk/core";

/** Who is in a team. It tells an agent that was never called from a misspelt one. */
export interface Roster {
  /** The official names, by folder. An agent whose files cannot be read is left out. */
  agents: Record<string, string>;
  /** The official names of all that the first agent can call. Undefined if one is not known. */
  workers: string[] | undefined;
}

/** Reads each agent's config and card, as its start would. A mistake in one is for that start to report. */
export async function rosterOf(team: Team, given: Environment): Promise<Roster> {
  const { checkCard, loadConfig } = await import("@bradk/a2a-server/startup");
  const env = { ...given, ...newTokens(team, given), LOG_LEVEL: "silent" };
  const names = new Map<string, string>();
  let called: string[] | undefined;
  for (const { name, directory } of team.members.filter(({ kind }) => kind === "agent")) {
    // The hook stands in for one in the agent's code, which the card may count on.
    const options = { directory, env, member: { team, name }, authenticate: () => undefined };
    const config = await loadConfig(options).catch(() => undefined);
    const card = config && (await checkCard(options, config).catch(() => undefined));
    if (card) names.set(name, card.name);
    if (name === team.entry) called = config?.settings.remoteAgents.map((worker) => worker.name);
  }
  const workers = called?.flatMap((name) => names.get(name) ?? []);
  return { agents: Object.fromEntries(names), workers: workers?.length === called?.length ? workers : undefined };
}
