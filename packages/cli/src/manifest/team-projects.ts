// A team's agents, as far as a manifest needs them.
import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { loadCard } from "@bradk/a2a-server/startup";
import { type Team, type TeamMember, teamVariable } from "@bradk/a2a-server/team";
import { nearPath, readTeam, readTextFile, settingsAsWritten, tokenHolders } from "@bradk/core/runtime";
import { stringify } from "yaml";
import { manifestIn } from "../installation.js";
import { teamAround } from "../team/team-around.js";
import { serviceName } from "./names.js";
import { type Project, projectFrom, readProject } from "./project.js";

async function projectOf(team: Team, member: TeamMember): Promise<Project> {
  const { name, calls } = member;
  const directory = nearPath(member.directory);
  const [configFile, cardFile] = [join(directory, "config.yaml"), join(directory, "agent.json")];
  const shared = settingsAsWritten(
    stringify(team.config.keys),
    `${nearPath(join(team.directory, "team.yaml"))}, config`,
  );
  const own = settingsAsWritten((await readTextFile(configFile, "invalid_config")) ?? "", configFile);
  const written = { ...Object(shared), ...Object(own) };
  const others = [written.remoteAgents ?? []].flat().filter((entry) => !calls.includes(entry?.name));
  const card = existsSync(cardFile) ? await loadCard(cardFile) : { name, version: "" };
  const project = projectFrom(directory, { ...written, remoteAgents: others }, card);
  // The fabric gives the workers their addresses, by these names.
  project.config.remoteAgents.push(...calls.map((worker) => ({ name: worker, url: "" })));

  const { accepted, sends } = tokenHolders({ team, name });
  const tokens = [...accepted, ...(sends ? [name] : [])].map((holder) => teamVariable(team, holder, "TOKEN"));
  const hasManifest = existsSync(join(team.directory, "package.json"));
  const version = (hasManifest && manifestIn(team.directory).version) || "latest";
  const folder = basename(team.directory);
  return {
    ...project,
    variables: [...new Set([...project.variables, ...tokens])],
    team: {
      name: serviceName(folder, `The folder ${folder}`),
      directory: team.directory,
      version,
      hasAuth: accepted.length > 0,
    },
  };
}

/** The agent in `directory`, or each agent of the team there. */
export async function readProjects(directory: string): Promise<Project[]> {
  const whole = await readTeam(directory);
  const { team, name } = whole ? { team: whole, name: undefined } : ((await teamAround(directory)) ?? {});
  if (!team) return [await readProject(directory)];
  const agents = team.members.filter((member) => member.kind === "agent" && member.name === (name ?? member.name));
  return Promise.all(agents.map((agent) => projectOf(team, agent)));
}
