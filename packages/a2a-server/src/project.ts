// The steps of a start, one by one, for tools such as `bradk doctor`. An agent needs none of them.
export { lazyConnector, storeFor } from "./startup/backends.js";
export { loadConfig, loadProjectCard, type ProjectOptions } from "./startup/project.js";
export { tryServing } from "./startup/try-serving.js";
