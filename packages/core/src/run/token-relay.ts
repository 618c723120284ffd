import { BaseCallbackHandler } from "@langchain/core/callbacks/base";
import type { AnswerWriter } from "./current-run.js";
import { OBSERVED_TAG } from "./model-call.js";
import type { Run } from "./run.js";

const UNRELAYED = ["nostream", "langsmith:nostream", OBSERVED_TAG];

/** Makes plain LangChain models stream, and passes on the tokens of one that is writing the answer. */
export class TokenRelay extends BaseCallbackHandler {
  readonly name = "bradk-tokens";
  readonly lc_prefer_streaming = true;
  override awaitHandlers = true;
  readonly #run: Run;
  readonly #writers = new Map<string, AnswerWriter>();

  constructor(run: Run) {
    super();
    this.#run = run;
  }

  override copy(): this {
    return this;
  }

  override handleChatModelStart(
    _model: unknown,
    _messages: unknown,
    id: string,
    parentId?: string,
    _extra?: unknown,
    tags?: string[],
    metadata?: Record<string, unknown>,
  ): void {
    if (tags?.some((tag) => UNRELAYED.includes(tag))) return;
    const writer = this.#run.openAnswer(String(metadata?.langgraph_checkpoint_ns), parentId);
    if (writer) this.#writers.set(id, writer);
  }

  override handleLLMNewToken(token: string, _index: unknown, id: string): void {
    this.#writers.get(id)?.write(token);
  }

  override handleLLMEnd(_output: unknown, id: string): void {
    this.#writers.get(id)?.close();
    this.#writers.delete(id);
  }

  override handleLLMError(error: unknown, id: string): void {
    this.handleLLMEnd(error, id);
  }
}
