// Servers that share a format differ in details. These rules read a refusal, and say how to write the request instead.
import { type ProviderError, saysTooLong } from "../call/failure.js";
import { replyRoom, statedLimit } from "../context/stated-limit.js";
import type { Adjustments } from "./formats/adjustments.js";
import type { Turn, WireFormat, WireRequest } from "./formats/wire-format.js";

interface Rule {
  /** The format that it is for. By default all. */
  in?: WireFormat["name"];
  pattern: RegExp;
  change: Adjustments | ((call: WireRequest, refusal: ProviderError) => Adjustments | false | undefined);
}

const CHAT = "chat-completions";
const CLAUDE = "anthropic";
const FORGET_REASONING: Adjustments = { forgetReasoning: true, dropUnboundThinking: false };
const BAD_SIGNATURE =
  /invalid\W+signature|(corrupted|invalid) thought.?signature|signature is not valid|encrypted.content/i;

const OUTPUT_LIMIT = /max_tokens.{0,60}?(?:> |<= ?|at most |or equal to |\[1, )(\d+)/;

const RULES: Rule[] = [
  {
    in: CHAT,
    pattern: /v1\/responses|responses api|chatCompletion operation does not work/i,
    change: unlessSet({ api: "responses" }),
  },
  {
    in: "responses",
    pattern: /^40[45] (?!.*(item with id|model_not_found|DeploymentNotFound))|^501 /is,
    change: unlessSet({ api: "chat-completions" }),
  },
  {
    pattern: /schema|response.?format|output.?(config|format)|text\.format|response.mime|json (mode|response)|grammar/i,
    change: ({ replyFormat }) => replyFormat && { answerTool: true },
  },
  { in: CHAT, pattern: /stream_options|include_usage/, change: { noStreamOptions: true } },
  {
    pattern:
      /verified to stream|'stream' does not support|stream\w* (is )?not supported|not support stream|tools with stream/i,
    change: { noStream: true },
  },
  { in: CLAUDE, pattern: OUTPUT_LIMIT, change: lowerLimit },
  { in: CHAT, pattern: /max_completion_tokens/, change: { otherLimitField: true } },
  { pattern: /missing.{0,20}thought.?signature/i, change: unlessSet({ placeholders: "signature" }) },
  {
    in: CHAT,
    pattern: /missing.{0,20}reasoning_content|reasoning_content.{0,40}(missing|passed back|required)/i,
    change: unlessSet({ placeholders: "reasoning" }),
  },
  {
    in: CHAT,
    pattern: /unknown|unrecognized|unsupported|unexpected|extra|not (permitted|allowed|supported)/i,
    change: omitNamed,
  },
  { in: CHAT, pattern: /length of 9/, change: { idLength: 9 } },
  { in: CHAT, pattern: /id'?: string too long/, change: { idLength: 40 } },
  { in: CHAT, pattern: /role 'user' after role 'tool'/, change: { replyAfterTool: true } },
  {
    in: "responses",
    pattern: /encrypted content is not supported|(['"`]|(parameter|field):? )include\b/i,
    change: { noEncryptedReasoning: true },
  },
  { in: CLAUDE, pattern: /cache_control/, change: { noCaching: true } },
  { pattern: /tool.?choice/i, change: ({ toolChoice }) => toolChoice === "any" && { noForcedTool: true } },
  {
    in: CLAUDE,
    pattern: BAD_SIGNATURE,
    change: ({ adjustments }) => !adjustments.forgetReasoning && { dropUnboundThinking: true },
  },
  // Any refusal of that setting means that the model or its gateway does not support it.
  { in: CLAUDE, pattern: /./, change: ({ adjustments }) => adjustments.dropUnboundThinking && FORGET_REASONING },
  { pattern: BAD_SIGNATURE, change: FORGET_REASONING },
  { in: "responses", pattern: /item with id|required '?(reasoning|following)'? item/i, change: FORGET_REASONING },
  { in: CLAUDE, pattern: /thinking.{0,40}cannot be modified/is, change: FORGET_REASONING },
  { in: CLAUDE, pattern: /expected .thinking.|must start with a thinking block/i, change: { noThinking: true } },
  {
    pattern: /image|audio|video|\bfile|\bpdf|document|mime|media|multimodal|content\S*.type|inline.?data/i,
    change: fewerFiles,
  },
];

/** The adjustments to try next, or undefined when the refusal names nothing that can be changed. */
export function adjustTo(refusal: ProviderError, format: WireFormat, call: WireRequest): Adjustments | undefined {
  // llama.cpp answers 500 to what it does not support.
  if (![400, 404, 405, 415, 422, 500, 501].includes(refusal.status)) return undefined;
  if (saysTooLong(refusal.message)) return format.name === "anthropic" ? leaveRoom(call, refusal) : undefined;
  if (refusal.status === 500 && !/(not |un)support|schema|grammar/i.test(refusal.message)) return undefined;
  const before = JSON.stringify(call.adjustments);
  for (const { in: name = format.name, pattern, change } of RULES) {
    if (name !== format.name || !pattern.test(refusal.message)) continue;
    const next = { ...call.adjustments, ...(typeof change === "function" ? change(call, refusal) : change) };
    if (JSON.stringify(next) !== before) return next;
  }
  return undefined;
}

/** For a setting that keeps its first value. */
function unlessSet(change: Adjustments): Rule["change"] {
  return ({ adjustments }) => ({ ...change, ...adjustments });
}

function lowerLimit({ adjustments }: WireRequest, { message }: ProviderError): Adjustments {
  const stated = Number(OUTPUT_LIMIT.exec(message)?.[1]);
  return { maxOutputTokens: Math.min(stated, adjustments.maxOutputTokens ?? Infinity) };
}

/** The output limit counts against the window. The default one is lowered before any message is left out. */
function leaveRoom({ config, adjustments }: WireRequest, { message }: ProviderError): Adjustments | undefined {
  const { window, prompt } = statedLimit(message);
  if (!window || !prompt || !message.includes("max_tokens")) return undefined;
  if (config.maxOutputTokens || adjustments.roomLeft) return undefined;
  return { ...adjustments, roomLeft: Math.max(window - prompt, replyRoom(window)) };
}

function omitNamed({ turns, adjustments }: WireRequest, { message }: ProviderError): Adjustments | false {
  const words = new Set(message.split(/\W+/));
  const named = turns.flatMap(echoedFields).filter((field) => words.has(field));
  return named.length > 0 && { omittedFields: [...new Set([...(adjustments.omittedFields ?? []), ...named])] };
}

function echoedFields(turn: Turn): string[] {
  if (turn.role !== "assistant") return [];
  const fields = [turn.fields, ...turn.pieces.map((piece) => (piece.type === "call" ? piece.fields : undefined))];
  return [
    ...(turn.reasoning === undefined ? [] : ["reasoning_content"]),
    ...fields.flatMap((all) => Object.keys(all ?? {})),
  ];
}

function fewerFiles({ turns, adjustments }: WireRequest, fileRefusal: ProviderError): Adjustments | false {
  const parts = turns.flatMap((turn) => {
    return turn.role === "user" ? turn.parts : turn.role === "tool" ? turn.results.flatMap(({ parts }) => parts) : [];
  });
  return parts.some(({ type }) => type !== "text") && { files: adjustments.files ? "none" : "new", fileRefusal };
}
