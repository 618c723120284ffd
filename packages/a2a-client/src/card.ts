import { type AgentCard, BradkError } from "@bradk/core";
import { cardFromWire, TEAM_EXTENSION } from "@bradk/core/spi";
import { z } from "zod";

/** An agent's card, and how to talk to it. */
export interface Discovery {
  card: AgentCard;
  /** Where it may take requests, the likeliest first. All are on the configured origin. */
  endpoints: [URL, ...URL[]];
  binding: "JSONRPC" | "HTTP+JSON";
  /** The version that the card names. */
  version: "0.3" | "1.0";
  tenant: string;
  streaming: boolean;
  /** Whether it declares the team extension, and so joins a resent message to its first run. */
  team: boolean;
}

const text = z.string().catch("");
const wireOffer = z.object({ url: text, protocolBinding: text, transport: text, protocolVersion: text, tenant: text });
const offers = z.array(wireOffer).catch([]);
const extension = z.object({ uri: text }).catch({ uri: "" });
const routing = z.object({
  url: text,
  preferredTransport: text,
  protocolVersion: text,
  supportedInterfaces: offers,
  additionalInterfaces: offers,
  capabilities: z
    .object({ streaming: z.boolean().catch(false), extensions: z.array(extension).catch([]) })
    .catch({ streaming: false, extensions: [] }),
});

function interfacesOf(card: z.output<typeof routing>) {
  const main = wireOffer.parse({ url: card.url, protocolBinding: card.preferredTransport });
  const older = card.url || card.supportedInterfaces.length === 0 ? [main, ...card.additionalInterfaces] : [];
  const read = (unlabelled: string) => (offer: typeof main) => ({
    url: offer.url,
    tenant: offer.tenant,
    binding: (offer.protocolBinding || offer.transport || "JSONRPC").toUpperCase().replace("JSON-RPC", "JSONRPC"),
    // The Python kit labels 1.0 as "2.0", so whatever is not 0.x is taken for 1.0.
    version: /^v?0/.test(offer.protocolVersion || unlabelled) ? ("0.3" as const) : ("1.0" as const),
  });
  return [...card.supportedInterfaces.map(read("1.0")), ...older.map(read(card.protocolVersion || "0.3"))];
}

const withoutSlash = (path: string) => path.replace(/\/+$/, "");

/** `path` under `prefix`: first without the segments that end the one and start the other, then whole. */
function pathsUnder(prefix: string, path: string): string[] {
  const starts = Array.from(prefix.matchAll(/\//g), ({ index }) => index);
  const shared = starts.find((start) => `${path}/`.startsWith(`${prefix.slice(start)}/`));
  if (!prefix || shared === 0) return [];
  return shared === undefined ? [prefix + path] : [prefix.slice(0, shared) + path, prefix + path];
}

/**
 * An agent behind a gateway's `prefix` knows nothing of it, and names its own path. That path under the prefix comes
 * first, because at the gateway's root it may be another agent's.
 */
function endpointsOf(base: URL, prefix: string, named: string): Discovery["endpoints"] {
  const absolute = /^[\w.-]+:\d/.test(named) ? `http://${named}` : named;
  if (!named || !URL.canParse(absolute, base.href)) return [base];
  const { origin, pathname, search } = new URL(absolute, `${base.origin}${prefix}/`);
  const at = (path: string) => Object.assign(new URL(base), { pathname: path, search: base.search || search });
  if (pathname === "/" && origin !== base.origin) return [at(base.pathname)];
  const prefixed = pathname === "/" && prefix ? [base.pathname] : pathsUnder(prefix, pathname);
  const [first = pathname, ...others] = new Set([...prefixed, pathname]);
  return [at(first), ...others.map(at)];
}

function discoveryOf(card: AgentCard, base: URL, prefix: string): Discovery {
  const fields = routing.parse(card);
  const offered = interfacesOf(fields);
  for (const binding of ["JSONRPC", "HTTP+JSON"] as const) {
    const usable = offered.filter((offer) => offer.binding === binding);
    const offer = usable.find(({ version }) => version === "1.0") ?? usable[0];
    if (!offer) continue;
    const { streaming, extensions } = fields.capabilities;
    const team = extensions.some(({ uri }) => uri === TEAM_EXTENSION);
    const { version, tenant } = offer;
    return { card, endpoints: endpointsOf(base, prefix, offer.url), binding, version, tenant, streaming, team };
  }
  throw new BradkError("unsupported", `${card.name} offers neither JSON-RPC nor HTTP+JSON. Turn one of them on there.`);
}

const CARD_FILE = /(\/\.well-known(\/[^/]+)?)?\/[^/]+\.json$/;

/** Finds the card of the agent at `url`, which may also be the card's own address. */
export async function discover(url: URL, get: typeof fetch): Promise<Discovery> {
  const isCard = CARD_FILE.test(url.pathname);
  const base = new URL(url);
  base.pathname = url.pathname.replace(CARD_FILE, "/");
  const prefix = withoutSlash(base.pathname);
  const under = (path: string) => ["agent-card.json", "agent.json"].map((file) => `${path}/.well-known/${file}`);
  const own = isCard ? [url.pathname] : under(prefix);
  let problem = "";
  for (const path of [...own, ...(prefix && !isCard ? under("") : [])]) {
    const address = new URL(url);
    address.pathname = path;
    const response = await get(address, { headers: { accept: "application/json", "a2a-version": "1.0" } });
    const card = response.ok ? cardFromWire(await response.json().catch(() => undefined)) : undefined;
    if (!card) {
      problem ||= response.ok ? "what it serves is not a card with a name" : `HTTP ${response.status}`;
      continue;
    }
    const found = discoveryOf(card, base, own.includes(path) ? prefix : "");
    // The card at the root may be another agent's, unless it names the configured path.
    const names = () => interfacesOf(routing.parse(card)).some((offer) => withoutSlash(offer.url).endsWith(prefix));
    if (own.includes(path) || names()) return found;
  }
  throw new BradkError("invalid_card", `There is no agent card at ${url.origin} (${problem}). Check the url.`);
}
