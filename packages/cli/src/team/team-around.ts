import { basename, dirname, resolve } from "node:path";
import { memberFileIn } from "@bradk/a2a-server/startup";
import { readTeam, type Team } from "@bradk/a2a-server/team";
import { entryFileIn } from "../process/agent-command.js";

/** The team that lists the agent in `directory`, and that agent's name. A project that starts by itself has none. */
export async function teamAround(directory: string): Promise<{ team: Team; name: string } | undefined> {
  const [parent, name] = [dirname(resolve(directory)), basename(resolve(directory))];
  if (basename(parent) !== "agents" || !memberFileIn(directory, "agent") || entryFileIn(directory)) return undefined;
  const team = await readTeam(dirname(parent));
  return team?.members.some((member) => member.kind === "agent" && member.name === name) ? { team, name } : undefined;
}
