import { once } from "node:events";
import { relative } from "node:path";
import { chosenPort, memberNamed, type Team, teamVariable } from "@bradk/a2a-server/team";
import { EXIT } from "../exit-codes.js";
import { freePorts } from "../process/ports.js";
import { Subprocess } from "../process/subprocess.js";
import { memberCommand } from "../team/member-process.js";
import { withSavedTokens } from "../team/saved-tokens.js";
import { startMembers } from "../team/start-team.js";
import { teamIn } from "../team/team-environment.js";
import { teamLog } from "../team/team-log.js";
import { printable, shellWord } from "../terminal.js";

/** A member ends by itself after `limits.shutdown-timeout`, which may be long. A second signal does not wait. */
const GRACE_MS = 24 * 3_600_000;

/** Aborts at the first signal. A later one ends this process, and each member ends when it sees that. */
function untilSignal(): AbortSignal {
  const stopping = new AbortController();
  let askedAt: number | undefined;
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.on(signal, () => {
      // npm passes on a signal that the terminal has sent already.
      if (askedAt !== undefined && Date.now() - askedAt > 1000) process.exit(EXIT.failed);
      askedAt ??= Date.now();
      stopping.abort();
    });
  }
  return stopping.signal;
}

function welcome(team: Team, url: string): string {
  const bradk = import.meta.url.endsWith(".ts") ? "npm run -s bradk --" : "npx bradk";
  const folder = relative(".", team.directory);
  const as = (caller: string) => `--as ${caller}${folder && ` --team ${shellWord(folder)}`}`;
  const commands = Object.entries(team.callers).map(([caller, roles], at) => {
    const command = at === 0 || roles.length === 0 ? "chat" : roles.includes("operator") ? "tasks" : "inbox";
    return `\n  ${bradk} ${command} ${url} ${as(caller)}`;
  });
  const next = commands.length > 0 ? ` In another terminal:\n${commands.join("")}` : "";
  return `\nThe team is ready, with ${team.entry} at ${url}.${next}\n`;
}

async function runOne(team: Team, name: string, signal: AbortSignal): Promise<number> {
  const child = new Subprocess(process.execPath, memberCommand(team, memberNamed(team, name)), {
    cwd: team.directory,
    stdio: ["inherit", "inherit", "inherit", "ipc"],
  });
  signal.addEventListener("abort", () => child.stop(GRACE_MS));
  return (await child.closed) ? EXIT.ok : EXIT.failed;
}

/** `bradk start`: runs a team, or `only` one member, until a signal comes or a member ends. Returns the exit code. */
export async function runStart(directory: string, { only }: { only?: string }): Promise<number> {
  const team = await teamIn(directory);
  // A member that runs alone makes no token, since those that run elsewhere would not know it.
  if (only !== undefined) return runOne(team, only, untilSignal());

  const env = await withSavedTokens(team);
  const choices = team.members.map(({ name, port }) => {
    const given = chosenPort(team, name, env);
    const setting = given?.variable ?? (name === team.entry ? "PORT" : teamVariable(team, name, "PORT"));
    // Only the entry agent's port is one that anybody outside the team counts on.
    return [name, { chosen: given?.port ?? (name === team.entry ? port : undefined), usual: port, setting }] as const;
  });
  const ports = await freePorts(new Map(choices));
  const signal = untilSignal();
  const stopping = once(signal, "abort").then(() => undefined);
  const running = await startMembers(team, env, ports, { signal, onLine: teamLog(team) }).catch((error) => {
    if (!signal.aborted) console.error(printable(error.message));
  });
  if (!running) return signal.aborted ? EXIT.ok : EXIT.failed;

  console.log(printable(welcome(team, running.url)));
  const ending = await Promise.race([running.ended, stopping]);
  if (ending) console.error(`${ending}, so the team is stopping.`);
  await running.stop(GRACE_MS);
  return ending ? EXIT.failed : EXIT.ok;
}
