import { BradkError, currentRun, type RunContext } from "@bradk/core";
import { lenient, type McpServerSettings, type McpToolOffer, outboundHeaders } from "@bradk/core/spi";
import { DynamicStructuredTool, type StructuredToolInterface } from "@langchain/core/tools";
import { z } from "zod";
import type { McpClient } from "../sdk/client.js";
import type { Progress } from "../sdk/session.js";
import { partOf, resultText, toolResult } from "./content.js";
import { portableSchema } from "./portable-schema.js";

/** Some servers write a hint as text or as a number, and a warning must not be lost to that. */
const hint = lenient(z.union([z.boolean(), z.coerce.string().pipe(z.stringbool())]));

const hints = z.object({
  title: lenient(z.string()),
  readOnlyHint: hint,
  destructiveHint: hint,
  idempotentHint: hint,
  openWorldHint: hint,
});

/** An item of `tools/list`. */
export const toolListing = z.object({
  name: z.string().min(1),
  title: z.string().catch(""),
  description: z.string().catch(""),
  inputSchema: z.unknown().optional(),
  annotations: lenient(hints),
  execution: lenient(z.object({ taskSupport: z.string() })),
});

/** A parsed item of `tools/list`. */
export type ToolListing = z.output<typeof toolListing>;

/** Options for a request that the running task makes: its headers, and its signal with `signal` merged in. */
export function onBehalfOfRun(entry: McpServerSettings, signal?: AbortSignal, activityId?: string) {
  const signals = [signal, currentRun()?.signal].filter((candidate) => candidate !== undefined);
  const headers = outboundHeaders(entry, activityId);
  return { headers, signal: signals.length > 1 ? AbortSignal.any(signals) : signals[0] };
}

/** Tells a server on whose word it acts, and lets it drop a call that it has already had. */
function metaOf({ taskId, requester, approver, idempotencyKey }: RunContext) {
  return {
    "bradk/task-id": taskId,
    "bradk/requester": requester,
    "bradk/approver": approver,
    "bradk/idempotency-key": idempotencyKey,
  };
}

function progressText(tool: string, { message, progress, total }: Progress): string | undefined {
  // A bare count is a sign of life, and tells a person nothing.
  return message ? `${tool}: ${message}` : total ? `${tool}: ${progress} of ${total}` : undefined;
}

/** One of a server's tools, ready to become a LangChain tool under any name. */
export function offerOf(client: McpClient, entry: McpServerSettings, listing: ToolListing): McpToolOffer {
  const made = new Map<string, StructuredToolInterface>();
  const make = (name: string) =>
    new DynamicStructuredTool({
      name,
      description: listing.description || listing.title || listing.name,
      schema: portableSchema(listing.inputSchema),
      metadata: listing.annotations && { annotations: { ...listing.annotations } },
      responseFormat: "content_and_artifact",
      verboseParsingErrors: true,
      async func(args: unknown, callbacks, config) {
        const run = currentRun();
        // Unlike `tool()`, this class leaves the ambient config at the tool's caller.
        const options = onBehalfOfRun(entry, config?.signal, callbacks?.runId);
        const onProgress = (progress: Progress) => {
          const text = progressText(name, progress);
          if (text) run?.status(text);
        };
        const params = { name: listing.name, arguments: args, ...(run && { _meta: metaOf(run) }) };
        const result = await client.request("tools/call", params, toolResult, { ...options, onProgress });
        if (result.isError) throw new BradkError("tool_error", resultText(result));
        const parts = result.content.map(partOf).filter((part) => part.kind !== "text");
        if (result.structuredContent != null) parts.push({ kind: "data", data: result.structuredContent });
        return [resultText(result), parts.length > 0 ? parts : undefined];
      },
    });
  return {
    name: listing.name,
    hints: listing.annotations,
    as(name: string): StructuredToolInterface {
      const tool = made.get(name) ?? make(name);
      made.set(name, tool);
      return tool;
    },
  };
}
