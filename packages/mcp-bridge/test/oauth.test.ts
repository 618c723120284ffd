import { randomUUID } from "node:crypto";
import { request as httpRequest, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { BradkError } from "@bradk/core";
import type { MockMcpServerOptions } from "@bradk/testing";
import { afterEach, expect, test, vi } from "vitest";
import { configOf, listen, runnerOf, serve } from "./rig.js";

const OAUTH = { "client-id": "agent", "client-secret": "very-private", scope: "net:read" };
const send = (response: ServerResponse, status: number, body: object) =>
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));

afterEach(() => void vi.useRealTimers());

/** RFC 8414 metadata, and RFC 6749's client credentials grant with RFC 8707's resource. */
async function authorizationServer() {
  const grants = new Map<string, { resource: string | null; scope: string | null; until: number }>();
  const state = {
    grants,
    requests: [] as IncomingHttpHeaders[],
    tries: 0,
    login: "agent:very-private",
    isDown: false,
    movedTo: "",
  };
  const url: string = await listen(async (request, response) => {
    state.requests.push(request.headers);
    if (state.isDown) return response.writeHead(503).end();
    if (request.url === "/.well-known/oauth-authorization-server") {
      const endpoints = { authorization_endpoint: `${url}/authorize`, token_endpoint: `${url}/oauth/token` };
      return send(response, 200, { issuer: url, ...endpoints, response_types_supported: ["code"] });
    }
    if (request.url !== "/oauth/token" || request.method !== "POST") return response.writeHead(404).end();
    if (state.movedTo) return response.writeHead(307, { location: state.movedTo }).end();
    state.tries++;
    const form = new URLSearchParams(await text(request));
    const login = atob(request.headers.authorization?.replace("Basic ", "") ?? "");
    if (login !== state.login)
      return send(response, 401, { error: "invalid_client", error_description: `Not ${login}` });
    if (form.get("grant_type") !== "client_credentials")
      return send(response, 400, { error: "unsupported_grant_type" });
    const token = randomUUID();
    grants.set(token, { resource: form.get("resource"), scope: form.get("scope"), until: Date.now() + 600_000 });
    send(response, 200, { access_token: token, token_type: "Bearer", expires_in: 600 });
  });
  return Object.assign(state, { url });
}

/** A mock MCP server behind RFC 6750's check, with RFC 9728 metadata at a place that only its challenge names. */
async function protectedServer(oauth: object = OAUTH, options?: MockMcpServerOptions) {
  const issuer = await authorizationServer();
  const echo = (_args: object, { headers }: { headers: Record<string, string> }) =>
    Promise.reject(new Error(`No good: ${headers.authorization?.slice(7)}`));
  const mock = await serve({ read: () => "42", echo }, options);
  const state = { metadata: { resource: "", authorization_servers: [issuer.url] }, refused: 0, seen: "" };
  const origin: string = await listen((request, response) => {
    const { url: path = "", method, headers } = request;
    state.seen += JSON.stringify(headers);
    if (path === "/about") return send(response, 200, state.metadata);
    const grant = issuer.grants.get(headers.authorization?.replace("Bearer ", "") ?? "");
    if (!grant || grant.until < Date.now() || grant.resource !== `${origin}/mcp` || !grant.scope?.startsWith("net:")) {
      if (headers.authorization) state.refused++;
      const challenge = `Bearer resource_metadata="${origin}/about", scope="net:default"`;
      return response.writeHead(401, { "www-authenticate": challenge }).end();
    }
    const onward = httpRequest(new URL(path, mock.url), { method, headers }, (reply) => {
      response.writeHead(reply.statusCode ?? 500, reply.headers).flushHeaders();
      reply.pipe(response);
    });
    request.pipe(onward.on("error", () => response.destroy()));
  });
  state.metadata.resource = `${origin}/mcp`;
  const entry = { name: "net", url: `${origin}/mcp`, oauth, headers: { "x-gateway": "lab" } };
  return { issuer, mock, state, entry, ...configOf({ mcpServers: [entry] }) };
}

test.each(["http", "sse"] as const)(
  "over %s, one token serves all calls, and a revoked one is replaced once",
  async (transport) => {
    const { issuer, mock, state, tool } = await protectedServer(OAUTH, { transport });
    const read = await tool("read");
    const burst = () => Promise.all([1, 2, 3].map(() => read.invoke({})));
    expect([await burst(), issuer.tries]).toEqual([["42", "42", "42"], 1]);
    expect([...issuer.grants.values()]).toMatchObject([{ scope: "net:read" }]);
    issuer.grants.clear();
    expect([await burst(), issuer.tries, mock.calls.length]).toEqual([["42", "42", "42"], 2, 6]);
    expect(state.seen).not.toMatch(/very-private|Basic/);
    expect(JSON.stringify(issuer.requests)).not.toMatch(/x-gateway|Bearer/);
  },
);

test.each([
  ["form-encoded", "lab%2Fagent:ab%2Bcd%2541%3D", 1],
  ["as they are", "lab/agent:ab+cd%41=", 2],
])("an issuer that takes the id and secret %s gives a token", async (_how, login, tries) => {
  const { issuer, call, config, logs } = await protectedServer({
    ...OAUTH,
    "client-id": "lab/agent",
    "client-secret": "ab+cd%41=",
  });
  issuer.login = login;
  expect([await call("read"), issuer.tries]).toEqual(["42", tries]);
  config.logger.info({}, btoa(login));
  expect(logs).toEqual(["[redacted]"]);
});

test("with no metadata, the token is for the server's URL, less its query", async () => {
  const { issuer, state, entry } = await protectedServer();
  Reflect.deleteProperty(state.metadata, "resource");
  const server = { ...entry, url: `${entry.url}?key=abc`, oauth: { ...OAUTH, issuer: issuer.url } };
  expect(await configOf({ mcpServers: [server] }).call("read")).toBe("42");
});

test("a token is renewed before it ends, and serves to its end while the issuer is down", async () => {
  const { issuer, state, call } = await protectedServer({ ...OAUTH, scope: undefined });
  await call("read");
  vi.useFakeTimers({ toFake: ["Date"], shouldAdvanceTime: true });
  vi.setSystemTime(Date.now() + 550_000);
  issuer.isDown = true;
  expect(await call("read")).toBe("42");
  issuer.isDown = false;
  await expect.poll(() => call("read").then(() => issuer.tries)).toBe(2);
  vi.setSystemTime(Date.now() + 5_000_000);
  expect([await call("read"), issuer.tries, state.refused]).toEqual(["42", 3, 0]);
  expect([...issuer.grants.values()].at(-1)?.scope).toBe("net:default");
});

test("the token and the secret are in no error or log", async () => {
  const { issuer, config, call, logs } = await protectedServer();
  await expect(call("echo")).rejects.toThrow(/No good: \[redacted\]$/);
  const both = `${[...issuer.grants.keys()]} very-private`;
  config.logger.info({}, both);
  expect(logs).toEqual(["[redacted] [redacted]"]);
  const runner = await runnerOf(config, () => Promise.reject(new BradkError("leak", both)));
  expect((await runner.run("Go.")).content).toBe("[redacted] [redacted]");
});

test("a wrong secret is reported in the issuer's words, and is not tried over and over", async () => {
  const { issuer, names } = await protectedServer({ ...OAUTH, "client-secret": "a-wrong-one" });
  for (const _ of [1, 2])
    await expect(names()).rejects.toThrow(/HTTP 401: "invalid_client: Not agent:\[redacted\]"\. Check its oauth/);
  expect(issuer.tries).toBe(1);
});

test("a server that takes no token does not use up the issuer's", async () => {
  const { issuer, names } = await protectedServer({ ...OAUTH, scope: "other" });
  for (const _ of [1, 2, 3]) await expect(names()).rejects.toThrow(/HTTP 401\. Check its headers or oauth/);
  expect(issuer.tries).toBe(2);
});

test("the secret goes to no other issuer than the configured one, or the first, and follows no redirect", async () => {
  const { issuer, state, entry, call } = await protectedServer();
  const other = await authorizationServer();
  const fresh = (oauth = {}) => configOf({ mcpServers: [{ ...entry, oauth: { ...OAUTH, ...oauth } }] }).call("read");
  await call("read");
  state.metadata.authorization_servers = [other.url];
  issuer.grants.clear();
  expect([await call("read"), await fresh({ issuer: issuer.url })]).toEqual(["42", "42"]);
  issuer.movedTo = `${other.url}/oauth/token`;
  await expect(fresh({ issuer: issuer.url })).rejects.toThrow("HTTP 307");
  expect(other.requests).toEqual([]);
  state.metadata.resource = other.url;
  await expect(fresh()).rejects.toThrow(/does not match expected/);
  expect(other.tries).toBe(0);
});

test.each([
  [{ command: "node", oauth: OAUTH }, /oauth needs a url/],
  [{ url: "https://net/mcp", oauth: OAUTH, headers: { Authorization: "x" } }, /cannot go with an authorization header/],
  [{ url: "https://net/mcp", oauth: { "client-id": "agent" } }, /oauth.client-secret is missing/],
])("a mistake in the config is named", (entry, message) => {
  expect(() => configOf({ mcpServers: [{ name: "net", ...entry }] })).toThrow(message);
});
