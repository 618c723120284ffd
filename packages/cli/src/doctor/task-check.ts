import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { TASK_REPORT_VARIABLE, type TaskReport } from "@bradk/a2a-server/startup";
import type { Environment } from "@bradk/core";
import { commandFor } from "../process/agent-command.js";
import { Subprocess } from "../process/subprocess.js";
import type { Finding } from "./finding.js";

const TIMEOUT_MS = 600_000;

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

/** Has the project's own code say which open tasks it could not carry on. */
export async function* checkTasks({ command, cwd, env }: AgentProcess): AsyncGenerator<Finding> {
  const scratch = await mkdtemp(join(tmpdir(), "bradk-doctor-"));
  const file = join(scratch, "tasks.json");
  const options = { cwd, env: { ...env, [TASK_REPORT_VARIABLE]: file }, timeout: TIMEOUT_MS };
  const child = new Subprocess(process.execPath, command, { ...options, stdio: ["pipe", "ignore", "pipe"] });
  await child.closed;
  const report: TaskReport | undefined = await readFile(file, "utf8").then(JSON.parse, () => undefined);
  await rm(scratch, { recursive: true });
  if (!report) {
    const printed = child.output.trim() || "nothing";
    const message = `The project's code did not get as far as its tasks. It has to start an AgentApplication. It printed:\n${printed}`;
    return yield { check: "tasks", status: "fail", message };
  }
  for (const { id, state, reason } of report.stuck)
    yield { check: `task ${id} (${state})`, status: "fail", message: reason };
  const message = `${report.open - report.stuck.length} of ${report.open} open tasks can go on`;
  yield { check: "tasks", status: report.stuck.length > 0 ? "warn" : "ok", message };
}
