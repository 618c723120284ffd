import type { Response, ResponseUsage } from "openai/resources/responses/responses";
import { ProviderError } from "../../call/failure.js";
import type { Fields, ReplyPiece } from "../../call/reply-layout.js";
import { replyText, type WireFormat } from "./wire-format.js";

interface Item extends Fields {
  type: string;
  content?: { type: string; text?: string; refusal?: string }[];
  call_id?: string;
  name?: string;
  arguments?: string;
}

type ResponseBody = Partial<Omit<Response, "status" | "output">> & { status?: string; output?: Item[] };

/** An event of a stream, or a whole response. */
type ResponseEvent = ResponseBody & { type?: string; delta?: string; item?: Item; response?: ResponseBody };

const LAST_EVENTS = ["response.completed", "response.incomplete", "response.failed"];

/** Gathers a reply. Its text is passed on as it comes, and all else is read from the finished items. */
export const responseReader: WireFormat["reader"] = (draft, { maxOutputTokens }) => {
  const live = { type: "text" as const, text: "" };
  const finished: Item[] = [];

  function finish({ id, model, status, output, error, incomplete_details, usage }: ResponseBody): string {
    draft.usage = usage ? usageOf(usage) : undefined;
    if (error || status === "failed") throw ProviderError.inBody(error ?? { message: "The response failed." });
    // Some gateways leave the last event's output empty.
    const items = output?.length ? output : finished;
    const refusals = items.flatMap(({ content }) => content?.flatMap(({ refusal }) => refusal ?? []) ?? []);
    draft.pieces = items.map(pieceOf);
    if (live.text && !replyText(draft)) draft.pieces.push(live);
    const whole = draft.pieces.some(({ type }) => type === "call") ? "tool_calls" : "stop";
    // llama.cpp calls a reply completed even when the output limit has cut it off.
    const ending = maxOutputTokens && usage?.output_tokens === maxOutputTokens ? "length" : whole;
    const finishReason = incomplete_details?.reason ?? (status === "completed" ? ending : status);
    Object.assign(draft, { id, model, finishReason, refusal: refusals.join(" ") });
    return live.text ? "" : replyText(draft);
  }

  return (event: ResponseEvent) => {
    const { type, delta = "", item, response } = event;
    if (type === "response.output_text.delta") {
      if (draft.pieces.length === 0) draft.pieces.push(live);
      live.text += delta;
      return delta;
    }
    if (type === "error") throw ProviderError.inBody(event);
    if (type === "response.output_item.done" && item) finished.push(item);
    draft.id ??= response?.id;
    if (type && response && LAST_EVENTS.includes(type))
      return finish({ status: type.slice("response.".length), ...response });
    return event.output ? finish(event) : "";
  };
};

function usageOf({ input_tokens_details: input, output_tokens_details: output, ...usage }: ResponseUsage) {
  return {
    input_tokens: usage.input_tokens,
    output_tokens: usage.output_tokens,
    total_tokens: usage.total_tokens,
    input_token_details: { cache_read: input?.cached_tokens, cache_creation: input?.cache_write_tokens },
    output_token_details: { reasoning: output?.reasoning_tokens },
  };
}

function pieceOf(item: Item): ReplyPiece {
  if (item.type === "function_call") {
    const { type: _type, call_id: id, name, arguments: args, ...fields } = item;
    return { type: "call", id, name, args, fields };
  }
  if (item.type !== "message") return { type: "item", item };
  // Its `phase` tells the model which of its messages were commentary.
  const { type: _type, role: _role, content = [], ...fields } = item;
  return { type: "text", text: content.map(({ text = "" }) => text).join(""), fields };
}
