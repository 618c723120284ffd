// Servers that speak one format differ in details that no name or address gives away. Their refusals do.
import { saysTooLong } from "../call/failure.js";
import { replyRoom, statedLimit } from "../context/stated-limit.js";
import type { Turn } from "./conversation.js";
import type { ProviderError } from "./provider-error.js";
import type { WireCall, WireFormat } from "./wire-format.js";

/** What a server has shown that it needs, for all its calls. */
interface ServerNeeds {
  api?: "responses" | "chat-completions";
  noStream?: boolean;
  noStreamOptions?: boolean;
  /** It takes the other of `max_tokens` and `max_completion_tokens`. */
  otherLimitField?: boolean;
  maxOutputTokens?: number;
  /** Fields that it sends in a reply, and refuses in a request. */
  omittedFields?: string[];
  /** It wants reasoning or a signature even on the calls of another model. */
  placeholders?: "reasoning" | "signature";
  /** The longest call id that it takes. */
  idLength?: number;
  /** It wants a reply between a tool's result and a user's message. */
  replyAfterTool?: boolean;
  noEncryptedReasoning?: boolean;
  noCaching?: boolean;
  noForcedTool?: boolean;
}

/** What one conversation needs. */
interface ConversationNeeds {
  /** Anthropic is to drop the thinking blocks whose signatures no longer fit. */
  dropUnboundThinking?: boolean;
  forgetReasoning?: boolean;
  noThinking?: boolean;
  /** What the context window leaves for the reply, when that is less than the default output limit. */
  roomLeft?: number;
  /** Which files are sent: only those of the newest message, or none. */
  files?: "new" | "none";
  fileRefusal?: ProviderError;
}

/** Departures from how a format is written by default. */
export type Adjustments = ServerNeeds & ConversationNeeds;

/** The adjustments that hold for the server's other calls too. */
export function serverNeeds(adjustments: Adjustments): ServerNeeds {
  const { dropUnboundThinking, forgetReasoning, noThinking, roomLeft, files, fileRefusal, ...needs } = adjustments;
  return needs;
}

interface Rule {
  /** The formats that it is for. By default all. */
  in?: WireFormat["name"][];
  words: RegExp;
  change: Adjustments | ((call: WireCall, refusal: ProviderError) => Adjustments | false);
}

const CHAT: Rule["in"] = ["chat-completions"];
const CLAUDE: Rule["in"] = ["anthropic"];
const BAD_SIGNATURE =
  /invalid\W+signature|(corrupted|invalid) thought.?signature|signature is not valid|encrypted.content/i;

const OUTPUT_LIMIT = /max_tokens.{0,60}?(?:> |<= ?|at most |or equal to |\[1, )(\d+)/;

const RULES: Rule[] = [
  {
    in: CHAT,
    words: /v1\/responses|responses api|chatCompletion operation does not work/i,
    change: switchTo("responses"),
  },
  {
    in: ["responses"],
    words: /^40[45] (?!.*(item with id|model_not_found|DeploymentNotFound))|^501 /is,
    change: switchTo("chat-completions"),
  },
  { in: CHAT, words: /stream_options|include_usage/, change: { noStreamOptions: true } },
  {
    words:
      /verified to stream|'stream' does not support|stream\w* (is )?not supported|not support stream|tools with stream/i,
    change: { noStream: true },
  },
  { in: CLAUDE, words: OUTPUT_LIMIT, change: lowerLimit },
  { in: CHAT, words: /max_completion_tokens/, change: { otherLimitField: true } },
  { words: /missing.{0,20}thought.?signature/i, change: placeholders("signature") },
  {
    in: CHAT,
    words: /missing.{0,20}reasoning_content|reasoning_content.{0,40}(missing|passed back|required)/i,
    change: placeholders("reasoning"),
  },
  {
    in: CHAT,
    words: /unknown|unrecognized|unsupported|unexpected|extra|not (permitted|allowed|supported)/i,
    change: omitNamed,
  },
  { in: CHAT, words: /length of 9/, change: { idLength: 9 } },
  { in: CHAT, words: /id'?: string too long/, change: { idLength: 40 } },
  { in: CHAT, words: /role 'user' after role 'tool'/, change: { replyAfterTool: true } },
  {
    in: ["responses"],
    words: /encrypted content is not supported|(['"`]|(parameter|field):? )include\b/i,
    change: { noEncryptedReasoning: true },
  },
  { in: CLAUDE, words: /cache_control/, change: { noCaching: true } },
  { words: /tool.?choice/i, change: ({ toolChoice }) => toolChoice === "any" && { noForcedTool: true } },
  {
    in: CLAUDE,
    words: BAD_SIGNATURE,
    change: ({ adjustments }) => !adjustments.forgetReasoning && { dropUnboundThinking: true },
  },
  // Whatever is said against that, the model or its gateway does not have it.
  { in: CLAUDE, words: /./, change: ({ adjustments }) => adjustments.dropUnboundThinking === true && forget() },
  { words: BAD_SIGNATURE, change: forget },
  { in: ["responses"], words: /item with id|required '?(reasoning|following)'? item/i, change: forget },
  { in: CLAUDE, words: /thinking.{0,40}cannot be modified/is, change: forget },
  { in: CLAUDE, words: /expected .thinking.|must start with a thinking block/i, change: { noThinking: true } },
  {
    words: /image|audio|video|\bfile|\bpdf|document|mime|media|multimodal|content\S*.type|inline.?data/i,
    change: fewerFiles,
  },
];

/** The adjustments to try next, or undefined when the refusal names nothing that is ours to change. */
export function adjustTo(refusal: ProviderError, format: WireFormat, call: WireCall): Adjustments | undefined {
  // llama.cpp answers 500 to what it does not support.
  if (![400, 404, 405, 415, 422, 500, 501].includes(refusal.status)) return undefined;
  if (saysTooLong(refusal.message)) return format.name === "anthropic" ? leaveRoom(call, refusal) : undefined;
  if (refusal.status === 500 && !/(not |un)support/i.test(refusal.message)) return undefined;
  const before = JSON.stringify(call.adjustments);
  for (const { in: formats, words, change } of RULES) {
    if (formats?.includes(format.name) === false || !words.test(refusal.message)) continue;
    const next = { ...call.adjustments, ...(typeof change === "function" ? change(call, refusal) : change) };
    if (JSON.stringify(next) !== before) return next;
  }
  return undefined;
}

function switchTo(api: ServerNeeds["api"]): Rule["change"] {
  return ({ config, adjustments }) => !config.api && !adjustments.api && { api };
}

function placeholders(kind: ServerNeeds["placeholders"]): Rule["change"] {
  return ({ adjustments }) => !adjustments.placeholders && { placeholders: kind };
}

function forget(): Adjustments {
  return { forgetReasoning: true, dropUnboundThinking: false };
}

function lowerLimit({ adjustments }: WireCall, { message }: ProviderError): Adjustments {
  return {
    maxOutputTokens: Math.min(Number(OUTPUT_LIMIT.exec(message)?.[1]), adjustments.maxOutputTokens ?? Infinity),
  };
}

/** The default output limit counts against the window, and gives way before any of the conversation does. */
function leaveRoom({ config, adjustments }: WireCall, { message }: ProviderError): Adjustments | undefined {
  const { window, prompt } = statedLimit(message);
  if (!window || !prompt || !message.includes("max_tokens")) return undefined;
  if (config.maxOutputTokens || adjustments.roomLeft) return undefined;
  return { ...adjustments, roomLeft: Math.max(window - prompt, replyRoom(window)) };
}

function omitNamed({ turns, adjustments }: WireCall, { message }: ProviderError): Adjustments | false {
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

function fewerFiles({ turns, adjustments }: WireCall, fileRefusal: ProviderError): Adjustments | false {
  const parts = turns.flatMap((turn) => {
    return turn.role === "user" ? turn.parts : turn.role === "tool" ? turn.results.flatMap(({ parts }) => parts) : [];
  });
  return parts.some(({ type }) => type !== "text") && { files: adjustments.files ? "none" : "new", fileRefusal };
}
