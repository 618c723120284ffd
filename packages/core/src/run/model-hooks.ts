// A LangChain model that a graph calls by itself gives the same reply after a pause as it gave before.
import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import type { AIMessageChunk } from "@langchain/core/messages";
import { readRecord, serialize, serializeFailure } from "../codec/serialization.js";
import { digest } from "../digest.js";
import { OBSERVED_TAG } from "../langgraph/callback-handlers.js";
import { hooks } from "../langgraph/hooks.js";
import type { CallIdentity } from "./call-log.js";
import { type ActiveRun, activeRun, runIn } from "./current-run.js";
import { isRecordable } from "./step.js";

type Chunks = AsyncGenerator<AIMessageChunk>;

/** Installs the hooks on chat models. A reply is stored only if its node pauses or fails, since otherwise it is in the state. */
export function hookModels(): void {
  hooks.modelInvoke(async (model, original, input, config) => {
    const active = activeRun();
    if (!active || config?.tags?.includes(OBSERVED_TAG)) return original.call(model, input, config);
    const { replay, keep, fail } = await startCall(active, identify("chat model", model, input));
    if (replay) return replay();
    const reply = await original.call(model, input, config).catch(fail);
    keep(reply);
    return reply;
  });

  hooks.modelStream((model, original, input, config) => {
    const run = runIn(config);
    const chunks = original.call(model, input, config);
    if (!run || !config || config.tags?.includes(OBSERVED_TAG)) return chunks;
    return keptStream({ run, config }, identify("chat stream", model, input), chunks);
  });
}

/** A replay gives the whole reply as one chunk. */
async function* keptStream(active: ActiveRun, call: CallIdentity, chunks: Chunks): Chunks {
  const { replay, keep, fail } = await startCall(active, call);
  if (replay) return yield await replay<AIMessageChunk>();
  let whole: AIMessageChunk | undefined;
  try {
    for await (const chunk of chunks) {
      whole = whole?.concat(chunk) ?? chunk;
      yield chunk;
    }
  } catch (error) {
    whole = undefined;
    fail(error);
  } finally {
    if (whole) keep(whole);
  }
}

async function startCall({ run, config }: ActiveRun, call: CallIdentity) {
  const key = await run.calls.keyOf(config, call);
  const recorded = run.journal.read(key);
  const place = run.journal.places.of(config);
  run.retryPoint.noteStep(place);
  if (!recorded) run.questions.throwIfPaused(config);
  const replied = <Reply>(reply: Reply) => {
    run.retryPoint.noteReply(key, place);
    return reply;
  };
  const failed = (error: unknown): never => {
    run.retryPoint.noteFailure(key, place, error);
    throw error;
  };
  return {
    replay: recorded && (<Reply>() => readRecord<Reply>(recorded, run.job.packer).then(replied, failed)),
    keep: (reply: unknown) => run.calls.keep(config, key, () => serialize(replied(reply))),
    // Otherwise a replay could succeed, and never come to the fallback or the retry whose reply a person saw.
    fail: (error: unknown): never => {
      const record = () => serializeFailure(run.redactor().error(error));
      if (isRecordable({ run, config }, error)) run.calls.keep(config, key, record);
      return failed(error);
    },
  };
}

function identify(kind: string, model: BaseChatModel, input: unknown): CallIdentity {
  const messages: unknown[] = [Object(input).toChatMessages?.() ?? input].flat();
  // Message ids are left out: they are often made afresh when a node runs again.
  const said = messages.map((message) => Object(message).content ?? message);
  const last = said.at(-1);
  const gist = typeof last === "string" ? last : digest(last);
  return { kind, name: `${kind} ${digest(Reflect.get(model, "model"), said)}`, gist };
}
