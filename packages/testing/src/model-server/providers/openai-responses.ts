import { partsOf } from "../../model/messages.js";
import { ProviderError } from "../../model/provider-rules.js";
import { isOutputItem, type ResponsesBody, type ResponsesItem, responses } from "../formats/responses.js";
import { reasoningIdOf } from "../formats/responses-reply.js";
import { digest, randomId, verify } from "../formats/signatures.js";
import type { Problem, ReceivedRequest, Rule, WireFormat } from "../formats/wire-format.js";
import * as openai from "./openai-rules.js";
import { DEFAULT_REASONING, isOneOf } from "./provider.js";

// Source of both lists: ResponseCreateParams and ResponseInputItem in the openai package.
const FIELDS = `background context_management conversation include input instructions max_output_tokens max_tool_calls
  metadata model moderation parallel_tool_calls previous_response_id prompt prompt_cache_key prompt_cache_options
  prompt_cache_retention reasoning safety_identifier service_tier store stream stream_options temperature text
  tool_choice tools top_logprobs top_p truncation user`;
const ITEMS: Record<string, { required: string[]; optional: string }> = {
  message: { required: ["role", "content"], optional: "phase" },
  function_call: { required: ["call_id", "name", "arguments"], optional: "namespace caller" },
  function_call_output: { required: ["call_id", "output"], optional: "name namespace caller" },
  reasoning: { required: ["summary"], optional: "content encrypted_content" },
  item_reference: { required: ["id"], optional: "" },
};

// Unconfirmed: PDFs, text and office documents.
const FILE_TYPES = /^text\/|^application\/(pdf|json|rtf|msword|vnd\.(ms-|openxmlformats|oasis))/;

type ItemContext = ReceivedRequest<ResponsesBody> & { index: number; before: ResponsesItem[]; after: ResponsesItem[] };

function eachItem(check: (item: ResponsesItem, context: ItemContext) => Problem): Rule<ResponsesBody> {
  return (incoming) =>
    partsOf(incoming.body.input).map((item, index, items) =>
      check(item, { ...incoming, index, before: items.slice(0, index), after: items.slice(index + 1) }),
    );
}

// The calls of a reply that had reasoning are known by the start of their ids, so the server needs no memory.
function reasonedCallPrefix({ server, model }: ReceivedRequest<ResponsesBody>): string {
  return `call_${digest(server.provider, model).slice(0, 8)}`;
}

function withoutReasoning({ id, call_id, type = "message" }: ResponsesItem, reasoningId?: string): string {
  const missing = reasoningId ? `: '${reasoningId}'` : "";
  return `Item '${id ?? call_id}' of type '${type}' was provided without its required 'reasoning' item${missing}.`;
}

const RULES: Rule<ResponsesBody>[] = [
  ({ body }) => openai.unknownParameters(body, FIELDS),
  ({ body, model }) => openai.checkSampling(model, "reasoning.effort", body.reasoning?.effort, body.temperature),

  // Quoted in client code.
  ({ body: { max_output_tokens: asked } }) =>
    (asked ?? 16) < 16 &&
    `Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16, but got ${asked} instead.`,

  // This server stores nothing, as if every request had `store: false`.
  ({ body: { previous_response_id: id } }) =>
    id &&
    openai.invalid(
      "previous_response_id",
      `Previous response with id '${id}' not found.`,
      "previous_response_not_found",
    ),

  // Tools and the choice of one are flat here. Source: FunctionTool and ToolChoiceFunction in the openai package.
  ({ body }) =>
    body.tools?.map((tool, index) => [
      !tool.type && `Missing required parameter: 'tools[${index}].type'.`,
      tool.type === "function" &&
        (tool.name
          ? openai.checkFunction(tool, `tools[${index}]`)
          : `Missing required parameter: 'tools[${index}].name'.`),
    ]),
  ({ body: { tool_choice: choice } }) =>
    typeof choice === "string"
      ? !isOneOf(choice, "none auto required") &&
        `Invalid value: '${choice}'. Supported values are: 'none', 'auto', and 'required'.`
      : choice?.type === "function" && !choice.name && "Missing required parameter: 'tool_choice.name'.",
  ({ body: { text } }) => text?.format?.type === "json_schema" && openai.checkReplySchema(text.format, "text.format"),

  eachItem((item, { index }) => {
    const { type = "message", role, id } = item;
    const shape = ITEMS[type];
    if (!shape) return `Invalid value: '${type}' for 'input[${index}].type'.`;
    const given = new Map(Object.entries(item));
    return [
      role &&
        !isOneOf(role, "user assistant system developer") &&
        `Invalid value: '${role}' for 'input[${index}].role'.`,
      openai.unknownParameters(
        item,
        `type id status ${shape.required.join(" ")} ${shape.optional}`,
        `input[${index}].`,
      ),
      shape.required.map((key) => given.get(key) == null && `Missing required parameter: 'input[${index}].${key}'.`),
      // Both quoted in client code.
      type === "function_call" &&
        id?.startsWith("fc") === false &&
        `Invalid 'input[${index}].id': '${id}'. Expected an ID that begins with 'fc'.`,
      (item.call_id?.length ?? 0) > 64 &&
        `Invalid 'input[${index}].call_id': string too long. Expected a string with maximum length 64.`,
    ];
  }),

  // Source: ResponseInputContent and ResponseOutputMessage in the openai package.
  eachItem(({ type, role, content, output }, { index }) => {
    const types = role === "assistant" ? "output_text refusal" : "input_text input_image input_file";
    return partsOf(type === "reasoning" ? [] : (output ?? content)).map((part, position) => {
      const path = `input[${index}].content[${position}]`;
      if (!isOneOf(part.type, types)) return `Invalid value: '${part.type}'. Supported values are: ${types}.`;
      if (typeof (part.image_url ?? "") !== "string") return `Invalid type for '${path}.image_url': expected a string.`;
      return [openai.checkImage(part.image_url, path), openai.checkFile(part, path, FILE_TYPES)];
    });
  }),

  eachItem(({ type, id, encrypted_content: encrypted }, { after: [next], body, server }) => {
    if (type !== "reasoning" && type !== "item_reference") return undefined;
    // Source: the trackers of vercel/ai and openai/openai-agents-js.
    if (!encrypted && (body.store === false || type === "item_reference" || !reasoningIdOf(id))) {
      const why =
        " Items are not persisted when `store` is set to false. Try again with `store` set to true, or remove this " +
        "item from your input.";
      return new ProviderError(404, `Item with id '${id}' not found.${body.store === false ? why : ""}`, {
        param: "input",
      });
    }
    // Both quoted in client code.
    return [
      encrypted &&
        !verify(server.provider ?? "", encrypted) &&
        openai.invalid(
          "input",
          `The encrypted content for item ${id} could not be verified. Reason: Encrypted content could not be ` +
            "decrypted or parsed.",
          "invalid_encrypted_content",
        ),
      !(next && isOutputItem(next)) &&
        `Item '${id}' of type 'reasoning' was provided without its required following item.`,
    ];
  }),

  // An item that keeps its id needs the reasoning that it came with. Quoted in client code.
  eachItem((item, { before }) => {
    const needed = item.type !== "reasoning" && reasoningIdOf(item.id);
    return needed && !before.some(({ id }) => id === needed) && withoutReasoning(item, needed);
  }),

  // Stricter than OpenAI, which lets a call without its id pass and reasons afresh: a client that loses the reasoning
  // in the middle of a turn should hear of it.
  eachItem((item, { before, after, ...incoming }) => {
    if (item.type !== "function_call" || !item.call_id?.startsWith(reasonedCallPrefix(incoming))) return undefined;
    if (after.some(({ role }) => role === "user")) return undefined;
    const reply = before.slice(before.findLastIndex((other) => !isOutputItem(other)) + 1);
    return !reply.some(({ type }) => type === "reasoning") && withoutReasoning(item);
  }),

  // Quoted in client code.
  eachItem(({ type, call_id: id }, { before, after }) => {
    const has = (some: ResponsesItem[], kind: string) => some.some((item) => item.type === kind && item.call_id === id);
    return [
      type === "function_call" &&
        !has(after, "function_call_output") &&
        `No tool output found for function call ${id}.`,
      type === "function_call_output" &&
        !has(before, "function_call") &&
        `No tool call found for function call output with call_id ${id}.`,
    ];
  }),
];

const thinks = ({ model, body }: ReceivedRequest<ResponsesBody>) =>
  openai.gptTraits(model, body.reasoning?.effort).reasons;

/** The Responses API, as OpenAI and Azure serve it. */
export const strictResponses: WireFormat<ResponsesBody> = {
  ...responses,
  rules: RULES,
  newCallId: (incoming) => (thinks(incoming) ? reasonedCallPrefix(incoming) + randomId(16) : `call_${randomId()}`),
  reasoning: (incoming, scripted) =>
    thinks(incoming) ? (scripted ?? (incoming.body.reasoning?.summary ? DEFAULT_REASONING : "")) : undefined,
};
