import type { SecureContext } from "node:tls";
import { Agent, type Dispatcher, EnvHttpProxyAgent, getGlobalDispatcher, request } from "undici";
import { BradkError } from "../errors.js";
import { type RequestTls, secureContextOf } from "./tls.js";

/** A response whose body is still to be read. */
export type HttpResponse = Dispatcher.ResponseData;

/** The host names of this machine. */
export const LOOPBACK = /^(localhost|.+\.localhost|127(\.\d+){3}|\[::1\])$/;
/** Many proxies tunnel only to port 443, and pass a plain request on instead. */
const NO_TUNNEL = /^Proxy response \((400|403|405|501)\)/;

/** By their certificates, and then by the address of their proxy. Each that has one reads `NO_PROXY` itself. */
const dispatchers = new WeakMap<object, Map<string | undefined, Dispatcher>>();
const DEFAULT_TLS = {};

/**
 * Sends one request, through the proxy that `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY` name. It follows no redirect,
 * and has no time-out but its signal.
 */
export async function httpRequest(
  url: URL,
  {
    tls,
    ...options
  }: {
    method: "GET" | "POST" | "DELETE";
    headers: Record<string, string>;
    body?: string;
    signal?: AbortSignal;
    tls?: RequestTls;
  },
): Promise<HttpResponse> {
  // undici's defaults would cut any wait at 300 s, whatever the configured time-out.
  const sent = { ...options, headersTimeout: 0, bodyTimeout: 0 };
  const dispatcher = dispatcherFor(url, tls && secureContextOf(tls, url.origin));
  const response = await request(url, { ...sent, dispatcher }).catch((error) => {
    const proxy = url.protocol === "http:" && NO_TUNNEL.test(error?.message) && proxyIn("HTTP_PROXY");
    if (!proxy) throw error;
    const login = decodeURIComponent(`${proxy.username}:${proxy.password}`);
    const auth = proxy.username && { "proxy-authorization": `Basic ${Buffer.from(login).toString("base64")}` };
    const headers = { ...options.headers, ...auth, host: url.host };
    return getGlobalDispatcher().request({
      ...sent,
      headers,
      origin: proxy.origin,
      path: url.origin + url.pathname + url.search,
    });
  });
  response.body.on("error", () => {}); // met again by whoever reads it
  return response;
}

function dispatcherFor(url: URL, secureContext: SecureContext | undefined): Dispatcher {
  const global = getGlobalDispatcher();
  // A program that has set a dispatcher of another kind, such as a proxy with its own CA, has chosen its routes.
  if (!secureContext && global.constructor.name !== "Agent") return global;
  const proxy = proxyFor(url);
  if (!secureContext && !proxy) return global;
  const byProxy = dispatchers.get(secureContext ?? DEFAULT_TLS) ?? new Map<string | undefined, Dispatcher>();
  // `connect` is for the server at the far end. A proxy is shown no certificate.
  const options = secureContext && { connect: { secureContext } };
  const dispatcher =
    byProxy.get(proxy) ??
    (proxy ? new EnvHttpProxyAgent({ httpProxy: proxy, httpsProxy: proxy, ...options }) : new Agent(options));
  dispatchers.set(secureContext ?? DEFAULT_TLS, byProxy.set(proxy, dispatcher));
  return dispatcher;
}

function proxyFor({ protocol, hostname }: URL): string | undefined {
  const httpProxy = proxyIn("HTTP_PROXY");
  const httpsProxy = proxyIn("HTTPS_PROXY") ?? httpProxy;
  const proxy = protocol === "https:" ? httpsProxy : httpProxy;
  // A proxy on another machine would take "localhost" for itself.
  if (!proxy || (LOOPBACK.test(hostname) && !LOOPBACK.test(proxy.hostname))) return undefined;
  if (!/^https?:$/.test(proxy.protocol)) throw badProxy(protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY");
  return proxy.href;
}

function proxyIn(variable: string): URL | undefined {
  const text = (process.env[variable.toLowerCase()] || process.env[variable])?.trim();
  if (!text) return undefined;
  const address = text.includes("://") ? text : `http://${text}`;
  if (!URL.canParse(address)) throw badProxy(variable);
  return new URL(address);
}

// The value is not quoted, since it may hold a password.
function badProxy(variable: string): BradkError {
  return new BradkError("invalid_config", `${variable} is not an http or https address. Write it as http://host:port.`);
}
