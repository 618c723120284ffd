// A team project is run by its own copy of bradk, so that this package depends on none.
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

type Variables = Record<string, string | undefined>;

interface Team {
  entry: string;
  callers: Record<string, string[]>;
  members: { name: string; kind: string }[];
}

/** What is used of `@bradk/a2a-server/team`. */
interface TeamEntry {
  readTeam(directory: string): Promise<Team | undefined>;
  memberFile(member: Team["members"][number]): string;
  listenTeam(
    team: Team,
    options: { env: Variables; envOf(name: string): Variables | undefined },
  ): Promise<{ urls: Record<string, string>; tokens: Record<string, string>; close(): Promise<void> }>;
}

/** True from the start where this file itself came as TypeScript, or Node was given tsx. */
let loadsTypeScript = import.meta.url.endsWith(".ts") || process.execArgv.some((arg) => /\btsx\b/.test(arg));

/** Reads the team in `directory`, and makes its code loadable. */
export async function openProject(directory: string) {
  const { readTeam, memberFile, listenTeam } = await importFrom<TeamEntry>(directory, "@bradk/a2a-server/team");
  const team = await readTeam(directory);
  if (!team) throw new Error(`${directory} has no team.yaml. Give startTeam the team's folder as directory.`);
  // A runner such as Vitest compiles only what the test itself imports.
  if (!loadsTypeScript && team.members.some((member) => /\.m?ts$/.test(memberFile(member)))) {
    (await importFrom<{ register(): unknown }>(directory, "tsx/esm/api")).register();
    loadsTypeScript = true;
  }
  return { team, listenTeam };
}

function importFrom<Module>(directory: string, specifier: string): Promise<Module> {
  try {
    return import(pathToFileURL(createRequire(join(directory, "team.yaml")).resolve(specifier)).href);
  } catch (cause) {
    const fix = "Check that this is the team's folder, and that its packages are installed and up to date.";
    throw new Error(`startTeam needs ${specifier}, which cannot be found from ${directory}. ${fix}`, { cause });
  }
}
