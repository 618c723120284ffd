import { lstatSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { readTeam, type Team } from "@bradk/a2a-server/team";
import { nearPath, teamName } from "@bradk/core/runtime";
import { messageOf } from "@bradk/core/spi";
import { type EditableFile, openEditable } from "../editable-file.js";
import { EXIT } from "../exit-codes.js";
import { renderPartial } from "../init/templates.js";
import { invalidInput } from "../invalid-input.js";
import { printable } from "../terminal.js";
import { withDeployment } from "./kubernetes-edit.js";
import { type NewAgent, withAgent } from "./team-edit.js";

/** Options of `bradk add agent`. */
export interface AddOptions {
  team: string;
  description?: string;
  calledBy?: string;
}

const exists = (path: string) => lstatSync(path, { throwIfNoEntry: false }) !== undefined;

function noTeam(directory: string): string {
  if (!exists(join(directory, "agent.json")))
    return `There is no team.yaml in ${resolve(directory)}. Give --team DIR, or run: bradk init --template team`;
  return `This project is one agent, and bradk add agent needs a team. To make it one:
  1. Run: bradk init ../${basename(resolve(directory))}-team --template team
  2. There, run: bradk add agent NAME, with a name for this agent
  3. Copy agent.json, config.yaml and what is in src/, but main.ts, to agents/NAME
  4. In agents/NAME/agent.ts, export what main.ts gave as the graph: export default createAgent;
To call an agent of another project instead, list it under remote-agents in config.yaml.`;
}

function check(team: Team, { name, description, calledBy }: NewAgent, folder: string): void {
  const [issue] = teamName.safeParse(name).error?.issues ?? [];
  if (issue) throw invalidInput(`The name ${issue.message}, as in log-reader.`);
  const taken = Object.hasOwn(team.callers, name) ? "caller" : team.members.find((other) => other.name === name)?.kind;
  if (taken) throw invalidInput(`The team already has the ${taken} ${name}. Choose another name.`);
  if (exists(folder)) throw invalidInput(`${nearPath(folder)} exists. Choose another name, or list it in team.yaml.`);
  if (!description) throw invalidInput("--description must say what the agent does.");
  const agents = team.members.filter(({ kind }) => kind === "agent").map(({ name }) => name);
  if (!agents.includes(calledBy)) throw invalidInput(`--called-by takes one of: ${agents.join(", ")}.`);
}

/** Writes all of it, or leaves everything as it was. */
function write(codeFile: string, code: string, edits: [EditableFile, string][]): void {
  const undo: (() => void)[] = [];
  try {
    const made = mkdirSync(dirname(codeFile), { recursive: true });
    if (made) undo.push(() => rmSync(made, { recursive: true }));
    writeFileSync(codeFile, code, { flag: "wx" });
    for (const [{ path, bytes = Buffer.alloc(0), encode }, text] of edits) {
      undo.push(() => openEditable(path).bytes?.equals(bytes) || writeFileSync(path, bytes));
      writeFileSync(path, encode(text));
    }
  } catch (cause) {
    for (const step of undo) step();
    throw invalidInput(`The agent cannot be written (${messageOf(cause)}). Nothing was changed.`);
  }
}

/** `bradk add agent`: writes a worker, and lists it in team.yaml and kubernetes.yaml. Returns the exit code. */
export async function runAddAgent(name: string, options: AddOptions): Promise<number> {
  const team = await readTeam(options.team);
  if (!team) throw invalidInput(noTeam(options.team));
  const { calledBy = team.entry, description = `Answers questions about ${name.replaceAll("-", " ")}.` } = options;
  const agent = { name, calledBy, description: description.trim() };
  const folder = join(team.directory, "agents", name);
  check(team, agent, folder);

  const open = (file: string) => openEditable(nearPath(join(team.directory, file)));
  const [teamFile, manifest] = [open("team.yaml"), open("kubernetes.yaml")];
  const listed = withAgent(teamFile.text, agent);
  const deployed = withDeployment(manifest, team, name);
  const edits: [EditableFile, string][] = [[teamFile, listed]];
  if (deployed) edits.push([manifest, deployed]);
  const codeFile = nearPath(join(folder, "agent.ts"));
  const instructions = JSON.stringify(`You are ${name}, one agent of a team. Your job: ${agent.description}`);
  write(codeFile, renderPartial("agent.ts", { instructions }), edits);

  const isNewSupervisor = team.members.some((member) => member.name === calledBy && member.calls.length === 0);
  const notes = [
    `Wrote ${codeFile}, and added ${name} to ${edits.map(([{ path }]) => path).join(" and ")}.`,
    `${calledBy} can call it: agentTools(config) has it as a tool, and config.remoteAgent("${name}") calls it from code.`,
    isNewSupervisor && `${calledBy} now needs a token. The next start writes it to .env; a deployment needs it too.`,
    manifest.bytes && !deployed && `${manifest.path} is not as bradk init wrote it, so add ${name} there yourself.`,
  ];
  console.log(printable(notes.filter(Boolean).join("\n")));
  return EXIT.ok;
}
