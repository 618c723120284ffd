// What `tools`, `require-approval`, `no-approval` and a server's own hints make of each of its tools.
import { closest } from "fastest-levenshtein";
import { digest } from "../digest.js";
import { escapeRegExp } from "../escape-regexp.js";
import type { McpServerSettings, ToolRules } from "../settings/settings.js";
import type { McpToolOffer, ToolHints } from "./connectors.js";

/** One tool of an MCP server, and what the config makes of it. */
export interface McpToolInfo {
  /** The server's own name for it. */
  name: string;
  hints: ToolHints;
  /** False when `tools` leaves it out. */
  offered: boolean;
  needsApproval: boolean;
  /** What decided `needsApproval`, if anything did. */
  decidedBy?: "require-approval" | "no-approval" | "destructiveHint";
}

/** An entry of one of the three lists that matches none of the server's tools. */
export interface UnmatchedEntry {
  key: "tools" | "require-approval" | "no-approval";
  entry: string;
  message: string;
}

/** `name` as every provider takes it: letters, digits, `_` and `-`, no digit first, and at most 64 of them. */
export function legalToolName(name: string): string {
  const legal = name.replace(/[^\w-]/g, "_").replace(/^(?![A-Za-z_])/, "_");
  return legal.length <= 64 ? legal : `${legal.slice(0, 55)}_${digest(name).slice(0, 8)}`;
}

function matches(entry: string, tool: string): boolean {
  if (!entry.includes("*")) return entry === tool || entry === legalToolName(tool);
  const pattern = new RegExp(`^${entry.split(/\*+/).map(escapeRegExp).join(".*")}$`, "s");
  return pattern.test(tool) || pattern.test(legalToolName(tool));
}

/** The entries of `require-approval`, when it is a list. */
export function listedForApproval({ requireApproval }: ToolRules): string[] {
  return Array.isArray(requireApproval) ? requireApproval : [];
}

const rulesOf = (server: McpServerSettings): ToolRules[] => [server, ...(server.furtherRules ?? [])];

/** Whether the tool is offered, which all of the server's rules must allow, and whether it asks, which any may demand. */
export function policyOf(server: McpServerSettings, offer: Omit<McpToolOffer, "as">): McpToolInfo {
  const verdicts = rulesOf(server).map((rules) => policyUnder(rules, offer));
  const strictest = verdicts.find(({ needsApproval }) => needsApproval) ?? policyUnder(server, offer);
  return { ...strictest, offered: verdicts.every(({ offered }) => offered) };
}

/** Who approves the tool, and whether they may edit it, by the rules that would have it ask. */
export function approvalOf(
  server: McpServerSettings,
  offer: Omit<McpToolOffer, "as">,
): NonNullable<ToolRules["approval"]> {
  // A tool that does not ask now comes to ask by being marked.
  const asked = policyOf(server, offer).needsApproval ? offer : { ...offer, hints: { destructiveHint: true } };
  const asking = rulesOf(server).filter((rules) => policyUnder(rules, asked).needsApproval);
  const naming = asking.filter((rules) => listedForApproval(rules).some((entry) => matches(entry, offer.name)));
  const own = asking.filter((rules) => rules === server);
  const by = [...own, ...naming, ...asking].find(({ approval }) => approval?.by)?.approval?.by;
  return { by, editable: asking.length > 0 && asking.every(({ approval }) => approval?.editable) };
}

/** A tool that both lists name asks. */
function policyUnder(server: ToolRules, { name, hints = {} }: Omit<McpToolOffer, "as">): McpToolInfo {
  const isIn = (list: string[]) => list.some((entry) => matches(entry, name));
  const tool = { name, hints, offered: !server.tools || isIn(server.tools) };
  if (isIn(listedForApproval(server))) return { ...tool, needsApproval: true, decidedBy: "require-approval" };
  if (isIn(server.noApproval)) return { ...tool, needsApproval: false, decidedBy: "no-approval" };
  if (server.requireApproval === true) return { ...tool, needsApproval: true, decidedBy: "require-approval" };
  if (hints.destructiveHint) return { ...tool, needsApproval: true, decidedBy: "destructiveHint" };
  return { ...tool, needsApproval: false };
}

/** The entries that match none of `offers`, which are all of the server's tools. */
export function unmatchedEntries(server: McpServerSettings, offers: McpToolOffer[]): UnmatchedEntry[] {
  const names = offers.map(({ name }) => name);
  const lists = [
    ["tools", server.tools ?? []],
    ["require-approval", listedForApproval(server)],
    ["no-approval", server.noApproval],
  ] as const;
  return lists.flatMap(([key, entries]) =>
    entries
      .filter((entry) => !names.some((name) => matches(entry, name)))
      .map((entry) => {
        const hint = names.length > 0 ? ` Did you mean "${closest(entry, names)}"?` : "";
        const message = `${key} names "${entry}", which the MCP server "${server.name}" does not offer.${hint}`;
        return { key, entry, message };
      }),
  );
}
