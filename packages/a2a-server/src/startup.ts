// The steps of a start, one by one, for a tool that checks a project without serving it, as `bradk doctor` does.
export { lazyConnector, openStore, storeFor, storePlace } from "./startup/backends.js";
export { checkDataFile } from "./startup/data-file.js";
export { checkCard, loadConfig } from "./startup/project.js";
export { TASK_REPORT_VARIABLE, type TaskReport } from "./startup/task-report.js";
export { tryServing } from "./startup/try-serving.js";
