import type { Answer } from "../../model/script-player.js";
import { type AnthropicBody, writeMessage } from "../formats/anthropic.js";
import { digest, sign, verify } from "../formats/signatures.js";
import type { Problem, ReceivedRequest, ReplyWriter, Rule } from "../formats/wire-format.js";
import { isThinking, promptOf } from "./anthropic-prompt.js";
import { DEFAULT_REASONING } from "./provider.js";

// Source of this file, where no other is named: /api/errors and /build-with-claude/preserved-thinking/prefix-checks,
// under platform.claude.com/docs/en.

const BINDING_BETA = "thinking-binding-controls-2026-08-01";
const USE_ADAPTIVE = 'Use "thinking.type.adaptive" and "output_config.effort" to control thinking behavior.';

/** What a model's name says about it. A name that says nothing is taken for Opus 5.5. */
export function claudeTraits(model: string) {
  const [, family = "opus", number = "5-5"] = /claude-([a-z]+)-(\d+(?:-\d\b)?)/.exec(model) ?? [];
  const version = Number(number.replace("-", "."));
  const flagship = family === "fable" || family === "mythos";
  const bindsThinking = version >= (flagship ? 5.1 : 5.5);
  const refusesForcedTools = bindsThinking && family !== "haiku";
  return { family, version, bindsThinking, refusesForcedTools, alwaysThinks: flagship || refusesForcedTools };
}

function hasBindingBeta({ request }: ReceivedRequest<AnthropicBody>): boolean {
  return request.headers["anthropic-beta"]?.includes(BINDING_BETA) ?? false;
}

// Checks each thinking block against the prompt before it, and against the thinking block that it followed.
function checkThinkingBlocks({ body, model }: ReceivedRequest<AnthropicBody>) {
  const prompt = promptOf(body);
  const invalid: Problem[] = [];
  const unbound: string[] = [];
  let lastKept = "";
  for (const { block, path, prefix } of prompt.filter((entry) => isThinking(entry.block))) {
    const [text, boundTo, previous] = verify("anthropic", block.signature) ?? [];
    if (block.type === "thinking" && block.signature === undefined) {
      invalid.push(`${path}.thinking.signature: Field required`);
    } else if (text === undefined) {
      // Source: the trackers of anthropics/anthropic-sdk-python and maximhq/bifrost.
      invalid.push(`${path}: Invalid \`signature\` in \`thinking\` block`);
    } else if (text !== digest(block.thinking)) {
      invalid.push(
        `${path}: \`thinking\` or \`redacted_thinking\` blocks in the latest assistant message cannot be modified. ` +
          "These blocks must remain as they were in the original response.",
      );
    } else if (
      boundTo &&
      claudeTraits(model).bindsThinking &&
      (boundTo !== prefix || (lastKept && previous !== lastKept))
    ) {
      unbound.push(path);
    } else {
      lastKept = digest(block.signature);
    }
  }
  return { invalid, unbound, lastKept, prefix: prompt.at(-1)?.prefix ?? "" };
}

/** The rules on the `thinking` setting, and on the thinking blocks that come back. */
export const THINKING_RULES: Rule<AnthropicBody>[] = [
  ({ body: { thinking, max_tokens: maxTokens = 0 }, model }) => {
    if (!thinking) return undefined;
    const { family, version, alwaysThinks } = claudeTraits(model);
    const budget = thinking.budget_tokens ?? 0;
    switch (thinking.type) {
      case "adaptive":
        return version <= 4.5 && "adaptive thinking is not supported on this model";
      case "disabled":
        return alwaysThinks && `"thinking.type.disabled" is not supported for this model. ${USE_ADAPTIVE}`;
      case "between_tools":
        return (
          !(family === "sonnet" && version >= 5.5) && '"thinking.type.between_tools" is not supported for this model.'
        );
      case "enabled":
        return [
          version >= 4.7 && `"thinking.type.enabled" is not supported for this model. ${USE_ADAPTIVE}`,
          // Source: ThinkingConfigEnabled in @anthropic-ai/sdk.
          budget < 1024 && "thinking.enabled.budget_tokens: Input should be greater than or equal to 1024",
          budget >= maxTokens && "`max_tokens` must be greater than `thinking.budget_tokens`.",
        ];
      default:
        return `thinking: Input tag '${thinking.type}' found using 'type' does not match any of the expected tags`;
    }
  },

  ({ body: { thinking, tool_choice: choice }, model }) =>
    (choice?.type === "any" || choice?.type === "tool") && [
      claudeTraits(model).refusesForcedTools && 'tool_choice: type "tool" and "any" are not supported for this model.',
      // Source: docs/models/anthropic.md in pydantic/pydantic-ai.
      thinking?.type === "enabled" && "Thinking may not be enabled when tool_choice forces tool use.",
    ],

  (incoming) => {
    const { type, block_binding: binding } = incoming.body.thinking ?? {};
    return (
      binding &&
      !(hasBindingBeta(incoming) && (type === "adaptive" || type === "enabled")) &&
      `thinking.${type}.block_binding: Extra inputs are not permitted`
    );
  },

  (incoming) => {
    const { invalid, unbound } = checkThinkingBlocks(incoming);
    const drops = incoming.body.thinking?.block_binding?.prefix_mismatch_behavior === "drop_block";
    const mismatch = (path: string) =>
      `${path}: Invalid \`signature\` in \`thinking\` block. The block is bound to a different conversation. Remove ` +
      'the block, or set `thinking.block_binding.prefix_mismatch_behavior` to "drop_block".';
    return [invalid, !drops && unbound.map(mismatch)];
  },
];

/** Writes an answer that starts with a signed thinking block, if the model thinks. */
export function writeThinkingMessage(incoming: ReceivedRequest<AnthropicBody>, answer: Answer): ReplyWriter {
  const { model } = incoming;
  const { version, bindsThinking } = claudeTraits(model);
  const { type = version >= 5 ? "adaptive" : "disabled", display } = incoming.body.thinking ?? {};
  // The newer models hide their thinking by default, which leaves a block with a signature and no text.
  const own = display === "summarized" || version < 4.7 ? DEFAULT_REASONING : "";
  const shown = display === "omitted" ? "" : (answer.reasoning ?? own);
  const reasoning = type === "adaptive" || type === "enabled" ? shown : answer.reasoning;

  const { unbound, lastKept, prefix } = checkThinkingBlocks(incoming);
  const signature = sign("anthropic", digest(reasoning), bindsThinking ? prefix : "", lastKept);
  const dropped = unbound.map((path) => ({ type: "thinking_dropped", path, reason: "prefix_binding_mismatch" }));
  const fields = hasBindingBeta(incoming) ? { input_transformations: dropped } : {};
  return writeMessage(model, { ...answer, reasoning }, signature, fields);
}
