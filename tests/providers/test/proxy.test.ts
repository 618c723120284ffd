import { once } from "node:events";
import { createServer, request } from "node:http";
import { connect } from "node:net";
import { Agent, agentTools } from "@bradk/prebuilt";
import { startMockAgent, startMockMcpServer } from "@bradk/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { modelServer, serve } from "./rig.js";

/** A proxy that tunnels only to the given servers, and keeps what it was asked for. */
async function startProxy(urls) {
  const [hosts, asked, sockets] = [urls.map((url) => new URL(url).host), [], []];
  const proxy = createServer().on("connect", ({ url: host, headers }, caller) => {
    asked.push([host, headers["proxy-authorization"]]);
    if (!hosts.includes(host)) return void caller.end("HTTP/1.1 403 Forbidden\r\n\r\n");
    const target = connect(Number(host.split(":")[1]), "127.0.0.1", () => {
      caller.write("HTTP/1.1 200 OK\r\n\r\n");
      caller.pipe(target).pipe(caller);
    });
    sockets.push(...[caller, target].map((socket) => socket.on("error", () => {})));
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    proxy.close().closeAllConnections();
  });
  return { host: `127.0.0.1:${proxy.address().port}`, hosts, asked, server: proxy };
}

function setProxies(variables) {
  for (const name of ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"]) {
    for (const spelling of [name, name.toLowerCase()]) vi.stubEnv(spelling, variables[spelling]);
  }
  onTestFinished(() => void vi.unstubAllEnvs());
}

test.each([
  ["HTTP_PROXY", (host) => `http://me:pw@${host}`, "Basic bWU6cHc=", false],
  ["http_proxy", (host) => host, undefined, true],
])(
  "%s carries a model's, an MCP server's and an agent's requests, less NO_PROXY's",
  async (name, urlOf, auth, exempt) => {
    const toolCalls = [{ name: "echo" }, { name: "call_mock_agent", args: { query: "Help" } }];
    const model = await modelServer([{ toolCalls }, "Done."], { provider: "anthropic" });
    await using mcp = await startMockMcpServer({ echo: () => "Echoed" });
    await using helper = await startMockAgent(() => "Helped");
    const proxy = await startProxy([model.url, mcp.url, helper.url]);
    setProxies({ [name]: urlOf(proxy.host), NO_PROXY: exempt ? `example.test,${proxy.hosts[1]}` : undefined });

    const graph = (config) =>
      new Agent({ tools: async () => [...(await config.listTools()), ...(await agentTools(config))] });
    const settings = {
      "mcp-servers": [{ name: "net", url: mcp.url }],
      "remote-agents": [{ name: "helper", url: helper.url }],
    };
    const { client, close } = await serve(graph, model.env, settings);
    expect((await client.send("Go")).text).toBe("Done.");
    await close();
    expect(model.requests[1].messages.slice(-2).map(({ text }) => text)).toEqual(["Echoed", "Helped"]);
    const expected = proxy.hosts.filter((_, index) => !exempt || index !== 1).map((host) => `${host},${auth ?? ""}`);
    expect(new Set(proxy.asked.map(String))).toEqual(new Set(expected));
  },
);

test("a proxy that will not tunnel to a plain address is asked to pass the request on", async () => {
  const model = await modelServer(["Hello"]);
  const proxy = await startProxy([]);
  proxy.server.on("request", (incoming, response) => {
    proxy.asked.push([incoming.url, incoming.headers["proxy-authorization"]]);
    const onward = request(`${model.baseUrl}/chat/completions`, { method: "POST" }, (reply) => reply.pipe(response));
    incoming.pipe(onward);
  });
  setProxies({ HTTP_PROXY: `http://me:pw@${proxy.host}` });
  expect(await new Agent({ llm: { provider: "openai", model: "m", baseUrl: model.baseUrl } }).run("Go")).toBe("Hello");
  expect(proxy.asked.at(-1)).toEqual([`${model.baseUrl}/chat/completions`, "Basic bWU6cHc="]);
});

test("HTTPS_PROXY is asked for a tunnel to an https address", async () => {
  const model = await modelServer([]);
  const proxy = await startProxy([]);
  setProxies({ HTTPS_PROXY: `http://${proxy.host}` });
  const llm = { provider: "openai", model: "m", baseUrl: model.baseUrl.replace("http:", "https:"), maxRetries: 0 };
  await expect(new Agent({ llm }).run("Go")).rejects.toThrow("could not be reached");
  expect(proxy.asked).toEqual([[new URL(model.url).host, undefined]]);
});

test("a proxy's address that cannot be used is named, without its password", async () => {
  const model = await modelServer(["Hello"]);
  setProxies({ HTTP_PROXY: "socks5://me:secret@127.0.0.1:1" });
  const run = new Agent({ llm: { provider: "openai", model: "m", baseUrl: model.baseUrl } }).run("Go");
  await expect(run).rejects.toThrow(/^HTTP_PROXY is not an http or https address\. Write it as http:\/\/host:port\.$/);
});
