import type { StructuredToolInterface } from "@langchain/core/tools";
import { closest } from "fastest-levenshtein";
import type { McpServerSettings } from "../config/settings.js";
import { digest } from "../digest.js";
import { BradkError, messageOf } from "../errors.js";
import { guardTool } from "../human/approval.js";
import type { Logger } from "../logger.js";
import type { McpConnection } from "./connectors.js";
import type { Dependency } from "./dependency.js";

/** One MCP server of the config. */
export type McpDependency = Dependency<McpServerSettings, McpConnection>;

/** `name` as every provider takes it: letters, digits, `_` and `-`, no digit first, and at most 64 of them. */
export function legalToolName(name: string): string {
  const legal = name.replace(/[^\w-]/g, "_").replace(/^(?![A-Za-z_])/, "_");
  return legal.length <= 64 ? legal : `${legal.slice(0, 55)}_${digest(name).slice(0, 8)}`;
}

/** Fails when `require-approval` names a tool that the server lacks: a typo there would leave the real one unguarded. */
export async function checkApprovalNames({ name, requireApproval }: McpServerSettings, connection: McpConnection) {
  if (!Array.isArray(requireApproval) || requireApproval.length === 0) return;
  const offered = (await connection.listTools()).map((tool) => tool.name);
  const unknown = requireApproval.find((wanted) => !offered.some((tool) => sameTool(wanted, tool)));
  if (unknown === undefined) return;
  const hint = offered.length > 0 ? ` Did you mean "${closest(unknown, offered)}"?` : "";
  throw new BradkError(
    "invalid_config",
    `require-approval names "${unknown}", which the MCP server "${name}" does not offer.${hint}`,
  );
}

const sameTool = (written: string, tool: string) => written === tool || written === legalToolName(tool);

/** The names of the tools that each server last listed. */
const lastListed = new WeakMap<McpDependency, string[]>();

/** A server's tool names, whether it is up or not: those it last listed, or else those that the config gives it. */
function namesOf(server: McpDependency): string[] {
  const guards = server.settings.requireApproval;
  return lastListed.get(server) ?? (Array.isArray(guards) ? [...new Set(guards.map(legalToolName))] : []);
}

async function offersOf(server: McpDependency, logger: Logger) {
  try {
    const tools = await (await server.connectIfUp())?.listTools();
    if (!tools) return [];
    const names = tools.map((tool) => legalToolName(tool.name));
    lastListed.set(server, names);
    return tools.map((tool) => ({ tool, server: server.settings }));
  } catch (error) {
    if (server.settings.required) throw error;
    logger.warn({ dependency: server.name }, `The tools of "${server.name}" are left out for now: ${messageOf(error)}`);
    return [];
  }
}

/**
 * The servers' tools, guarded as the config says. A name that two share gets the server's name in front. That counts a
 * server that is down, so that a name in a conversation does not pass to another server.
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
      name = legalToolName(`${server.name}_${tool.name}`);
      if (taken.has(name)) name = legalToolName(`${name}_${digest(server.name, tool.name).slice(0, 6)}`);
      taken.add(name);
    }
    const guards = server.requireApproval;
    const guarded = Array.isArray(guards) ? guards.some((written) => sameTool(written, tool.name)) : guards;
    return guarded ? guardTool(tool.as(name), {}, digest(server.name, tool.name)) : tool.as(name);
  });
}
