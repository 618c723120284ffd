import { BaseCallbackHandler } from "@langchain/core/callbacks/base";
import type { Callbacks } from "@langchain/core/callbacks/manager";
import { START } from "@langchain/langgraph";

/** The LangChain tag of a call that `observeModelCall` reports, so that the run's callbacks leave it alone. */
export const OBSERVED_TAG = "bradk:observed";

const TOKEN_RELAY = "bradk-tokens";

/** A callback handler that LangChain waits for, and whose errors fail the call. It can tell nodes from other chains. */
export abstract class RunHandler extends BaseCallbackHandler {
  readonly name = "bradk";
  override awaitHandlers = true;
  readonly #signal: AbortSignal;

  constructor(
    signal: AbortSignal,
    /** Whether it reports each node, and so must be told of them. */
    readonly tracesNodes: boolean,
  ) {
    super();
    this.#signal = signal;
    Object.defineProperty(this, "raiseError", { enumerable: false, get: this.#raiseError });
  }

  // LangChain reads this only once a handler has thrown, to print the error on the console and throw it again. A call
  // that is held back because the run has stopped is no fault, so its reason is thrown from here, ahead of the print.
  #raiseError(): boolean {
    this.#signal.throwIfAborted();
    return true;
  }

  /** `node` is the chain's name, if it is a node of a graph. */
  protected abstract chainStarted(id: string, parentId: string | undefined, node: string | undefined): void;

  // LangChain passes the parent's id fourth and the run's name eighth, whatever its declaration says.
  override handleChainStart(...[, , id, parent, tags, , , name]: unknown[]): void {
    const isNode = Array.isArray(tags) && tags.some((tag) => tag.startsWith("graph:step:")) && name !== START;
    this.chainStarted(String(id), typeof parent === "string" ? parent : undefined, isNode ? String(name) : undefined);
  }

  override copy(): this {
    return this;
  }
}

/** The run's handler, unless some handler that is not bradk's listens too. */
export function soleHandler(callbacks: Callbacks | undefined): RunHandler | undefined {
  const handlers = (!Array.isArray(callbacks) && callbacks?.handlers) || [];
  const [first] = handlers;
  const isSole = first instanceof RunHandler && handlers.every((each) => each === first || each.name === TOKEN_RELAY);
  return isSole ? first : undefined;
}

const UNRELAYED = ["nostream", "langsmith:nostream", OBSERVED_TAG];

type TokenWriter = { write(text: string): void; close(): void };
type OpenWriter = (namespace: string, parentId: string | undefined) => TokenWriter | undefined;

/** A handler that makes plain LangChain models stream, and passes each one's tokens to the writer that `open` gives. */
export function tokenRelay(open: OpenWriter): BaseCallbackHandler {
  const writers = new Map<string, TokenWriter>();
  const close = (_result: unknown, id: string) => {
    writers.get(id)?.close();
    writers.delete(id);
  };
  const handler = BaseCallbackHandler.fromMethods({
    handleChatModelStart(_model, _messages, id, parentId, _extra, tags, metadata) {
      if (tags?.some((tag) => UNRELAYED.includes(tag))) return;
      const writer = open(String(metadata?.langgraph_checkpoint_ns), parentId);
      if (writer) writers.set(id, writer);
    },
    handleLLMNewToken: (token, _index, id) => writers.get(id)?.write(token),
    handleLLMEnd: close,
    handleLLMError: close,
  });
  return Object.assign(handler, { name: TOKEN_RELAY, awaitHandlers: true, lc_prefer_streaming: true });
}
