import { BradkError, currentRun, type RunContext } from "@bradk/core";
import {
  callWithQuestions,
  lenient,
  type McpServerSettings,
  type McpToolOffer,
  outboundHeaders,
  outputMisfit,
  portableSchema,
} from "@bradk/core/spi";
import { DynamicStructuredTool, type StructuredToolInterface } from "@langchain/core/tools";
import { z } from "zod";
import type { McpClient } from "../sdk/client.js";
import type { Progress } from "../sdk/session.js";
import { sendToCaller } from "./caller-files.js";
import { isForModel, partOf, resultText, type ToolResult, toolResult } from "./content.js";
import { elicitationIn } from "./elicitation.js";
import type { QuestionRouter } from "./question-router.js";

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
  outputSchema: lenient(z.record(z.string(), z.unknown())),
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

/** A server of the config that has been reached. */
interface ToolServer {
  client: McpClient;
  entry: McpServerSettings;
  router: QuestionRouter;
}

/** Throws unless a result is a success, and is what its tool promised. */
function check(result: ToolResult, name: string, outputSchema: ToolListing["outputSchema"]): void {
  if (result.isError) throw new BradkError("tool_error", resultText(result));
  if (!outputSchema) return;
  const { structuredContent: data } = result;
  const misfit = data == null ? ": it has no structuredContent." : outputMisfit(outputSchema, data);
  if (misfit) throw new BradkError("tool_error", `${name} ran, but its result does not fit its outputSchema${misfit}`);
}

/** Calls a tool that the model knows as `name`. The task may pause in it, for a question of the server's. */
function callTool(
  { client, entry, router }: ToolServer,
  listing: ToolListing,
  { name, args, options }: { name: string; args: unknown; options: ReturnType<typeof onBehalfOfRun> },
): Promise<ToolResult> {
  const run = currentRun();
  const onProgress = (progress: Progress) => {
    const text = progressText(name, progress);
    if (text) run?.status(text);
  };
  const params = { name: listing.name, arguments: args, ...(run && { _meta: metaOf(run) }) };
  const { readOnlyHint, idempotentHint, destructiveHint } = listing.annotations ?? {};
  const isRepeatable = Boolean(idempotentHint || (readOnlyHint && !destructiveHint));
  return callWithQuestions<ToolResult>({ server: entry.name, tool: name, isRepeatable }, async (answers) => {
    const call = { tool: listing.name, taskId: run?.taskId, answers, signal: options.signal };
    const outcome = await router.send(call, (onElicit) =>
      client.request("tools/call", params, toolResult, { ...options, onProgress, onElicit }),
    );
    if ("error" in outcome) {
      const asked = outcome.asked ?? elicitationIn(outcome.error);
      if (asked) return { asked };
      throw outcome.error;
    }
    const { result, asked, mentioned } = outcome;
    const wentOn = !result.isError && !mentioned;
    // With nobody to ask, what the tool did without an answer is the result.
    if (asked && (run || !wentOn)) return { asked, ...(wentOn && { said: resultText(result) }) };
    check(result, name, listing.outputSchema);
    return { result };
  });
}

/** One of a server's tools, ready to become a LangChain tool under any name. */
export function offerOf(server: ToolServer, listing: ToolListing): McpToolOffer {
  const { client, entry } = server;
  const made = new Map<string, StructuredToolInterface>();
  const make = (name: string) =>
    new DynamicStructuredTool({
      name,
      description: listing.description || listing.title || listing.name,
      schema: portableSchema(listing.inputSchema),
      metadata: {
        ...(listing.annotations && { annotations: { ...listing.annotations } }),
        ...(client.instructions && { mcpServer: { name: entry.name, instructions: client.instructions } }),
      },
      responseFormat: "content_and_artifact",
      verboseParsingErrors: true,
      async func(args: unknown, callbacks, config) {
        // Unlike `tool()`, this class leaves the ambient config at the tool's caller.
        const options = onBehalfOfRun(entry, config?.signal, callbacks?.runId);
        const result = await callTool(server, listing, { name, args, options });
        const kept = result.content.filter((block) => !isForModel(block) || partOf(block).kind !== "text");
        const parts = kept.map(partOf);
        if (result.structuredContent != null) parts.push({ kind: "data", data: result.structuredContent });
        return [resultText(result, sendToCaller(result, name)), parts.length > 0 ? parts : undefined];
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
