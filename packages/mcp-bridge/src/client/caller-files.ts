import { attachFile, currentRun, type FilePart } from "@bradk/core";
import { type Block, isForModel, type ToolResult } from "./content.js";

/** The last piece of a URI's path, with nothing that a file system or a header would act on. */
const nameIn = (uri: string) =>
  /([^/\\]*?)\/*(?:[?#].*)?$/s
    .exec(uri)?.[1]
    ?.replace(/[^\w.-]+/g, "_")
    .replace(/^\.+/, "");

function fileOf(block: Block, tool: string): FilePart {
  const encoded = (text: string) => Buffer.from(text).toString("base64");
  // Decoded first, since some servers break their base64 into lines.
  const normal = (base64: string) => Buffer.from(base64, "base64").toString("base64");
  if (block.type === "text")
    return { kind: "file", filename: `${tool}.txt`, mediaType: "text/plain", bytes: encoded(block.text) };
  if (block.type === "resource_link") {
    return {
      kind: "file",
      filename: nameIn(block.name ?? block.uri) || tool,
      mediaType: block.mimeType,
      url: block.uri,
    };
  }
  if (block.type === "resource") {
    const { uri, text, blob = "", mimeType = text === undefined ? undefined : "text/plain" } = block.resource;
    return {
      kind: "file",
      filename: nameIn(uri) || tool,
      mediaType: mimeType,
      bytes: text === undefined ? normal(blob) : encoded(text),
    };
  }
  const extension = /\/(?:x-)?(\w+)/.exec(block.mimeType ?? "")?.[1] ?? "bin";
  return { kind: "file", filename: `${tool}.${extension}`, mediaType: block.mimeType, bytes: normal(block.data) };
}

/**
 * Sends the blocks whose audience is the user to the task's caller, as files, and returns their labels. Text that is
 * for the model too is left to the model to pass on.
 */
export function sendToCaller({ content }: ToolResult, tool: string): Map<Block, string> {
  const isSent = (block: Block) => block.audience?.includes("user") && !(block.type === "text" && isForModel(block));
  const sent = currentRun() ? content.filter(isSent) : [];
  // The lines after the first are a text file's content.
  return new Map(sent.map((block) => [block, attachFile(fileOf(block, tool)).split("\n", 1).join()]));
}
