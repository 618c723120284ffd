import type { AddressInfo } from "node:net";
import type { Environment, Settings } from "@bradk/core";
import { invalidConfig } from "@bradk/core/runtime";

/** Whether a host name or address can only mean this machine. */
export function isLoopback(host: string): boolean {
  return /^(?:(?:.+\.)?localhost\.?|(?:::ffff:)?127(?:\.\d{1,3}){3}|::1|\[::1\])$/i.test(host);
}

function portOf(env: Environment, name: string): number | undefined {
  const text = env[name]?.trim();
  // Kubernetes sets MCP_PORT=tcp://… in every pod that can see a service named "mcp".
  if (!text || text.startsWith("tcp://")) return undefined;
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65535) return Number(text);
  throw invalidConfig(`${name} is "${text}", which is not a port. Give a number from 1 to 65535.`);
}

/** Where the agent listens, and where its card says that it is. */
export class Address {
  readonly port: number;
  readonly mcpPort: number;
  /** `localhost` for both loopback addresses, and undefined for every interface. */
  readonly host: string | undefined;
  readonly #written: string;
  readonly #parsed: URL;
  #bound: () => AddressInfo | undefined = () => undefined;
  #prefix = "";

  constructor(env: Environment, endpoint: Settings["endpoint"]) {
    this.port = portOf(env, "PORT") ?? endpoint.port ?? 9900;
    this.mcpPort = portOf(env, "MCP_PORT") ?? endpoint.mcpPort ?? 9800;
    const text = env.URL?.trim() || endpoint.url || "http://localhost";
    this.#written = text.includes("://") ? text : `http://${text}`;
    const parsed = URL.parse(this.#written);
    const hasExtras = parsed && (parsed.username || parsed.password || parsed.search || parsed.hash);
    if (!parsed || !/^https?:$/.test(parsed.protocol) || hasExtras) {
      const name = env.URL ? "URL" : "endpoint.url";
      throw invalidConfig(
        `${name} must be an http or https address with no password or query, such as http://localhost.`,
      );
    }
    this.#parsed = parsed;
    const everywhere = !isLoopback(parsed.hostname) || Boolean(env.KUBERNETES_SERVICE_HOST);
    this.host = (env.HOST?.trim() || endpoint.host)?.replace(/^\[|\]$/g, "") ?? (everywhere ? undefined : "localhost");
  }

  /** The path of the public address. The routes are served under it too, for proxies that leave it on. */
  get path(): string {
    return this.#parsed.pathname.replace(/\/+$/, "");
  }

  /** Says which server has the routes, and under which prefix. */
  servedBy(server: { address(): AddressInfo | string | null }, prefix = ""): void {
    let known: AddressInfo | undefined;
    this.#prefix = prefix.replace(/\/+$/, "");
    this.#bound = () => {
      const address = known ?? server.address();
      known = typeof address === "object" && address ? address : undefined;
      return known;
    };
  }

  /** Whether only this machine can connect. */
  isLocal(): boolean {
    return isLoopback(this.#bound()?.address ?? this.host ?? "");
  }

  /** The public address. A bare http host gets the port; anything more is taken as it was written. */
  url(): string {
    const { protocol, hostname } = this.#parsed;
    const hasPort = /^[^/]*\/\/[^/]*:\d+(?:\/|$)/.test(this.#written);
    if (protocol !== "http:" || hasPort || this.path) return this.#written;
    return `http://${hostname}:${this.#bound()?.port ?? this.port}${this.#prefix}`;
  }

  mcpUrl(port: number): string {
    return `http://${this.#parsed.hostname}:${port}/mcp`;
  }
}
