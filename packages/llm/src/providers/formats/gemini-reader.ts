import type { GenerateContentResponse, Part } from "@google/genai";
import type { ReplyDraft, WireFormat } from "./wire-format.js";

/** Gathers a reply, part by part. */
export const candidateReader: WireFormat["reader"] = (draft) => {
  let counts: GenerateContentResponse["usageMetadata"] = {};
  return ({ responseId, modelVersion, candidates, promptFeedback, usageMetadata }: GenerateContentResponse) => {
    if (usageMetadata) {
      // Each count is the total so far.
      counts = { ...counts, ...usageMetadata };
      const { thoughtsTokenCount: reasoning = 0, cachedContentTokenCount: cache_read, totalTokenCount = 0 } = counts;
      draft.usage = {
        input_tokens: (counts.promptTokenCount ?? 0) + (counts.toolUsePromptTokenCount ?? 0),
        output_tokens: (counts.candidatesTokenCount ?? 0) + reasoning,
        total_tokens: totalTokenCount,
        input_token_details: { cache_read },
        output_token_details: { reasoning },
      };
    }
    const [candidate] = candidates ?? [];
    draft.id ??= responseId;
    draft.model ??= modelVersion;
    draft.finishReason = promptFeedback?.blockReason ? "SAFETY" : (candidate?.finishReason ?? draft.finishReason);
    return (candidate?.content?.parts ?? []).map((part) => addPart(draft, part)).join("");
  };
};

function addPart(draft: ReplyDraft, part: Part): string {
  const { text, functionCall: call, ...rest } = part;
  const fields = Object.keys(rest).length > 0 ? rest : undefined;
  const last = draft.pieces.at(-1);
  if (call) {
    draft.pieces.push({ type: "call", ...call, fields, ...(!call.id && { unnumbered: true }) });
  } else if (text === undefined || part.thought) {
    draft.pieces.push({ type: "item", item: { ...part } });
    if (part.inlineData && !part.thought) {
      const type = part.inlineData.mimeType?.startsWith("image/") ? "image" : "file";
      draft.files = [...(draft.files ?? []), { type, ...part.inlineData }];
    }
  } else {
    // A part that has a signature must not be joined to another.
    if (last?.type === "text" && !last.fields && !fields) last.text += text;
    else draft.pieces.push({ type: "text", text, fields });
    return text;
  }
  return "";
}
