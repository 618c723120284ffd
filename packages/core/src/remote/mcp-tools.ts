import type { StructuredToolInterface } from "@langchain/core/tools";
import { digest } from "../digest.js";
import { invalidConfig, messageOf } from "../errors.js";
import { copyTool, guardTool, isCleared, withoutGuard } from "../human/approval.js";
import type { Invoke } from "../langgraph/hooks.js";
import type { Logger } from "../logger.js";
import { activeRun } from "../run/current-run.js";
import type { McpServerSettings } from "../settings/settings.js";
import type { McpConnection, McpToolOffer, ToolHints } from "./connectors.js";
import type { McpDependency } from "./dependency.js";
import { approvalOf, legalToolName, listedForApproval, policyOf, unmatchedEntries } from "./tool-policy.js";

/**
 * What its server says of a tool from `listTools`. A tool that has no hints gives an empty object.
 *
 * @example const readers = (await config.listTools()).filter((tool) => toolHints(tool).readOnlyHint);
 */
export function toolHints(tool: StructuredToolInterface): ToolHints {
  return { ...Reflect.get(tool, "metadata")?.annotations };
}

/**
 * Fails when `require-approval` names a tool that the server lacks: a typo there would leave the real one unguarded.
 * One in the other lists takes no guard away, so it is a warning.
 */
export async function checkToolLists(server: McpServerSettings, connection: McpConnection, logger: Logger) {
  const unmatched = unmatchedEntries(server, await connection.listTools());
  if (unmatched.some(({ key }) => key === "require-approval")) {
    throw invalidConfig(unmatched.map(({ message }) => message).join("\n"));
  }
  for (const { message } of unmatched) logger.warn({ dependency: server.name }, message);
}

/** The names of the tools that each server last listed. */
const lastListed = new WeakMap<McpDependency, string[]>();

/** A server's tool names, whether it is up or not: those it last listed, or else those that the config gives it. */
function namesOf(server: McpDependency): string[] {
  const { settings } = server;
  const written = [...listedForApproval(settings), ...settings.noApproval, ...(settings.tools ?? [])];
  const names = written.filter((name) => !name.includes("*") && policyOf(settings, { name }).offered);
  return lastListed.get(server) ?? [...new Set(names.map(legalToolName))];
}

async function offersOf(server: McpDependency, logger: Logger) {
  try {
    const connection = await server.connectIfUp();
    if (!connection) return [];
    const all = await server.withoutSecrets(connection.listTools());
    const tools = all.filter((tool) => policyOf(server.settings, tool).offered);
    const names = tools.map((tool) => legalToolName(tool.name));
    lastListed.set(server, names);
    return tools.map((tool) => ({ tool, server }));
  } catch (error) {
    if (server.settings.required) throw error;
    logger.warn({ dependency: server.name }, `The tools of "${server.name}" are left out for now: ${messageOf(error)}`);
    return [];
  }
}

/** By the connector's own tool, so that listing twice gives the same ones. */
const made = new WeakMap<StructuredToolInterface, StructuredToolInterface>();

/**
 * The tools that the servers offer, each with its guard. A name that two share gets the server's name in front. That
 * counts a server that is down, so that a name in a conversation does not pass to another server.
 */
export async function listMcpTools(servers: McpDependency[], logger: Logger): Promise<StructuredToolInterface[]> {
  const lists = await Promise.all(servers.map((server) => offersOf(server, logger)));
  const offers = lists.flat();
  const absent = servers.filter((_server, index) => lists[index]?.length === 0).flatMap(namesOf);
  const uses = new Map<string, number>();
  for (const name of [...offers.map(({ tool }) => legalToolName(tool.name)), ...absent])
    uses.set(name, (uses.get(name) ?? 0) + 1);
  const taken = new Set([...uses].flatMap(([name, count]) => (count === 1 ? [name] : [])));
  return offers.map(({ tool, server }) => {
    let name = legalToolName(tool.name);
    if (uses.get(name) !== 1) {
      name = legalToolName(`${server.settings.name}_${tool.name}`);
      if (taken.has(name)) name = legalToolName(`${name}_${digest(server.settings.name, tool.name).slice(0, 6)}`);
      taken.add(name);
    }
    const bare = tool.as(name);
    const given = made.get(bare) ?? withPolicy(server, tool, bare);
    made.set(bare, given);
    return given;
  });
}

/** The tool that code and models get for `offer`: guarded as the config and the server say, and with clean errors. */
function withPolicy(server: McpDependency, offer: McpToolOffer, bare: StructuredToolInterface) {
  // Run as `plain` itself, which is the tool that its guard lets through.
  const invokePlain: Invoke = async (input, config) => {
    const result = await server.withoutSecrets(bare.invoke.call(plain, input, config));
    server.answered();
    return result;
  };
  const plain = copyTool(bare, { invoke: invokePlain });
  const guarded = guardTool(plain, approvalOf(server.settings, offer), digest(server.settings.name, offer.name));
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
