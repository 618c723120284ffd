import { extname } from "node:path";
import { fileURLToPath } from "node:url";
import { memberFile, type Team, type TeamMember } from "@bradk/a2a-server/team";
import type { Environment } from "@bradk/core";
import { commandToRun } from "../process/agent-command.js";
import { Subprocess } from "../process/subprocess.js";

const SCRIPT = fileURLToPath(new URL(`member-main${extname(import.meta.url)}`, import.meta.url));

/** Takes each line that a member prints. */
export type OnLine = (member: string, line: string, stream: "stdout" | "stderr") => void;

/** Node's arguments for running a member, in the team's folder. */
export function memberCommand(team: Team, member: TeamMember): string[] {
  return [...commandToRun(memberFile(member), team.directory, SCRIPT), member.name];
}

/** Starts a member. `ready` gives its address once it takes work, or undefined if it ends before that. */
export function spawnMember(team: Team, member: TeamMember, env: Environment, onLine?: OnLine) {
  let settle = (_url: string | undefined) => {};
  const ready = new Promise<string | undefined>((resolve) => {
    settle = resolve;
  });
  const child = new Subprocess(process.execPath, memberCommand(team, member), {
    cwd: team.directory,
    env,
    stdio: ["ignore", "pipe", "pipe", "ipc"],
    // Ctrl-C then reaches only the command, which stops the members in order.
    detached: process.platform !== "win32",
    leadsGroup: true,
    onLine: (line, stream) => onLine?.(member.name, line, stream),
    onMessage: (url) => typeof url === "string" && settle(url),
  });
  void child.closed.then(() => settle(undefined));
  return { child, ready };
}
