import type { StructuredToolInterface } from "@langchain/core/tools";
import { digest } from "../digest.js";
import { copyTool, guardTool, isCleared, withoutGuard } from "../human/approval.js";
import type { Invoke } from "../langgraph/hooks.js";
import { activeRun } from "../run/current-run.js";
import type { McpServerSettings } from "../settings/settings.js";
import type { McpConnection, McpToolOffer, ToolHints } from "./connectors.js";
import type { Dependency } from "./dependency.js";
import { policyOf } from "./tool-policy.js";

/** One MCP server of the config. */
export type McpDependency = Dependency<McpServerSettings, McpConnection>;

/**
 * What its server says of a tool from `listTools`. A tool that has no hints gives an empty object.
 *
 * @example const readers = (await config.listTools()).filter((tool) => toolHints(tool).readOnlyHint);
 */
export function toolHints(tool: StructuredToolInterface): ToolHints {
  return { ...Reflect.get(tool, "metadata")?.annotations };
}

/** By the connector's own tool, so that listing twice gives the same ones. */
const made = new WeakMap<StructuredToolInterface, StructuredToolInterface>();

/** The tool that code and models get for `offer`: guarded as the config and the server say, and with clean errors. */
export function mcpTool(server: McpDependency, offer: McpToolOffer, name: string): StructuredToolInterface {
  const bare = offer.as(name);
  const tool = made.get(bare) ?? withPolicy(server, offer, bare);
  made.set(bare, tool);
  return tool;
}

function withPolicy(
  server: McpDependency,
  offer: McpToolOffer,
  bare: StructuredToolInterface,
): StructuredToolInterface {
  // Run as `plain` itself, which is the tool that its guard lets through.
  const invokePlain: Invoke = (input, config) => server.withoutSecrets(bare.invoke.call(plain, input, config));
  const plain = copyTool(bare, { invoke: invokePlain });
  const guarded = guardTool(plain, {}, digest(server.settings.name, offer.name));
  if (policyOf(server.settings, offer).needsApproval) return guarded;

  // Code may keep a tool for as long as it runs, and the server may mark it meanwhile. The mark then stays, so that a
  // question that is open cannot lose its guard.
  let marked = false;
  const invoke: Invoke = async (input, config) => {
    // `plain` looks for a verdict given here, even when a loop has cleared the call. Format 1 finds its verdicts by
    // tool and arguments, wherever they were given, and would apply the loop's a second time.
    const unmarked = isCleared(watched) && activeRun()?.run.journal.isFormat1 ? withoutGuard(plain) : plain;
    const offers = await server.connection?.listTools().catch(() => undefined); // the call reports an outage
    const now = offers?.find((other) => other.name === offer.name);
    if (now && policyOf(server.settings, now).needsApproval) marked = true;
    return (marked ? guarded : unmarked).invoke(input, config);
  };
  const watched = copyTool(bare, { invoke, call: invoke });
  return watched;
}
