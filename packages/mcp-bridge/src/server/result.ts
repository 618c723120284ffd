import type { Part } from "@bradk/core";
import { type EndpointUpdate, isWaiting, TEAM_EXTENSION } from "@bradk/core/spi";
import { CALL_TOOL, PARTS_KEY } from "../agent-wire.js";
import type { CallToolResult, ContentBlock } from "../sdk/server.js";

function blockOf(part: Part, index: number): ContentBlock {
  if (part.kind === "text") return { type: "text", text: part.text };
  if (part.kind === "data") return { type: "text", text: JSON.stringify(part.data ?? null) };
  const { url, bytes = "", mediaType: mimeType, filename: name = `file-${index + 1}` } = part;
  if (url !== undefined) return { type: "resource_link", uri: url, name, mimeType };
  if (mimeType?.startsWith("image/")) return { type: "image", data: bytes, mimeType };
  if (mimeType?.startsWith("audio/")) return { type: "audio", data: bytes, mimeType };
  return { type: "resource", resource: { uri: `attachment:${encodeURIComponent(name)}`, mimeType, blob: bytes } };
}

/** A task's last update as a tool result. The first block is the answer, the question or the reason, and no more. */
export function resultOf(
  update: EndpointUpdate,
  asked: { contextId?: string; metadata: object },
  isTyped: boolean,
): CallToolResult {
  // A bradk agent takes parts as they are.
  const isTeam = TEAM_EXTENSION in asked.metadata;
  const { state, text = "", parts = [], taskId, contextId, metadata } = update;
  const waits = isWaiting(state);
  const how = `call ${CALL_TOOL} again with context_id ${JSON.stringify(contextId)}`;
  const note = `[state: ${state}. To ${waits ? "answer" : "go on with this conversation"}, ${how}.]`;
  const data = parts.flatMap((part) => (part.kind === "data" ? [part.data] : []));
  const isOutput = isTyped && state === "completed" && !isTeam;
  return {
    content: [
      // A typed answer's JSON comes first, for a caller that reads no further.
      ...(isOutput && !text ? [] : [{ type: "text" as const, text }]),
      ...(isTeam ? [] : parts.map(blockOf)),
      ...(state === "completed" && asked.contextId ? [] : [{ type: "text" as const, text: note }]),
    ],
    structuredContent: {
      text,
      state,
      context_id: contextId,
      task_id: taskId,
      question: metadata.interrupt,
      error: metadata.error,
      usage: metadata.usage_total,
      data: data.length > 0 && !isTeam ? data : undefined,
      output: isOutput ? data[0] : undefined,
    },
    isError: !waits && state !== "completed",
    _meta: { ...metadata, ...(isTeam && parts.length > 0 && { [PARTS_KEY]: parts }) },
  };
}

/** The result for a message that was refused, or whose task could not be watched to its end. */
export function refusalOf(code: string, text: string): CallToolResult {
  const error = { code };
  return {
    content: [{ type: "text", text }],
    structuredContent: { text, state: "failed", error },
    isError: true,
    _meta: { error },
  };
}
