import type { ProviderError } from "../../call/failure.js";

/** What a server needs in all its calls, as its refusals or the config's `api` have shown. */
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
  /** The output schema goes as a tool, since the server has refused it as the format of a reply. */
  answerTool?: boolean;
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
  const { dropUnboundThinking, forgetReasoning, noThinking, answerTool, roomLeft, files, fileRefusal, ...needs } =
    adjustments;
  return needs;
}
