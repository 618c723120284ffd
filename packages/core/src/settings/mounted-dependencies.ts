// The MCP servers and remote agents that a mounted config lists, each with what the image's config says of it.
import { isDeepStrictEqual } from "node:util";
import { kebab } from "./normalize.js";
import type { ParsedSettings } from "./parse-settings.js";
import { type McpServerSettings, mcpServer, type RemoteAgentSettings, type ToolRules } from "./settings.js";

/** Takes a warning about the mounted config. */
export type Warn = (message: string) => void;

type Entry = McpServerSettings | RemoteAgentSettings;

/** In a cluster, `ClusterView` is `cluster-view`. */
const bare = (name: string) =>
  name
    .normalize()
    .toLowerCase()
    .replace(/[^a-z\d]/g, "") || name;

const atSameUrl = (one: Entry, other: Entry) => one.url !== undefined && one.url === other.url;

/** For each mounted entry, the image's with its name, or else with its address. None is taken twice. */
function pair<Kind extends Entry>(own: Kind[], mounted: Kind[]): Map<Kind, Kind> {
  const pairs = new Map<Kind, Kind>();
  const likenesses: ((one: Kind, other: Kind) => boolean)[] = [
    (one, other) => one.name === other.name,
    (one, other) => bare(one.name) === bare(other.name),
    atSameUrl,
  ];
  for (const isAlike of likenesses) {
    for (const entry of mounted.filter((entry) => !pairs.has(entry))) {
      const found = own.find((other) => isAlike(entry, other) && ![...pairs.values()].includes(other));
      if (found) pairs.set(entry, found);
    }
  }
  return pairs;
}

/** The image's headers, apart from those that the mounted config gives too. */
export function mountedHeaders(own: Entry["headers"] = {}, given: Entry["headers"] = {}): Entry["headers"] {
  const replaced = Object.keys(given).map((name) => name.toLowerCase());
  const kept = Object.entries(own).filter(([name]) => !replaced.includes(name.toLowerCase()));
  return { ...Object.fromEntries(kept), ...given };
}

/** The keys whose mounted value is joined with the image's, or has a warning of its own. */
const JOINED_KEYS = ["name", "headers", "tools", "requireApproval", "noApproval"];

/** Names each key that was `written` in `entry`, and has another value in `used`. */
function warnOfUnused(entry: Entry, written: object, used: Entry, warn: Warn): void {
  for (const key of Object.keys(written).filter((key) => !JOINED_KEYS.includes(key))) {
    if (!isDeepStrictEqual(Reflect.get(entry, key), Reflect.get(used, key)))
      warn(`cannot change ${kebab(key)} of "${entry.name}". Change it in the image's config, and build again.`);
  }
}

/** The image's entry at the mounted address. One that the image does not know gets no caller's credential. */
function moved<Kind extends Entry>(entry: Kind, own: Kind | undefined): Kind {
  if (!own) return { ...entry, forwardCredential: false };
  return { ...own, url: entry.url, headers: mountedHeaders(own.headers, entry.headers), tls: own.tls ?? entry.tls };
}

/** The remote agents that the mounted config lists. */
export function mountedAgents(image: ParsedSettings, file: ParsedSettings, warn: Warn): RemoteAgentSettings[] {
  const [own, mounted] = [image.settings.remoteAgents, file.settings.remoteAgents];
  const pairs = pair(own, mounted);
  for (const { name } of own.filter((agent) => ![...pairs.values()].includes(agent)))
    warn(`lists no remote agent named "${name}", so the image's entry and its headers are not used.`);
  return mounted.map((agent, index) => {
    const written = Object(file.written.remoteAgents)[index];
    const used = { ...moved(agent, pairs.get(agent)), ...("protocol" in written && { protocol: agent.protocol }) };
    warnOfUnused(agent, written, used, warn);
    return used;
  });
}

const rulesOf = ({ tools, requireApproval, noApproval, approval }: ToolRules): ToolRules => ({
  tools,
  requireApproval,
  noApproval,
  approval,
});

const named = ({ requireApproval }: ToolRules) => (Array.isArray(requireApproval) ? requireApproval : []);

/** A rule by which `tools` ask, and no other. */
const asking = (tools: string[], { approval }: ToolRules): ToolRules => ({
  requireApproval: tools,
  noApproval: ["*"],
  approval,
});

/** The name, address and rules of a `disabled` entry, which was never checked. Unreadable rules offer no tool. */
function turnedOff(entry: object): McpServerSettings {
  const { name, url } = Object(entry);
  const base = { name: "off", command: "off", disabled: true };
  const rules = mcpServer.safeParse({ ...base, ...rulesOf(Object(entry)) }).data;
  return { ...(rules ?? mcpServer.parse({ ...base, tools: [] })), name: String(name), url };
}

/** The MCP servers that the mounted config lists, under the image's rules, and those that the image starts itself. */
export function mountedServers(image: ParsedSettings, file: ParsedSettings, warn: Warn): McpServerSettings[] {
  const own = [...image.settings.mcpServers, ...image.omitted.disabled.map(turnedOff)];
  const mounted = file.settings.mcpServers;
  const pairs = pair(own, mounted);
  const isOff = (entry: McpServerSettings) => pairs.get(entry)?.disabled;
  for (const { name } of mounted.filter(isOff)) warn(`cannot turn on "${name}", which the image has disabled.`);
  const reached = mounted.filter((entry) => entry.url && !isOff(entry));
  for (const server of mounted.filter((entry) => entry.command && !isOff(entry))) {
    const known = pairs.get(server);
    if ([known?.command, known?.args].join() !== [server.command, server.args].join())
      warn(`cannot start a program, so the command of "${server.name}" is not used.`);
  }
  const unmoved = own.filter((server) => !server.disabled && !reached.some((entry) => pairs.get(entry) === server));
  const missing = unmoved.filter(({ url }) => url);
  for (const { name } of missing)
    warn(`gives no address for the MCP server "${name}". Its rules hold for each server that has a new address.`);

  const servers = reached.map((entry): McpServerSettings => {
    const known = pairs.get(entry);
    if (!known && own.length > 0)
      warn(
        `adds the MCP server "${entry.name}". It may be any of the image's, so the rules of all of them hold for it.`,
      );
    if (entry.noApproval.some((tool) => !known?.noApproval.includes(tool)))
      warn(`cannot add to no-approval, as it does for "${entry.name}".`);
    const isMoved = known?.url !== entry.url;
    const entriesOf = (other: McpServerSettings) => [other, ...reached.filter((twin) => pairs.get(twin) === other)];
    const mayBe = (other: McpServerSettings) =>
      !known || (isMoved && missing.includes(other)) || entriesOf(other).some((place) => atSameUrl(entry, place));
    // A new address may be another server's alias, so a tool that the image names for approval asks there too.
    const imageRules = own
      .filter((other) => other !== known && (isMoved || !other.disabled))
      .flatMap((other) => (mayBe(other) ? [rulesOf(other)] : isMoved ? [asking(named(other), other)] : []));
    const addedRule = { ...asking(entry.requireApproval === true ? ["*"] : named(entry), entry), tools: entry.tools };
    if ([known, ...imageRules].some((rules) => rules?.approval?.by)) addedRule.approval = undefined;
    const used = {
      ...moved(entry, known),
      command: undefined,
      type: entry.type ?? (known?.url ? known.type : undefined),
      noApproval: known?.noApproval ?? [],
      // A start fails if the server lacks a tool that is named here, so a typo in either file is found.
      requireApproval: known?.requireApproval === true || [...new Set([...named(known ?? entry), ...named(entry)])],
      ...(!known && { approval: undefined }),
      furtherRules: [...imageRules, addedRule],
    };
    const written = Object(file.written.mcpServers)[mounted.indexOf(entry)];
    warnOfUnused(entry, written, { ...used, approval: addedRule.approval ?? used.approval }, warn);
    return used;
  });
  return [...servers, ...unmoved.filter(({ command }) => command)];
}
