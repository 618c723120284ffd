import {
  type AgentConfig,
  type AgentState,
  attachFile,
  BradkError,
  type Part,
  type RemoteAgent,
  RemoteAgentError,
  type RemoteResult,
} from "@bradk/core";
import { callersFiles, describeFile, innerStep } from "@bradk/core/calls";
import { PrebuiltWorkflow } from "../prebuilt-workflow.js";
import { checkKeys, updateOf, type WritableKey } from "../state-keys.js";
import { callWithFiles } from "./call-with-files.js";
import { answerText } from "./remote-result.js";

/** Options of a `CallAgentNode`. */
export interface CallAgentNodeOptions<S extends object> {
  /** The config that the graph's `setup` was given. */
  config: AgentConfig;
  /** The graph's state, as `AgentState.define` returned it. */
  state: AgentState<S>;
  /** An agent under `remote-agents`, by official or assigned name. */
  agentName: string;
  /** Makes the message to send. */
  buildMessage(state: NoInfer<S>): string | Part[] | Promise<string | Part[]>;
  /** By default the caller's files go with a message that is text, and the agent's files go to the caller. */
  passFiles?: boolean;
  /** The field that gets what the agent said: its answer, or else its question or why it failed. */
  outputKey: NoInfer<WritableKey<S, string>>;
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
export class CallAgentNode<S extends object> extends PrebuiltWorkflow<S> {
  readonly #options: CallAgentNodeOptions<S>;
  readonly #agent: RemoteAgent;

  constructor(options: CallAgentNodeOptions<S>) {
    super();
    const { config, agentName } = options;
    checkKeys("CallAgentNode", options.state, {
      outputKey: { key: options.outputKey, writes: "text" },
      statusKey: { key: options.statusKey, writes: "text", optional: true },
      inputRequiredKey: { key: options.inputRequiredKey, writes: "a boolean", optional: true },
    });
    if (!config?.remoteAgent || !agentName || typeof options.buildMessage !== "function") {
      const needs = "the config that setup() was given, an agentName and a buildMessage function";
      throw new BradkError("invalid_graph", `CallAgentNode needs ${needs}.`);
    }
    this.#options = { ...options };
    this.#agent = config.remoteAgent(agentName);
  }

  protected async run(state: S): Promise<Partial<S>> {
    const { buildMessage, outputKey, statusKey, inputRequiredKey, passFiles = true } = this.#options;
    const message = await innerStep(`message for ${this.#options.agentName}`, () => buildMessage(state));
    if (!message?.length) {
      const problem = `buildMessage gave nothing to send to ${this.#agent.name}`;
      throw new BradkError("invalid_state", `CallAgentNode: ${problem}. Return text, or a list of parts.`);
    }
    const given = passFiles ? await callersFiles() : [];
    const options = { relayQuestions: inputRequiredKey === undefined };
    const call =
      typeof message === "string"
        ? callWithFiles(this.#agent, message, given, options)
        : this.#agent.call(message, options);
    const result = await call.catch((error) => {
      if (statusKey && error instanceof RemoteAgentError) return error.result;
      throw error;
    });
    const asks = result.taskStatus === "input-required";
    const isPassedOn = passFiles && (asks || result.taskStatus === "completed");
    const text = answerText(result, isPassedOn ? attachFile : describeFile);
    return updateOf<S>([outputKey, text], [statusKey, result.taskStatus], [inputRequiredKey, asks]);
  }
}
