import type { AIMessage, UsageMetadata } from "@langchain/core/messages";
import type { ModelCallRequest } from "./request.js";

/** What a model tells of one attempt while it lasts. */
export interface AttemptListener {
  /** Aborting it closes this attempt's connection and no other. */
  signal: AbortSignal;
  /** Anything at all has arrived: text, a thought or a ping. */
  onAlive(): void;
  /** Undefined when nobody wants the text before the reply is whole. */
  onText: ((text: string) => void) | undefined;
  /** Whether each token is wanted as it arrives. Otherwise those after the first may come in batches. */
  wantsEachToken: boolean;
  /** What the attempt has cost so far, which is billed if it fails. */
  onUsage(usage: Partial<UsageMetadata>): void;
}

/** A model that a client can call: a configured provider's, or a LangChain model. */
export interface Model {
  /** The name that its calls are billed under. */
  readonly name: string;
  readonly provider: string | undefined;
  /** Makes one attempt. */
  send(request: ModelCallRequest, listener: AttemptListener): Promise<AIMessage>;
}
