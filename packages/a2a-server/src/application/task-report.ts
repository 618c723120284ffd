import { BradkError, compileGraph } from "@bradk/core";
import { engineOf, type Task } from "@bradk/core/runtime";
import type { Store } from "@bradk/core/spi";
import { type StoreContext, storeFor } from "./backends.js";
import type { AgentApplicationOptions } from "./options.js";
import { checkCard, loadConfig } from "./project.js";

/** `bradk doctor --tasks` starts the project with this variable, which names the file for its `TaskReport`. */
export const TASK_REPORT_VARIABLE = "BRADK_TASK_REPORT";

/** What today's graph would make of the open tasks in its store. */
export interface TaskReport {
  open: number;
  stuck: { id: string; state: string; reason: string }[];
}

/** Builds the graph, and reads the store without changing it. */
export async function taskReportOf(
  options: AgentApplicationOptions,
  byDefault: StoreContext["byDefault"],
): Promise<TaskReport> {
  const config = await loadConfig(options);
  try {
    const { name } = await checkCard(options, config);
    const given = options.store ?? (await storeFor(config, { agent: name, directory: options.directory, byDefault }));
    // A store keeps whatever JSON it is given, and only the runtime gives it any.
    const store = given as Store<Task>;
    if (store.durable && !store.inspect) {
      throw new BradkError("unsupported", "The agent's store has no inspect(), so its tasks cannot be read safely.");
    }
    const engine = engineOf(await compileGraph(options.graph, { config, name }));
    const report: TaskReport = { open: 0, stuck: [] };
    for await (const inspected of store.inspect?.({ logger: config.logger, agent: name }) ?? []) {
      const { id, state } = inspected.task;
      const reason = await engine.whyStuck(inspected);
      if (reason) report.stuck.push({ id, state, reason });
      report.open++;
    }
    return report;
  } finally {
    await config.close();
  }
}
