// The steps of a start, one by one, for `bradk doctor`. Programs should not import them.
// The CLI has a version of its own, so once an export here is released it has to stay.
export { lazyConnector, openStore, storeFor, storePlace } from "./startup/backends.js";
export { checkDataFile } from "./startup/data-file.js";
export { checkCard, loadConfig } from "./startup/project.js";
export { tryServing } from "./startup/try-serving.js";
