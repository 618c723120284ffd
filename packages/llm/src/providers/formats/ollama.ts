import type { ChatResponse } from "ollama";
import type { Fields } from "../../call/reply-layout.js";
import { openAiTools } from "./chat-completions.js";
import { nonEmpty, type ReplyDraft, replyText, type Turn, textOf, type WireFormat } from "./wire-format.js";

/** One line of a reply. The SDK's type lacks the ids of calls. */
type ChatLine = Partial<ChatResponse> & { message?: { tool_calls?: { id?: string }[] } };

/** The request's own fields. Any other of the configured options is the model's, such as `top_k`. */
const REQUEST_FIELDS = ["options", "think", "format", "keep_alive", "truncate", "shift", "logprobs", "top_logprobs"];

/** Ollama's own API. Its OpenAI-compatible one cannot set the context size. */
export const ollama: WireFormat = {
  name: "ollama",
  framing: "lines",
  reader: lineReader,
  takes: ({ mediaType, data }, place) =>
    place === "user" && data !== undefined && /^image\/(png|jpeg|webp)$/.test(mediaType),

  write({ turns, tools, replyFormat, config, adjustments }) {
    const options = Object.entries(config.options ?? {});
    const given = (isOfRequest: boolean) =>
      Object.fromEntries(options.filter(([name]) => REQUEST_FIELDS.includes(name) === isOfRequest));
    const body = {
      model: config.model,
      messages: turns.flatMap(messagesOf),
      tools: openAiTools(tools),
      format: replyFormat?.schema,
      options: {
        num_ctx: config.contextWindow,
        num_predict: config.maxOutputTokens,
        temperature: config.temperature,
        ...given(false),
      },
      // By default it drops the start of a long prompt, and of a long reply's context, and says nothing.
      truncate: false,
      shift: false,
      stream: !adjustments.noStream,
    };
    return { path: "/api/chat", body, options: given(true) };
  },
};

function messagesOf(turn: Turn): Fields[] {
  switch (turn.role) {
    case "system":
      return [{ role: "system", content: turn.text }];
    case "user": {
      const images = turn.parts.flatMap((part) => (part.type === "file" ? [part.data] : []));
      return [{ role: "user", content: textOf(turn.parts), images: nonEmpty(images) }];
    }
    case "assistant": {
      const calls = turn.pieces.flatMap((piece) => {
        return piece.type === "call" ? { id: piece.id, function: { name: piece.name, arguments: piece.args } } : [];
      });
      return [{ role: "assistant", content: replyText(turn), thinking: turn.reasoning, tool_calls: nonEmpty(calls) }];
    }
    case "tool":
      return turn.results.map(({ call, parts }) => {
        return { role: "tool", content: textOf(parts), tool_name: call.name, tool_call_id: call.id };
      });
  }
}

function lineReader(draft: ReplyDraft): (line: ChatLine) => string {
  const text = { type: "text" as const, text: "" };
  return ({ model, message, done, done_reason = "stop", prompt_eval_count, eval_count }) => {
    const { content = "", thinking, tool_calls } = message ?? {};
    if (content && !text.text) draft.pieces.push(text);
    text.text += content;
    if (thinking) draft.reasoning = (draft.reasoning ?? "") + thinking;
    for (const { id, function: call } of tool_calls ?? []) {
      draft.pieces.push({ type: "call", id, name: call?.name, args: call?.arguments });
    }
    if (done) {
      const usage = { input_tokens: prompt_eval_count, output_tokens: eval_count };
      Object.assign(draft, { model, finishReason: done_reason, usage });
    }
    return content;
  };
}
