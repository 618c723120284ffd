// What a compiled graph takes and gives. LangGraph keeps its schemas, and its checks against them, under private names.
import type { RunnableConfig } from "@langchain/core/runnables";
import { hasAgentsAnswer, PREVIOUS } from "./channels.js";
import type { Wiring } from "./wiring.js";

/** The fields of a compiled graph that say so. An entrypoint has no builder. */
interface Described {
  channels: object;
  outputChannels: string | string[];
  streamChannels?: string | string[];
  config?: RunnableConfig & { context?: object };
  builder?: Wiring & { _schemaDefinition?: object; _inputDefinition?: object; _outputDefinition?: object };
  _validateInput(input: unknown): Promise<unknown>;
  _validateContext(context: object): Promise<unknown>;
}

/** A graph's schemas, by the names of their fields. */
export interface GraphSchemas {
  /** Undefined when the input is a value of any kind, as an entrypoint's is. */
  input: string[] | undefined;
  /** The fields of the result, or the one channel that holds all of it. */
  output: string | string[];
  /** Whether the input and the output were declared apart from the state. */
  declares: { input: boolean; output: boolean };
  /** Whether it is an agent of `createAgent` that may give a structured response. */
  isStructured: boolean;
  /** The channels that hold the result, or what the next turn starts from. */
  channels: string[];
  wiring: Wiring | undefined;
  /** Each rejects as the start of the graph would. */
  checkInput(input: unknown): Promise<unknown>;
  checkContext(context: object | undefined, threadId: string): Promise<unknown>;
}

/** Reads the schemas of a compiled graph. */
export function schemasOf(compiled: object): GraphSchemas {
  const graph = compiled as Described; // every compiled graph has these fields
  const { builder, config, outputChannels: output } = graph;
  const { _schemaDefinition: state, _inputDefinition: input, _outputDefinition: result } = builder ?? {};
  return {
    input: input && !("__root__" in input) ? Object.keys(input) : undefined,
    output,
    declares: { input: input !== state, output: result !== state },
    isStructured: hasAgentsAnswer(graph.channels),
    channels: [graph.streamChannels ?? output, PREVIOUS in graph.channels ? PREVIOUS : []].flat(),
    wiring: builder,
    checkInput: (given) => graph._validateInput(given),
    checkContext: (context, thread_id) =>
      graph._validateContext(context ?? config?.context ?? { ...config?.configurable, thread_id }),
  };
}
