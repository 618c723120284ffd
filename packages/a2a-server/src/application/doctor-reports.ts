import { writeFileSync } from "node:fs";
import type { StoreContext } from "./backends.js";
import type { AgentApplicationOptions } from "./options.js";
import { exitOnFailure } from "./process.js";
import { SCHEMA_REPORT_VARIABLE, schemaReportOf } from "./schema-report.js";
import { TASK_REPORT_VARIABLE, taskReportOf } from "./task-report.js";

const REPORTS = { [TASK_REPORT_VARIABLE]: taskReportOf, [SCHEMA_REPORT_VARIABLE]: schemaReportOf };

/** In a process that the doctor started, writes the report that it asks for, and exits. Nothing is served, run or stored. */
export async function reportIfAsked(options: AgentApplicationOptions, byDefault: StoreContext["byDefault"]) {
  for (const [variable, reportOf] of Object.entries(REPORTS)) {
    const file = process.env[variable];
    if (!file) continue;
    writeFileSync(file, JSON.stringify(await reportOf(options, byDefault).catch(exitOnFailure)));
    process.exit(0);
  }
}
