import { BradkError } from "@bradk/core";
import {
  type BaseMessage,
  type ContentBlock,
  HumanMessage,
  SystemMessage,
  ToolMessage,
} from "@langchain/core/messages";

const TEXT_FILE = /^text\/|^application\/([\w.-]+\+)?(json|xml|yaml)\b/i;

/** The messages in a form that this provider takes. Its client would throw, or send what its server refuses. */
export function sendable(provider: string, messages: BaseMessage[]): BaseMessage[] {
  return (provider === "google" ? withOneSystemMessage(messages) : messages).map((message) => {
    const { content } = message;
    if (typeof content === "string") return message;
    // Only Anthropic takes more than text from a tool.
    if (ToolMessage.isInstance(message) && provider !== "anthropic") {
      const { tool_call_id, name, status } = message;
      return new ToolMessage({ tool_call_id, name, status, content: content.map(asText).join("\n") });
    }
    if (!HumanMessage.isInstance(message)) return message;
    const { name, response_metadata } = message;
    const blocks = content.map(withFileAsText);
    return new HumanMessage({
      name,
      response_metadata,
      content: provider === "ollama" ? blocks.map(forOllama) : blocks,
    });
  });
}

function withOneSystemMessage(messages: BaseMessage[]): BaseMessage[] {
  if (messages.findLastIndex(({ type }) => type === "system") <= 0) return messages;
  const texts = messages.filter(({ type }) => type === "system").map(({ text }) => text);
  return [new SystemMessage(texts.join("\n\n")), ...messages.filter(({ type }) => type !== "system")];
}

function asText(block: ContentBlock): string {
  const { type, text, mimeType, url } = withFileAsText(block);
  if (typeof text === "string") return text;
  return `[${mimeType ?? type}${typeof url === "string" && /^https?:/.test(url) ? ` at ${url}` : ""}, not shown]`;
}

/** OpenAI and Anthropic take no file but a PDF. */
function withFileAsText(block: ContentBlock): ContentBlock {
  const { type, data, mimeType, metadata } = block;
  if (type !== "file" || typeof data !== "string" || !TEXT_FILE.test(String(mimeType))) return block;
  const name = Reflect.get(Object(metadata), "filename") ?? mimeType;
  return { type: "text", text: `[File ${name}]\n${Buffer.from(data, "base64").toString()}` };
}

function forOllama(block: ContentBlock): ContentBlock {
  const { type, data, mimeType } = block;
  if (type === "text" || type === "image_url") return block;
  if (type === "image" && typeof data === "string") {
    return { type: "image_url", image_url: `data:${mimeType};base64,${data}` };
  }
  throw new BradkError("unsupported", "An Ollama model takes only text and images. Leave the other file out.");
}
