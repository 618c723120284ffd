// The steps of a start, one by one, for a tool that checks a project without serving it, as `bradk doctor` does.
export { lazyConnector, openStore, storePlace } from "./application/backends.js";
export { checkDataFile } from "./application/data-file.js";
export { checkCard, loadConfig, namingEnvFile } from "./application/project.js";
export { SCHEMA_REPORT_VARIABLE, type SchemaReport } from "./application/schema-report.js";
export { TASK_REPORT_VARIABLE, type TaskReport } from "./application/task-report.js";
export { tryServing } from "./application/try-serving.js";
export { loadCard } from "./card/load-card.js";
export { memberFileIn } from "./team/member-module.js";
