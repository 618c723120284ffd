import { TASK_REPORT_VARIABLE, type TaskReport } from "@bradk/a2a-server/startup";
import type { Finding } from "./finding.js";
import { type AgentProcess, projectReport } from "./project-report.js";

const TIMEOUT_MS = 600_000;

/** Has the project's own code say which open tasks it could not carry on. */
export async function* checkTasks(agent: AgentProcess): AsyncGenerator<Finding> {
  const { report, printed } = await projectReport<TaskReport>(agent, TASK_REPORT_VARIABLE, TIMEOUT_MS);
  if (!report) {
    const message = `The project's code did not get as far as its tasks. It has to start an AgentApplication. It printed:\n${printed}`;
    return yield { check: "tasks", status: "fail", message };
  }
  for (const { id, state, reason } of report.stuck)
    yield { check: `task ${id} (${state})`, status: "fail", message: reason };
  const message = `${report.open - report.stuck.length} of ${report.open} open tasks can go on`;
  yield { check: "tasks", status: report.stuck.length > 0 ? "warn" : "ok", message };
}
