import { uniqueCallId } from "@bradk/core/calls";
import { digest, isJsonObject, quoteLargeIntegers } from "@bradk/core/spi";
import type { AIMessage } from "@langchain/core/messages";
import { withAnswerAsText, withAnswerTool } from "../call/answer-tool.js";
import { cutReply, ProviderError, unreadableReply } from "../call/failure.js";
import type { AttemptListener, Model } from "../call/model.js";
import { toReply } from "../call/reply.js";
import { type Fields, type ReplyPiece, recordLayout } from "../call/reply-layout.js";
import { allMessages, type ModelCallRequest } from "../call/request.js";
import { toolSpec, toolUseFor } from "../call/tool-specs.js";
import type { ChatModelClientConfig } from "../config/chat-model-client-config.js";
import { toTurns } from "./conversation.js";
import { baseUrlOf, credentialsOf, formatOf } from "./endpoints.js";
import { type Adjustments, serverNeeds } from "./formats/adjustments.js";
import { type ReplyDraft, replyText, type WireFormat, type WireRequest } from "./formats/wire-format.js";
import { nativeAnswer } from "./native-answer.js";
import { postJson } from "./post-json.js";
import { adjustTo } from "./refusal-rules.js";

/** Shorter values are stand-ins for local servers, and replacing them would garble the message. */
const SHORTEST_SECRET = 8;
const MAX_TRIES = 8;

/** A configured provider's model. */
export function providerModel(config: ChatModelClientConfig): Model {
  const baseUrl = baseUrlOf(config);
  const credentials = credentialsOf(config);
  const address = digest(config.provider, baseUrl, config.model);
  let needs: Adjustments = config.api ? { api: config.api } : {};
  /** The output schemas that the server has refused, and then taken as a tool. */
  const refusedSchemas = new WeakSet<object>();

  /** If the server refuses a detail of the request, it is adjusted and sent again. That does not count as a retry. */
  async function send(given: ModelCallRequest, listener: AttemptListener): Promise<AIMessage> {
    const { outputSchema } = given;
    let adjustments = outputSchema && refusedSchemas.has(outputSchema) ? { ...needs, answerTool: true } : needs;
    let earlier: ProviderError | undefined;
    for (let tries = 1; ; tries++) {
      const native = adjustments.answerTool ? undefined : nativeAnswer(given, config);
      const request = native?.request ?? withAnswerTool(given, config.provider);
      const offer = toolUseFor(config.provider, request);
      const tools = offer.tools.map(toolSpec);
      const format = formatOf(config, adjustments);
      const origin = `${format.name} ${address}`;
      const turns = toTurns(allMessages(request), { format, config, adjustments, origin });
      const toolChoice = offer.toolChoice === "any" && adjustments.noForcedTool ? undefined : offer.toolChoice;
      const offersTools = request.tools.length > 0;
      const call = { turns, tools, offersTools, toolChoice, replyFormat: native?.replyFormat, config, adjustments };
      const draft: ReplyDraft = { pieces: [], metadata: {} };
      try {
        await post(format, call, draft, listener);
        if (earlier) needs = serverNeeds(adjustments);
        if (outputSchema && adjustments.answerTool) refusedSchemas.add(outputSchema);
        const reply = replyOf(draft, origin, config.model);
        return native ? reply : withAnswerAsText(reply, given);
      } catch (error) {
        if (draft.usage) listener.onUsage(draft.usage);
        if (!(error instanceof ProviderError)) throw error;
        const refusal = Object.assign(withoutSecrets(error, credentials), earlier && { cause: earlier });
        const next = draft.pieces.length === 0 && tries < MAX_TRIES && adjustTo(refusal, format, call);
        if (!next) throw refusal;
        [adjustments, earlier] = [next, refusal];
      }
    }
  }

  async function post(format: WireFormat, call: WireRequest, draft: ReplyDraft, listener: AttemptListener) {
    const { signal, onAlive, onText, onUsage } = listener;
    const { path, headers = {}, body, options = config.options } = format.write(call);
    const read = format.reader(draft, config);
    let hasText = false;
    const mayWait = () => hasText && !listener.wantsEachToken;
    const take = (json: { error?: unknown } | null) => {
      if (!json || typeof json !== "object") throw unreadableReply();
      if (json.error) throw ProviderError.inBody(json.error);
      // A format trusts the shape of its provider's JSON. Any other shape is a TypeError, or a reply with no ending.
      const text = read(json as never);
      if (draft.usage) onUsage(draft.usage);
      if (text) onText?.(text);
      hasText ||= Boolean(text);
    };
    const large = new Set<string>();
    const onLarge = (digits: string) => large.add(digits);
    const onJson = (text: string) => {
      const json = JSON.parse(quoteLargeIntegers(text, onLarge));
      if (Array.isArray(json)) json.forEach(take);
      else take(json);
    };
    const target = { url: new URL(baseUrl + path), headers, credentials: withBetas(credentials, headers) };
    const reading = { framing: format.framing, signal, onAlive, mayWait, onJson };
    await postJson({ ...target, tls: config.tls, body: withOptions(body, options), ...reading });
    if (large.size > 0) unquoteArguments(draft, large);
  }

  return { name: config.model, provider: config.provider, send };
}

/** The body with `options` laid over it, at any depth. `null` takes a field out. */
function withOptions(body: Fields, options: Readonly<Fields> = {}): Fields {
  const merged = Object.entries(options).map(([key, option]) => {
    const own = body[key];
    return [key, isJsonObject(option) && isJsonObject(own) ? withOptions(own, option) : (option ?? undefined)];
  });
  return { ...body, ...Object.fromEntries(merged) };
}

function replyOf(draft: ReplyDraft, origin: string, model: string): AIMessage {
  const { id, pieces, fields, reasoning, files, refusal, finishReason, usage } = draft;
  if (!finishReason) throw pieces.length > 0 || reasoning || id || usage ? cutReply() : unreadableReply();
  const calls = pieces.filter((piece) => piece.type === "call");
  const ids = new Set<string>();
  for (const call of calls) call.id = uniqueCallId(call.id, ids);
  const text = replyText(draft);
  const isPlain = (piece: ReplyPiece) => piece.type !== "item" && !piece.fields && !("unnumbered" in piece);
  const needsLayout = fields || reasoning !== undefined || !pieces.every(isPlain);
  const additional_kwargs: Fields = {
    ...(needsLayout && recordLayout(origin, draft)),
    ...(reasoning !== undefined && { reasoning_content: reasoning }),
    ...(refusal && { refusal }),
  };
  return toReply({
    id,
    content: files ? [{ type: "text", text }, ...files] : text,
    calls,
    verbatim: true,
    usage,
    additional_kwargs,
    response_metadata: { model_name: draft.model ?? model, finish_reason: finishReason, ...draft.metadata },
  });
}

/** Some servers quote the key that they refuse, and errors are logged. */
function withoutSecrets({ status, message, retryAfter }: ProviderError, credentials: Record<string, string>) {
  const body = Object.values(credentials)
    .map((value) => value.replace(/^(Bearer|Basic) /i, ""))
    .filter(({ length }) => length >= SHORTEST_SECRET)
    .reduce((text, secret) => text.replaceAll(secret, "[key]"), message.slice(`${status} `.length));
  return new ProviderError(status, body, retryAfter);
}

/** Some formats send arguments as an object, whose large integers were read as strings. This puts them back. */
function unquoteArguments({ pieces }: ReplyDraft, large: Set<string>): void {
  for (const call of pieces.filter((piece) => piece.type === "call")) {
    const text = typeof call.args === "string" ? call.args : JSON.stringify(call.args ?? {});
    call.args = text.replace(/"(-?\d+)"/g, (quoted, digits: string) => (large.has(digits) ? digits : quoted));
  }
}

/** Anthropic's beta features share one header, so a configured list is added to. */
function withBetas(configured: Record<string, string>, own: Record<string, string>): Record<string, string> {
  const [theirs, ours] = [configured["anthropic-beta"], own["anthropic-beta"]];
  return theirs && ours ? { ...configured, "anthropic-beta": `${theirs},${ours}` } : configured;
}
