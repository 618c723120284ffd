import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Environment } from "@bradk/core";
import { commandFor } from "../process/agent-command.js";
import { Subprocess } from "../process/subprocess.js";

/** How an agent's own code is started. */
export interface AgentProcess {
  /** Node's arguments. */
  command: string[];
  cwd: string;
  env: Environment;
}

/** The process of the one agent in `directory`. */
export function processOf(directory: string, entry: string | undefined): AgentProcess {
  // A release that does not know the variable would serve, and run the tasks. With this port it cannot start.
  return { command: commandFor(directory, entry), cwd: directory, env: { ...process.env, PORT: "none" } };
}

/** Starts the project's own code, to write the report that `variable` asks for. Gives it, or else what was printed. */
export async function projectReport<Report>({ command, cwd, env }: AgentProcess, variable: string, timeout: number) {
  const scratch = await mkdtemp(join(tmpdir(), "bradk-doctor-"));
  const file = join(scratch, "report.json");
  const options = { cwd, env: { ...env, [variable]: file }, timeout };
  const child = new Subprocess(process.execPath, command, { ...options, stdio: ["pipe", "ignore", "pipe"] });
  await child.closed;
  const report: Report | undefined = await readFile(file, "utf8").then(JSON.parse, () => undefined);
  await rm(scratch, { recursive: true });
  return { report, printed: child.output.trim() || "nothing" };
}
