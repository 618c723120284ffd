export type { RunTrace, TracedRun } from "./run-spans.js";
export { startTracing, type Tracing, type TracingOptions } from "./tracing.js";
