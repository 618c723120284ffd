import { BradkError } from "../errors.js";
import { jsonReady } from "../json-ready.js";
import { type Part, toInput } from "../parts.js";
import { valueIn } from "../state/typed-message.js";
import { type AgentSchemas, typedValue, type ValueFor, type ValueOf, type ValueSchema } from "../state/typed-value.js";
import type { CallOptions } from "./call-agent.js";
import { type RemoteAgent, RemoteAgentError, type RemoteCallOptions, type RemoteResult } from "./remote-agent.js";

/** Options of a typed call. The agent's questions always go up to our own caller. */
export interface TypedCallOptions extends Pick<RemoteCallOptions, "onStatus"> {
  /** Files or text that go with the message. */
  parts?: Part[];
}

/** What an agent with this input schema is sent. */
export type MessageFor<Input> = Input extends ValueSchema ? ValueFor<Input> : string | Part[];

/** A remote agent, with the schemas that this program holds it to. */
export interface TypedRemoteAgent<Input, Output> extends Omit<RemoteAgent, "call">, AgentSchemas<Input, Output> {
  /**
   * As `RemoteAgent.call`. The value is checked before it is sent, and the answer's `data` when it arrives.
   *
   * @throws A `RemoteAgentError` with the `errorCode` "invalid_answer" for an answer that does not fit.
   */
  call(message: MessageFor<Input>, options?: TypedCallOptions): Promise<RemoteResult & { data: ValueOf<Output> }>;
}

/** What this program sends to a remote agent, and what it takes back, ready for use. */
export function expectationOf(name: string, schemas: AgentSchemas) {
  const owner = `remoteAgent("${name}")`;
  const { inputSchema, outputSchema }: AgentSchemas = Object(schemas);
  if (!inputSchema && !outputSchema) {
    const fix = "Give { inputSchema, outputSchema }, or an Agent or a state that has them.";
    throw new BradkError("invalid_graph", `${owner} was given no schema. ${fix}`);
  }
  return {
    input: inputSchema && typedValue(`${owner}: inputSchema`, inputSchema),
    output: outputSchema && typedValue(`${owner}: outputSchema`, outputSchema),
  };
}

type Expectation = ReturnType<typeof expectationOf>;

/** The value as it is sent: unparsed, since the agent parses it too, and as JSON would leave it. */
function outgoing(agent: string, input: Expectation["input"], value: unknown): { own: Part[]; misfit?: BradkError } {
  // With no input schema, the type of `call` allows only these.
  if (!input) return { own: toInput(value as string | Part[]).parts };
  const data: unknown = JSON.parse(JSON.stringify(jsonReady(value)) ?? "null");
  const own: Part[] = [{ kind: "data", data }];
  const read = input.check(data);
  if ("value" in read) return { own };
  const message = `${agent} was not called, since the value does not fit (${read.problem}).`;
  return { own, misfit: new BradkError("invalid_input", message) };
}

/** See `TypedRemoteAgent.call`. */
export async function callTyped(
  agent: Pick<RemoteAgent, "name">,
  send: (parts: Part[], options: CallOptions) => Promise<RemoteResult>,
  { input, output }: Expectation,
  message: unknown,
  { parts = [], onStatus }: TypedCallOptions,
): Promise<RemoteResult & { data: unknown }> {
  const { own, misfit } = outgoing(agent.name, input, message);
  const result = await send([...own, ...parts], { onStatus, isTyped: input !== undefined, misfit });
  if (!output) return { ...result, data: result.parts?.find((part) => part.kind === "data")?.data };
  // After the call is recorded, so that a retry with a corrected schema does not have the work done again.
  const read = valueIn([{ kind: "text", text: result.content }, ...(result.parts ?? [])], output);
  if ("value" in read) return { ...result, data: read.value };
  const content = `It completed the task, but its answer does not fit the schema (${read.problem}).`;
  throw new RemoteAgentError(agent.name, { ...result, taskStatus: "failed", errorCode: "invalid_answer", content });
}
