import { createRequire } from "node:module";
import { LangChainTracer } from "@langchain/core/tracers/tracer_langchain";
import {
  Annotation,
  interrupt,
  type LangGraphRunnableConfig,
  MemorySaver,
  Send,
  START,
  StateGraph,
} from "@langchain/langgraph";
import { BradkError } from "../errors.js";
import { ambientConfig, withAmbientConfig, withoutAmbientConfig } from "./ambient-config.js";
import { TRIGGER } from "./channels.js";
import { schemasOf } from "./graph-schemas.js";
import { joinsOf, nextNodes } from "./pending-work.js";
import { answerInterrupts, checkpointing, interruptCount, missingConfigKey, nodeOf } from "./pregel-config.js";
import { asPregel } from "./pregel-graph.js";
import { successorsOf } from "./wiring.js";

/** The peer ranges of package.json, which a bundled program no longer has. */
const SUPPORTED = { "@langchain/langgraph": "^1.7.5", "@langchain/core": "^1.5.0" };

function installedVersion(name: string): string {
  try {
    return createRequire(import.meta.url)(`${name}/package.json`).version;
  } catch {
    return "of an unknown version"; // as in a bundle
  }
}

/** The error for a version of LangGraph or LangChain in which `what` is missing or works otherwise. */
export function unsupported(what: string, cause?: unknown): BradkError {
  const versions = Object.entries(SUPPORTED).map(
    ([name, range]) => `${name} ${installedVersion(name)} is installed, and bradk supports ${range}.`,
  );
  const problem = `LangGraph or LangChain has changed ${what}, which bradk relies on.`;
  const fix = "Install an earlier version in that range, or update @bradk/core.";
  return new BradkError("missing_package", [problem, ...versions, fix].join(" "), { cause });
}

function expect(what: string, holds: unknown): void {
  if (!holds) throw unsupported(what);
}

let hasPassed = false;

/** Runs a small graph, once in a process, and throws unless the private names that bradk uses work in it. */
export async function checkLibraries(): Promise<void> {
  if (hasPassed) return;
  await withoutAmbientConfig(runProbe).catch((cause) => {
    throw BradkError.is(cause) ? cause : unsupported("how a graph is built or run", cause);
  });
  hasPassed = true;
}

async function runProbe(): Promise<void> {
  const builder = new StateGraph(Annotation.Root({ field: Annotation<string> }))
    .addNode("probe", checkNode)
    .addNode("last", () => ({}))
    .addConditionalEdges(START, () => new Send("probe", {}), ["probe"])
    .addEdge(["probe"], "last");
  expect("a builder's edges", successorsOf(builder, START).includes("probe"));
  const compiled = builder.compile();
  const schemas = schemasOf(compiled);
  expect("a graph's schemas", `${schemas.input} ${schemas.output}` === "field field" && !schemas.declares.output);
  await Promise.all([schemas.checkInput({}), schemas.checkContext({}, "")]);
  const graph = asPregel(compiled);
  expect("a graph's nodes", graph.nodes.last?.getNode() && graph.triggerToNodes[`${TRIGGER}last`]);
  expect("the channel of a join", joinsOf(graph).length === 1);

  const saver = new MemorySaver();
  const thread = { thread_id: "self-check" };
  // A tracer that sends nothing takes the place of the one that LANGSMITH_TRACING would add.
  const ignore = async () => {};
  const callbacks = [new LangChainTracer({ client: { createRun: ignore, updateRun: ignore } })];
  await compiled.invoke({}, { callbacks, configurable: { ...thread, ...checkpointing(saver) } });
  const pending: string[] = [];
  for await (const { checkpoint } of saver.list({ configurable: thread })) pending.unshift(...nextNodes(checkpoint));
  expect("how a graph is given a checkpointer, or what a checkpoint holds", pending.join() === "probe,last");
}

function checkNode(_state: unknown, config: LangGraphRunnableConfig) {
  const missing = missingConfigKey(config);
  expect(`the config key ${missing}`, !missing);
  const { namespace, name, step, sent } = nodeOf(config);
  expect("a node's metadata", namespace.startsWith("probe:") && name === "probe" && step === 1 && sent === "0");
  expect("the ambient config", withAmbientConfig(config, ambientConfig) === config);
  answerInterrupts(config, ["answer"], () => {});
  expect("how interrupt() counts its calls", interrupt("question") === "answer" && interruptCount(config) === 1);
  return {};
}
