import type { Answer } from "../../model/script-player.js";
import { sse } from "../../wire/http.js";
import { randomId, sign } from "./signatures.js";
import { halves, type ReceivedRequest, type ReplyWriter } from "./wire-format.js";

const INCOMPLETE: Record<string, string> = { length: "max_output_tokens", filtered: "content_filter" };

/** The id of the reasoning item that was sent with this message or call, if there was one. */
export function reasoningIdOf(itemId: string | undefined): string | undefined {
  const key = /^(?:rs|msg|fc)_(r[0-9a-f]{24})/.exec(itemId ?? "")?.[1];
  return key && `rs_${key}`;
}

/** Writes an answer as the Responses API does. */
export function writeResponse({ model, server }: ReceivedRequest<unknown>, answer: Answer): ReplyWriter {
  const { text, reasoning, ending, usage } = answer;
  // The items of one reply share a key, which says whether they have reasoning.
  const key = `${reasoning === undefined ? "" : "r"}${randomId()}`;
  const refused = ending === "refusal";
  const status = ending && !refused ? "incomplete" : "completed";

  const summary = reasoning ? [{ type: "summary_text", text: reasoning }] : [];
  const thoughts = (reasoning === undefined ? [] : [`rs_${key}`]).map((id) => ({
    id,
    type: "reasoning",
    summary,
    encrypted_content: sign(server.provider ?? "openai", id),
  }));
  const toPart = (text: string) =>
    refused ? { type: "refusal", refusal: text } : { type: "output_text", text, annotations: [] };
  const hasMessage = text !== "" || (answer.toolCalls.length === 0 && status === "completed");
  const message = { id: `msg_${key}`, type: "message", role: "assistant", status, content: [toPart(text)] };
  const calls = answer.toolCalls.map(({ id, name, args }, index) => ({
    id: `fc_${key}${index}`,
    type: "function_call",
    status,
    call_id: id,
    name,
    arguments: args,
  }));
  const output = [...thoughts, ...(hasMessage ? [message] : []), ...calls];

  const started = {
    id: `resp_${key}`,
    object: "response",
    created_at: Math.floor(Date.now() / 1000),
    model,
    status: "in_progress",
    error: null,
    incomplete_details: null,
    output: [],
    usage: null,
  };
  const response = {
    ...started,
    status,
    incomplete_details: ending && !refused ? { reason: INCOMPLETE[ending] ?? ending } : null,
    output,
    usage: {
      input_tokens: usage.inputTokens,
      input_tokens_details: { cached_tokens: usage.cachedTokens, cache_write_tokens: usage.cacheWriteTokens },
      output_tokens: usage.outputTokens,
      output_tokens_details: { reasoning_tokens: usage.reasoningTokens },
      total_tokens: usage.totalTokens,
    },
  };

  let sequence = 0;
  const event = (type: string, fields: object) => sse({ type, sequence_number: sequence++, ...fields }, type);
  const indexOf = (item: { id: string }) => output.findIndex(({ id }) => id === item.id);
  const added = (item: { id: string }, empty: object) =>
    event("response.output_item.added", { output_index: indexOf(item), item: { ...item, ...empty } });
  const done = (item: { id: string }) => event("response.output_item.done", { output_index: indexOf(item), item });
  const within = (item: { id: string }, type: string, fields: object) =>
    event(`response.${type}`, { item_id: item.id, output_index: indexOf(item), ...fields });
  const inText = (type: string, fields: object) => within(message, type, { content_index: 0, ...fields });
  const textKind = refused ? "refusal" : "output_text";

  const thoughtEvents = (item: { id: string }) => [
    // The encrypted content is only there once the item is done.
    added(item, { summary: [], encrypted_content: null }),
    ...summary.flatMap((part) => [
      within(item, "reasoning_summary_part.added", { summary_index: 0, part: { ...part, text: "" } }),
      ...halves(part.text).map((delta) => within(item, "reasoning_summary_text.delta", { summary_index: 0, delta })),
      within(item, "reasoning_summary_text.done", { summary_index: 0, text: part.text }),
      within(item, "reasoning_summary_part.done", { summary_index: 0, part }),
    ]),
    done(item),
  ];
  const openMessage = () =>
    added(message, { status: "in_progress", content: [] }) + inText("content_part.added", { part: toPart("") });
  const closeMessage = () =>
    inText(`${textKind}.done`, refused ? { refusal: text } : { text }) +
    inText("content_part.done", { part: toPart(text) }) +
    done(message);
  const callEvents = (call: (typeof calls)[number]) => [
    added(call, { status: "in_progress", arguments: "" }),
    ...halves(call.arguments).map((delta) => within(call, "function_call_arguments.delta", { delta })),
    within(call, "function_call_arguments.done", { name: call.name, arguments: call.arguments }),
    done(call),
  ];

  return {
    whole: () => response,
    open: () => event("response.created", { response: started }) + event("response.in_progress", { response: started }),
    ping: () => event("keepalive", {}),
    think: () => thoughts.flatMap(thoughtEvents).join("") + (hasMessage ? openMessage() : ""),
    token: (delta) => inText(`${textKind}.delta`, { delta }),
    close: () =>
      (hasMessage ? closeMessage() : "") +
      calls.flatMap(callEvents).join("") +
      event(`response.${status}`, { response }),
    fail({ status, code, message }) {
      const byStatus = status === 429 ? "rate_limit_exceeded" : status < 500 ? "invalid_prompt" : "server_error";
      const error = { code: code ?? byStatus, message };
      return event("response.failed", { response: { ...started, status: "failed", error } });
    },
  };
}
