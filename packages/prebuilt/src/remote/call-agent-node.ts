import {
  type AgentConfig,
  type AgentState,
  attachFile,
  BradkError,
  type MessageFor,
  RemoteAgentError,
  type RemoteResult,
  type ValueOf,
  type ValueSchema,
} from "@bradk/core";
import { callersFiles, describeFile, innerStep } from "@bradk/core/calls";
import { PrebuiltWorkflow } from "../prebuilt-workflow.js";
import { checkKeys, updateOf, type WritableKey } from "../state-keys.js";
import { type AnyRemoteAgent, callWithFiles } from "./call-with-files.js";
import { answerText } from "./remote-result.js";

/** Options of a `CallAgentNode`. */
export interface CallAgentNodeOptions<S extends object, Input = undefined, Output = undefined> {
  /** The config that the graph's `setup` was given. */
  config: AgentConfig;
  /** The graph's state, as `AgentState.define` returned it. */
  state: AgentState<S>;
  /** An agent under `remote-agents`, by official or assigned name. */
  agentName: string;
  /** What the agent takes. `buildMessage` then returns a value, which is checked before it is sent. */
  inputSchema?: Input;
  /** What the agent returns. Its answer is checked, and `outputKey` gets the value. */
  outputSchema?: Output;
  /** Makes the message to send. */
  buildMessage(state: NoInfer<S>): NoInfer<MessageFor<Input> | Promise<MessageFor<Input>>>;
  /** By default the caller's files go with a message that is text or a value, and the agent's files go to the caller. */
  passFiles?: boolean;
  /** The field that gets what the agent said: its answer, or else its question or why it failed. */
  outputKey: NoInfer<WritableKey<S, Output extends ValueSchema ? ValueOf<Output> : string>>;
  /** The field that gets why the agent failed, which a typed `outputKey` cannot hold. It is "" after an answer. */
  errorKey?: NoInfer<WritableKey<S, string>>;
  /** The field that gets how the remote task ended. Without it, a remote failure fails this task too. */
  statusKey?: NoInfer<WritableKey<S, RemoteResult["taskStatus"]>>;
  /**
   * The field that gets whether the agent asked a question; this task's next message to it is then the reply. Without
   * it, questions go up to the caller and the answers back down, and the node ends when the remote task does.
   */
  inputRequiredKey?: NoInfer<WritableKey<S, boolean>>;
}

/**
 * A node that has another agent do a task. That agent's progress reaches the caller, and its usage joins the bill.
 *
 * @example
 * const monitor = new CallAgentNode({
 *   config,
 *   state: TeamState,
 *   agentName: "Monitoring Agent",
 *   buildMessage: ({ cell }) => `How is ${cell} doing?`,
 *   outputKey: "report",
 * });
 */
export class CallAgentNode<
  S extends object,
  Input extends ValueSchema | undefined = undefined,
  Output extends ValueSchema | undefined = undefined,
> extends PrebuiltWorkflow<S> {
  readonly #options: CallAgentNodeOptions<S, Input, Output>;
  readonly #agent: AnyRemoteAgent;

  constructor(options: CallAgentNodeOptions<S, Input, Output>) {
    super();
    const { config, agentName, inputSchema, outputSchema } = options;
    checkKeys("CallAgentNode", options.state, {
      outputKey: { key: options.outputKey, writes: outputSchema ? undefined : "text" },
      errorKey: { key: options.errorKey, writes: "text", optional: true },
      statusKey: { key: options.statusKey, writes: "text", optional: true },
      inputRequiredKey: { key: options.inputRequiredKey, writes: "a boolean", optional: true },
    });
    if (!config?.remoteAgent || !agentName || typeof options.buildMessage !== "function") {
      const needs = "the config that setup() was given, an agentName and a buildMessage function";
      throw new BradkError("invalid_graph", `CallAgentNode needs ${needs}.`);
    }
    const isTyped = Boolean(inputSchema ?? outputSchema);
    if (isTyped && options.inputRequiredKey) {
      const fix = "Leave it out, and the agent's questions go up to the caller.";
      throw new BradkError("invalid_graph", `CallAgentNode: a typed call cannot have an inputRequiredKey. ${fix}`);
    }
    this.#options = { ...options };
    this.#agent = isTyped ? config.remoteAgent(agentName, options) : config.remoteAgent(agentName);
  }

  protected async run(state: S): Promise<Partial<S>> {
    const { outputSchema, outputKey, statusKey, errorKey, inputRequiredKey, passFiles = true } = this.#options;
    const result = await this.#call(state).catch((error): RemoteResult & { data?: unknown } => {
      if (statusKey && error instanceof RemoteAgentError) return error.result;
      throw error;
    });
    const asks = result.taskStatus === "input-required";
    const isAnswered = asks || result.taskStatus === "completed";
    const text = answerText(result, passFiles && isAnswered ? attachFile : describeFile);
    return updateOf<S>(
      [outputSchema && !isAnswered ? undefined : outputKey, outputSchema ? result.data : text],
      [statusKey, result.taskStatus],
      [errorKey, isAnswered ? "" : text],
      [inputRequiredKey, asks],
    );
  }

  async #call(state: S) {
    const { agentName, buildMessage, inputSchema, inputRequiredKey, passFiles = true } = this.#options;
    const message: unknown = await innerStep(`message for ${agentName}`, () => buildMessage(state));
    if (!inputSchema && !Object(message).length) {
      const problem = `buildMessage gave nothing to send to ${this.#agent.name}`;
      const fix = "Return text or a list of parts, or give an inputSchema to send a value.";
      throw new BradkError("invalid_state", `CallAgentNode: ${problem}. ${fix}`);
    }
    const given = passFiles ? await callersFiles() : [];
    const options = { relayQuestions: inputRequiredKey === undefined };
    const request = inputSchema ? { data: message } : typeof message === "string" && { text: message };
    return request ? callWithFiles(this.#agent, request, given, options) : this.#agent.call(message, options);
  }
}
