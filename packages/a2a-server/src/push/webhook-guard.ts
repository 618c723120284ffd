import { lookup } from "node:dns/promises";
import { request as httpRequest } from "node:http";
import { request as httpsRequest } from "node:https";
import { isIP, type LookupFunction } from "node:net";
import { BradkError, type Settings } from "@bradk/core";
import { invalidConfig } from "@bradk/core/runtime";
import ipaddr from "ipaddr.js";

/** `private` can be allowed by the config; `special` never is. */
type AddressKind = "public" | "private" | "special";

/** Clouds' metadata services that are outside the link-local range. */
const METADATA = ["100.100.100.200/32", "168.63.129.16/32", "fd00:ec2::/32", "fd20:ce::254/128"];
const PRIVATE_RANGES = ["private", "carrierGradeNat", "loopback", "uniqueLocal"];

/** Link-local, mapped, multicast and reserved addresses are `special`, and so is text that is no address. */
export function addressKind(address: string): AddressKind {
  // ipaddr.js alone would also take "127.1" and zone ids.
  if (!isIP(address) || address.includes("%")) return "special";
  const ip = ipaddr.parse(address);
  const isIn = (cidr: string) => isIP(cidr.replace(/\/.*/, "")) === isIP(address) && ip.match(ipaddr.parseCIDR(cidr));
  if (METADATA.some(isIn)) return "special";
  if (PRIVATE_RANGES.includes(ip.range())) return "private";
  // It calls unassigned IPv6 space unicast too, so that must also be in the global block.
  return ip.range() === "unicast" && (ip.kind() === "ipv4" || isIn("2000::/3")) ? "public" : "special";
}

const refused = (why: string) => new BradkError("invalid_input", `The webhook's url ${why}.`);
const hostOf = (url: URL) => url.hostname.replace(/^\[|\]$|\.$/g, "");

function allowedHost(entry: string): (host: string) => boolean {
  const name = entry.replace(/^\*\./, "");
  const url = `http://${isIP(name) === 6 ? `[${name}]` : name}`;
  if (!URL.canParse(url) || /[/@*?#\\]|:\d*$/.test(url.slice("http://".length))) {
    throw invalidConfig(
      `push.allowed-hosts has "${entry}", which is not a host. Write it like hooks.example.com or *.example.com.`,
    );
  }
  const allowed = hostOf(new URL(url));
  return name === entry ? (host) => host === allowed : (host) => host.endsWith(`.${allowed}`);
}

/** Keeps callers from using webhooks to reach what only the agent can reach. */
export class WebhookGuard {
  readonly #hosts: ((host: string) => boolean)[];

  constructor(
    private readonly settings: Settings["push"],
    private readonly resolve = (hostname: string) => lookup(hostname, { all: true }),
  ) {
    this.#hosts = settings.allowedHosts.map(allowedHost);
  }

  /** Refuses what can be refused without DNS. It connects to nothing. */
  check(text: string): URL {
    const url = URL.parse(text);
    if (!url || !/^https?:$/.test(url.protocol)) throw refused("must be an http or https URL");
    if (url.username || url.password) throw refused("holds a password. Give it as authentication instead");
    const host = hostOf(url);
    if (this.#hosts.length > 0 && !this.#hosts.some((allows) => allows(host)))
      throw refused("names a host that is not in the agent's push.allowed-hosts");
    if (isIP(host)) this.#checkAddress(host);
    else if (/(?:^|\.)localhost$/.test(host)) this.#checkAddress("127.0.0.1");
    return url;
  }

  /** Posts once and returns the HTTP status. It follows no redirect and reads no body. */
  async post(text: string, headers: Record<string, string>, body: string, signal: AbortSignal): Promise<number> {
    const url = this.check(text);
    const request = url.protocol === "https:" ? httpsRequest : httpRequest;
    // No agent: a pooled socket or a proxy would go round the look-up.
    const options = { method: "POST", headers, signal, agent: false, lookup: this.#lookup };
    return new Promise((resolve, reject) => {
      request(url, options, (response) => {
        resolve(response.statusCode ?? 0);
        response.destroy();
      })
        .on("error", reject)
        .on("close", () => reject(new Error("The webhook closed the connection without a response.")))
        .end(body);
    });
  }

  /** The socket connects to the very addresses that are checked here, so a name cannot change its answer in between. */
  readonly #lookup: LookupFunction = (hostname, { all }, done) => {
    this.resolve(hostname)
      .then((addresses) => {
        const [first] = addresses;
        if (!first) throw new Error(`${hostname} has no address.`);
        for (const { address } of addresses) this.#checkAddress(address);
        return { addresses, first };
      })
      .then(
        ({ addresses, first }) => (all ? done(null, addresses) : done(null, first.address, first.family)),
        (error) => done(error, ""),
      );
  };

  #checkAddress(address: string): void {
    const kind = addressKind(address);
    if (kind === "special") throw refused("leads to a link-local, mapped or reserved address, which is never allowed");
    if (kind === "private" && !this.settings.allowPrivate)
      throw refused("leads to a private or loopback address. The agent's config allows those with push.allow-private");
  }
}
