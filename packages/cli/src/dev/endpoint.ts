import type { A2AConnection } from "@bradk/a2a-client";
import { z } from "zod";

const text = z.string().catch("");
const offer = z.object({ url: text, protocolBinding: text, transport: text, protocolVersion: text, tenant: text });
const offers = z.array(offer).catch([]);
const routing = z.object({
  url: text,
  preferredTransport: text,
  supportedInterfaces: offers,
  additionalInterfaces: offers,
});

/** Where the calls for a connection go: the path that its card names, but always on the origin that the user gave. */
export function endpointOf(
  url: string,
  { card, binding, protocolVersion }: A2AConnection,
): { endpoint: URL; tenant: string } {
  const fields = routing.parse(card);
  const main = offer.parse({ url: fields.url, transport: fields.preferredTransport });
  const usable = [...fields.supportedInterfaces, main, ...fields.additionalInterfaces].filter(
    (offer) => (offer.protocolBinding || offer.transport || "JSONRPC").toUpperCase().replace("-", "") === binding,
  );
  const chosen =
    usable.find((offer) => /^v?0/.test(offer.protocolVersion) === (protocolVersion === "0.3")) ?? usable[0];

  const endpoint = new URL(url);
  endpoint.pathname = endpoint.pathname.replace(/(\/\.well-known)?\/[^/]+\.json$/, "/");
  const written = chosen?.url.replace(/^(?=[\w.-]+:\d)/, "http://");
  const named = written && URL.canParse(written, endpoint.href) ? new URL(written, endpoint) : endpoint;
  // An agent behind a gateway's prefix names its own root, and knows nothing of the prefix.
  if (named.pathname !== "/" || named.origin === endpoint.origin) endpoint.pathname = named.pathname;
  endpoint.search ||= named.search;
  return { endpoint, tenant: chosen?.tenant ?? "" };
}
