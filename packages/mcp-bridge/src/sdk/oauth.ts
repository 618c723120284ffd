// The SDK finds the authorization server and gets the token. Its transports would do so once for each call in flight,
// and only after a 401, so the token is kept here.
import { BradkError } from "@bradk/core";
import {
  guardedBody,
  hideIssuedSecret,
  LOOPBACK,
  type McpServerSettings,
  mergeHeaders,
  messageOf,
  Outage,
  sendRequest,
} from "@bradk/core/spi";
import {
  discoverAuthorizationServerMetadata,
  discoverOAuthProtectedResourceMetadata,
  extractWWWAuthenticateParams,
  fetchToken,
  selectClientAuthMethod,
  selectResourceURL,
} from "@modelcontextprotocol/sdk/client/auth.js";
import { ClientCredentialsProvider } from "@modelcontextprotocol/sdk/client/auth-extensions.js";
import type { FetchLike } from "@modelcontextprotocol/sdk/shared/transport.js";
import { answered, wordsOf } from "./refusal.js";

type Entry = Pick<McpServerSettings, "name" | "url" | "timeout" | "headers" | "tls" | "oauth">;
type Client = NonNullable<Entry["oauth"]>;

/** A token is renewed this long before its end, or after half of its life if that is later. */
const RENEW_EARLY_MS = 60_000;
/** How long a refusal stands, so that a wrong secret does not get the client locked out. */
const REFUSAL_MS = 5000;
/** How many tokens stay hidden. A call in flight may still carry an older one. */
const HIDDEN_TOKENS = 4;
/** How an issuer says that it does not know the client or its secret. */
const REFUSED_CLIENT = /\b(401|invalid_client|unauthorized_client)\b/;

const byEntry = new WeakMap<Entry, AccessTokens>();

/** The access tokens of one entry of `mcp-servers`, by the client credentials grant. */
export class AccessTokens {
  readonly #entry: Entry;
  readonly #client: Client;
  readonly #server: URL;
  #current: { token: string; renewAt: number; expiresAt: number } | undefined;
  #fetching: Promise<string> | undefined;
  #refused: { error: Error; until: number } | undefined;
  #keepUntil = 0;
  /** The configured one, or else the first that has issued a token. The secret then goes to no other. */
  #issuer: string | undefined;
  readonly #hidden: (() => void)[] = [];

  private constructor(entry: Entry, client: Client) {
    this.#entry = entry;
    this.#client = client;
    this.#server = new URL(entry.url ?? "");
    this.#issuer = client.issuer;
  }

  /** The entry's one instance, which outlives its sessions, or undefined if it has no `oauth`. */
  static of(entry: Entry): AccessTokens | undefined {
    if (entry.oauth && !byEntry.has(entry)) byEntry.set(entry, new AccessTokens(entry, entry.oauth));
    return byEntry.get(entry);
  }

  /** A token that is good, and is not the one that the server has just `refused`. Calls at once share one request. */
  async get(refused?: string): Promise<string> {
    if (this.#current?.token === refused && Date.now() >= this.#keepUntil) this.#current = undefined;
    const current = this.#current;
    if (current && Date.now() < current.renewAt) return current.token;
    this.#fetching ??= this.#renew().finally(() => {
      this.#fetching = undefined;
    });
    if (!current || Date.now() >= current.expiresAt) return this.#fetching;
    // No call waits for a renewal, or fails with it, while its token is still good.
    this.#fetching.catch(() => {});
    return current.token;
  }

  /** A server that refuses a new token too would refuse the next, so none is fetched for a while. */
  noteNewOneRefused(): void {
    this.#keepUntil = Date.now() + REFUSAL_MS;
  }

  async #renew(): Promise<string> {
    if (this.#refused && Date.now() < this.#refused.until) throw this.#refused.error;
    const askedAt = Date.now();
    try {
      const { access_token: token, expires_in } = await this.#request(
        AbortSignal.timeout(Math.ceil(Math.min(this.#entry.timeout, 60) * 1000)),
      );
      if (this.#hidden.push(hideIssuedSecret(token)) > HIDDEN_TOKENS) this.#hidden.shift()?.();
      if (!/^[\x21-\x7e]+$/.test(token)) throw new Error("the token is not one that a header can carry");
      const lifeMs = expires_in ? expires_in * 1000 : Infinity;
      this.#current = {
        token,
        renewAt: askedAt + Math.max(lifeMs / 2, lifeMs - RENEW_EARLY_MS),
        expiresAt: askedAt + lifeMs,
      };
      return token;
    } catch (cause) {
      // The MCP request itself has not been sent.
      if (cause instanceof Outage) throw new Outage(`no OAuth token could be had, as ${cause.message}`, false);
      const isUnreadable = cause instanceof SyntaxError || Object(cause).name === "ZodError";
      const why = isUnreadable ? "its authorization server did not answer in OAuth" : messageOf(cause);
      const error = new BradkError("unauthorized", `No OAuth token could be had for "${this.#entry.name}": ${why}.`);
      this.#refused = { error, until: Date.now() + REFUSAL_MS };
      throw error;
    }
  }

  async #request(signal: AbortSignal) {
    const fetchFn = this.#fetch(signal);
    const challenge = await this.#challenge(signal);
    const about = await discoverOAuthProtectedResourceMetadata(this.#server, challenge, fetchFn).catch((error) => {
      if (error instanceof Outage) throw error;
      // A server of before 2025-06-18 has no such metadata, and is its own authorization server.
      return undefined;
    });
    const issuer = this.#issuer ?? about?.authorization_servers?.[0] ?? this.#server.origin;
    const metadata = await discoverAuthorizationServerMetadata(issuer, { fetchFn });
    const { clientId, clientSecret, scope = challenge.scope } = this.#client;
    const providerOf = (login: { clientId: string; clientSecret: string }) =>
      new ClientCredentialsProvider({ ...login, scope, expectedIssuer: issuer });
    const provider = providerOf({ clientId, clientSecret });
    // It throws for metadata that names another resource, whose token this server must not be given.
    await selectResourceURL(this.#server, provider, about);
    // Without the query, which may hold a key.
    const resource = about?.resource ?? this.#server.origin + this.#server.pathname.replace(/^\/$/, "");
    const ask = (as: ClientCredentialsProvider) => fetchToken(as, issuer, { metadata, resource, fetchFn });
    // RFC 6749 2.3.1 has Basic's two parts form-encoded, which the SDK leaves out. Some issuers do not decode them.
    const encoded = { clientId: encodeURIComponent(clientId), clientSecret: encodeURIComponent(clientSecret) };
    const methods = metadata?.token_endpoint_auth_methods_supported ?? [];
    const needsEncoding =
      selectClientAuthMethod(provider.clientInformation(), methods) === "client_secret_basic" &&
      (encoded.clientId !== clientId || encoded.clientSecret !== clientSecret);
    const tokens = await ask(needsEncoding ? providerOf(encoded) : provider).catch((error) => {
      if (needsEncoding && REFUSED_CLIENT.test(messageOf(error))) return ask(provider);
      throw error;
    });
    this.#issuer = issuer;
    return tokens;
  }

  /** What the server tells a client that has no token: where its metadata is, and which scope it wants. */
  async #challenge(signal: AbortSignal): Promise<{ resourceMetadataUrl?: URL; scope?: string }> {
    const own = { "content-type": "application/json", accept: "application/json, text/event-stream" };
    const body = JSON.stringify({ jsonrpc: "2.0", id: 0, method: "ping" });
    const { headers, tls } = this.#entry;
    const response = await sendRequest(this.#server, {
      method: "POST",
      headers: mergeHeaders(headers, own),
      body,
      signal,
      tls,
    });
    response.body.destroy();
    const challenge = { "www-authenticate": String(response.headers["www-authenticate"] ?? "") };
    return extractWWWAuthenticateParams(new Response(null, { headers: challenge }));
  }

  /** Plain HTTP only where the config itself has it: to the server's host, or to the issuer that it names. */
  #mayReach(url: URL): boolean {
    if (url.protocol !== "http:") return url.protocol === "https:";
    const configured = [this.#server, ...(this.#client.issuer ? [new URL(this.#client.issuer)] : [])];
    return configured.some(
      ({ protocol, hostname }) =>
        protocol === "http:" && (hostname === url.hostname || (LOOPBACK.test(hostname) && LOOPBACK.test(url.hostname))),
    );
  }

  /** The `fetch` for the SDK's OAuth requests. The SDK follows a redirect only within its origin. */
  #fetch(signal: AbortSignal): FetchLike {
    return async (address, init = {}) => {
      const url = new URL(address);
      if (!this.#mayReach(url))
        throw new Error(`${url.origin} is not https. If it is to be trusted, name it as oauth.issuer`);
      const isOwn = url.origin === this.#server.origin;
      const headers = mergeHeaders(isOwn ? this.#entry.headers : {}, init.headers);
      const tls = this.#entry.tls && { ...this.#entry.tls, publicRoots: !isOwn };
      const response = await sendRequest(url, { ...init, headers, signal, tls }).catch((error) => {
        throw new Outage(`${url.origin} is unreachable: ${messageOf(error)}`, false);
      });
      const { statusCode: status, headers: fields } = response;
      if (status === 200) {
        const tooLarge = () => new Error(`the answer of ${url.origin} is too large`);
        return new Response(guardedBody(response, { rewrite: (json) => json, tooLarge }));
      }
      const said = answered(status, await wordsOf(response, this.#server)).replace("it", () => url.origin);
      if (status >= 500 || status === 429) throw new Outage(said, false);
      const isRedirect = status >= 300 && status < 400;
      const leaves = isRedirect && new URL(String(fields.location), url).origin !== url.origin;
      if (init.method === "POST" && (!isRedirect || leaves)) throw new Error(`${said}. Check its oauth in the config`);
      return new Response(null, { status, headers: isRedirect ? { location: String(fields.location) } : {} });
    };
  }
}
