import type { RunnableConfig } from "@langchain/core/runnables";
import type { StructuredToolInterface } from "@langchain/core/tools";
import type { McpServerSettings } from "../config/settings.js";
import { digest } from "../digest.js";
import { guardTool } from "../human/approval.js";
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
  const known = made.get(bare);
  if (known) return known;
  const plain = invokedBy(bare, (input, config) => server.withoutSecrets(bare.invoke(input, config)));
  const guarded = guardTool(plain, {}, digest(server.settings.name, offer.name));
  if (policyOf(server.settings, offer).needsApproval) return guarded;

  // Code may keep a tool for as long as it runs, and the server may mark it meanwhile. The mark then stays, so that a
  // question that is open cannot lose its guard.
  let marked = false;
  const watched = invokedBy(bare, async (input, config) => {
    const offers = await server.connection?.listTools().catch(() => undefined); // the call reports an outage
    const now = offers?.find((other) => other.name === offer.name);
    if (now && policyOf(server.settings, now).needsApproval) marked = true;
    return (marked ? guarded : plain).invoke(input, config);
  });
  made.set(bare, watched);
  return watched;
}

/** A copy of `tool` whose every way of being run leads to `invoke`. */
function invokedBy(
  tool: StructuredToolInterface,
  invoke: (input: unknown, config?: RunnableConfig) => Promise<unknown>,
): StructuredToolInterface {
  return Object.assign(Object.create(Object.getPrototypeOf(tool)), tool, { invoke, call: invoke });
}
