import { types } from "node:util";
import { z } from "zod";
import { invalidGraph } from "../errors.js";
import type { AgentInput } from "../parts.js";
import type { AgentTaskResult } from "./task-result.js";
import { typedSchemas, type ValueFor, type ValueOf, type ValueSchema } from "./typed-value.js";

/** A caller's message, with its checked value where there is an input schema. */
export type TypedInput<Schema> = [Schema] extends [ValueSchema] ? AgentInput & { data: ValueOf<Schema> } : AgentInput;

/** What `toTaskResult` returns. With an output schema, `data` has its type and `content` may be left out. */
export type TypedResult<Schema> = [Schema] extends [ValueSchema]
  ? Omit<AgentTaskResult<ValueFor<Schema>>, "content"> & { content?: string }
  : AgentTaskResult;

/** How a state starts, what it means to the caller, and what it keeps between turns. */
export interface AgentStateOptions<
  S,
  Initial = Partial<S>,
  Input extends ValueSchema | undefined = ValueSchema | undefined,
  Output extends ValueSchema | undefined = ValueSchema | undefined,
> {
  /** What a caller has to send. A message that does not fit is rejected before the graph runs. */
  readonly inputSchema?: Input;
  /** What `toTaskResult` has to give as `data` when the task is completed. */
  readonly outputSchema?: Output;
  /**
   * The state that each turn starts from. `input` is the whole message, with its data and file parts. With an
   * `inputSchema`, `input.data` is the checked value that the task began with.
   */
  fromQuery(query: string, input: TypedInput<Input>): Initial;
  /** What the caller sees, after each step and at the end. */
  toTaskResult(state: S): TypedResult<NoInfer<Output>>;
  /** What a turn carries over from the one before, on top of `fromQuery`. Nothing, by default. */
  updateAfterCheckpointRestore?(previous: S, query: string, input: TypedInput<Input>): Partial<S>;
  /**
   * For graphs that ask by ending. When true of the last state the task is `input-required`, and the reply starts the
   * graph again through `updateAfterCheckpointRestore`.
   */
  isWaitingForHumanInput?(state: S): boolean;
  /** For fields that combine updates instead of taking the last one, as parallel nodes need. */
  reducers?: { [K in keyof S]?: (current: S[K], update: S[K]) => S[K] };
  /** Raise it when stored states need `migrate`. A state that was defined without one has version 0. */
  version?: number;
  /**
   * Turns a stored state of an older version into one of the current shape, for open tasks and for conversations.
   *
   * @example migrate: ({ text, ...rest }) => ({ ...rest, draft: text })
   */
  migrate?(stored: Record<string, unknown>, fromVersion: number): object;
}

/** A state's schema and behaviour. Make one with `AgentState.define`. */
export interface AgentState<S extends object> extends AgentStateOptions<S, object> {
  readonly schema: z.ZodType<S> & Pick<z.ZodObject, "shape">;
}

/** What `AgentState.define` returns. A typed one can be given to `remoteAgent`, as the worker's schemas. */
export type DefinedState<S extends object, Input, Output> = AgentState<S> & {
  readonly inputSchema: Input;
  readonly outputSchema: Output;
};

/** The type of the values that an `AgentState` describes. */
export type StateOf<State> = State extends AgentState<infer S> ? S : never;

const TRANSFORMS =
  "has a transform, which would run again each time the state is checked. Convert it in fromQuery or a node";

/** A value that is transformed twice would show only after a pause, or perhaps never. */
function refuseTransforms({ zodSchema, path }: { zodSchema: z.core.$ZodType; path: (string | number)[] }): void {
  const transforms = zodSchema._zod.def.type === "transform" || zodSchema instanceof z.core.$ZodCodec;
  if (transforms) throw invalidGraph(`The state's field "${path[1]}" ${TRANSFORMS}.`);
}

/** Nothing waits for these, and a promise would be taken for an empty update or for true. */
function refuseAsync(functions: object): void {
  for (const [name, value] of Object.entries(functions)) {
    if (!types.isAsyncFunction(value)) continue;
    throw invalidGraph(`AgentState.define: ${name} must not be async. Do that work in a node.`);
  }
}

/** Defines agent states. */
export const AgentState = {
  /**
   * Defines a state from a zod object. The schema describes the values as they are kept, so it has no transforms.
   *
   * @example
   * const EchoState = AgentState.define(z.object({ query: z.string(), reply: z.string().default("") }), {
   *   fromQuery: (query) => ({ query }),
   *   toTaskResult: ({ reply }) => ({ taskStatus: reply ? "completed" : "working", content: reply }),
   * });
   */
  define<
    Schema extends z.ZodObject,
    Input extends ValueSchema | undefined = undefined,
    Output extends ValueSchema | undefined = undefined,
  >(
    schema: Schema,
    options: AgentStateOptions<z.output<Schema>, z.input<Schema>, Input, Output>,
  ): DefinedState<z.output<Schema>, Input, Output> {
    if (!(schema instanceof z.ZodObject)) {
      throw invalidGraph("AgentState.define needs a zod 4 object, such as z.object({ query: z.string() }).");
    }
    for (const name of ["fromQuery", "toTaskResult"] as const) {
      if (typeof options?.[name] !== "function") {
        throw invalidGraph(`AgentState.define needs a ${name} function.`);
      }
    }
    const { version = 0, migrate } = options;
    if (!Number.isInteger(version) || version < (migrate ? 1 : 0)) {
      throw invalidGraph("AgentState.define: version must be a whole number, and with migrate 1 or more.");
    }
    refuseAsync(options);
    refuseAsync(options.reducers ?? {});
    // With no metadata, since an id that is used twice matters only in JSON Schema.
    z.toJSONSchema(schema, { unrepresentable: "any", metadata: z.registry(), override: refuseTransforms });
    typedSchemas("AgentState.define", options);
    // A schema is a ZodType of its own output, which TypeScript cannot see for a type parameter.
    return { ...options, schema } as unknown as DefinedState<z.output<Schema>, Input, Output>;
  },
};
