import { once } from "node:events";
import { TestClient } from "@bradk/testing";
import Fastify from "fastify";
import { describe, expect, onTestFinished, test } from "vitest";
import { AgentApplication } from "../src/index.js";
import { card, freePort, graphOf, raw, sendOf, serve } from "./rig.js";

const ok = () => "ok";
const EVERYWHERE = { HOST: "0.0.0.0" };
const local = (url) => `http://127.0.0.1:${new URL(url).port}`;
const status = async (url, headers = {}) => (await raw(local(url), { body: sendOf(), headers })).status;

describe("beyond loopback", () => {
  test.each([[EVERYWHERE], [{ HOST: "::" }], [{ URL: "http://agent.test" }], [{ KUBERNETES_SERVICE_HOST: "k8s" }]])(
    "with %j and no auth there is no start",
    async (env) => {
      await expect(serve(ok, { env })).rejects.toThrow(/with no auth.*BRADK_AUTH_TOKEN.*auth: none.*BRADK_AUTH=none/);
    },
  );

  test.each([
    [{ config: { auth: "none" } }, 200],
    [{ env: { BRADK_AUTH: "None" } }, 200],
    [{ config: { auth: { tokens: { a: "a-token" } } } }, 401],
    [{ authenticate: () => undefined }, 401],
    [{ env: { BRADK_AUTH: "none" }, config: { auth: { tokens: { a: "a-token" } } } }, 401],
    [{ env: { BRADK_AUTH_TOKEN: "a-token" }, config: { auth: "none" } }, 401],
  ])("with %j it starts, and a stranger gets %i", async (options, expected) => {
    const { url } = await serve(ok, { ...options, env: { ...EVERYWHERE, ...options.env } });
    expect(await status(url)).toBe(expected);
  });

  test("BRADK_AUTH_TOKEN lets its caller in, under any Host", async () => {
    const { url } = await serve(ok, { env: { ...EVERYWHERE, BRADK_AUTH_TOKEN: "a-token" } });
    expect(await status(url, { authorization: "Bearer a-token", host: "service.test" })).toBe(200);
  });

  test("with no auth, Host is checked on both ports, but not for probes", async () => {
    const config = { auth: "none", allowedHosts: ["other.test"] };
    const { url, mcpUrl } = await serve(ok, { config, env: { URL: "http://agent.test" }, exposeMcp: true });
    const hosts = ["agent.test:80", "other.test", "localhost:1", "page.test", "192.0.2.1"];
    expect(await Promise.all(hosts.map((host) => status(url, { host })))).toEqual([200, 200, 200, 403, 403]);
    const get = async (address, host) => (await raw(address, { method: "GET", headers: { host } })).status;
    expect(await get(`${local(mcpUrl)}/mcp`, "page.test")).toBe(403);
    for (const path of ["/healthz", "/readyz", "/ping", "/metrics"])
      expect(await get(local(url) + path, "192.0.2.1:9900"), path).toBe(200);
    for (const path of ["/metrics", "/tasks", "/tasks/healthz", "/.well-known/agent-card.json"])
      expect(await get(local(url) + path, "page.test"), path).toBe(403);
  });

  async function mounted(config) {
    const app = Fastify();
    onTestFinished(() => app.close());
    await app.register(
      new AgentApplication({ graph: graphOf(ok), card, config, env: { LOG_LEVEL: "silent" } }).plugin(),
    );
    return app;
  }

  test("an app that mounts an agent with no auth cannot listen there, unless auth is none", async () => {
    const app = await mounted({});
    await expect(app.listen({ port: 0, host: "0.0.0.0" })).rejects.toThrow(/beyond loopback \(0.0.0.0\) with no auth/);
    expect(app.server.listening).toBe(false);
    const port = await freePort();
    await (await mounted({ auth: "none" })).listen({ port, host: "0.0.0.0" });
    expect((await new TestClient(`http://localhost:${port}`).send("hi")).text).toBe("ok");
  });

  test("nor if it opens its server by itself", async () => {
    const app = await mounted({});
    await app.ready();
    const failed = once(app.server, "error");
    app.server.listen(0);
    expect((await failed)[0].message).toMatch(/beyond loopback/);
  });
});

describe("a card that demands a credential", () => {
  const bearer = { securitySchemes: { b: { type: "http", scheme: "Bearer" } } };
  const apiKey = { securitySchemes: { k: { apiKeySecurityScheme: { location: "header", name: "X-Key" } } } };
  const tokens = { auth: { tokens: { a: "a-token" } } };

  test.each([
    [bearer, {}],
    [{ ...bearer, security: [{ b: [] }] }, { auth: "none" }],
    [{ ...bearer, security_requirements: [{ schemes: { b: {} } }] }, {}],
    [{ security: [{ b: [] }] }, {}],
    [{ ...bearer, security: [], skills: [{ name: "s", security: [{ b: [] }] }] }, {}],
    [apiKey, tokens],
  ])("as %j does not start with %j", async (demand, config) => {
    await expect(serve(ok, { card: { ...card, ...demand }, config })).rejects.toThrow(
      /demands a credential \("[bk]"\) that nothing checks.*authenticate hook/,
    );
  });

  test.each([
    [bearer, { config: tokens }, 401],
    [apiKey, { authenticate: () => undefined }, 401],
    [{ ...bearer, security: [{ b: [] }, {}] }, {}, 200],
    [{ ...bearer, security: [] }, {}, 200],
    [{ securitySchemes: {}, security: [] }, {}, 200],
  ])("as %j starts with %j", async (demand, options, expected) => {
    expect(await status((await serve(ok, { card: { ...card, ...demand }, ...options })).url)).toBe(expected);
  });
});
