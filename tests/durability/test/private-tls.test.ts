import { createPrivateKey } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { createServer as createHttpsServer } from "node:https";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createServer } from "node:tls";
import { AgentApplication } from "@bradk/a2a-server";
import { AgentConfig } from "@bradk/core";
import { ChatModelClient, ChatModelClientConfig } from "@bradk/llm";
import { mcpConnector } from "@bradk/mcp-bridge";
import { Agent, agentTools } from "@bradk/prebuilt";
import { startMockAgent, startMockMcpServer, startModelServer, TestClient } from "@bradk/testing";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { certificate } from "./certificates.js";
import { graphOf } from "./deployed.js";

const [CA, OTHER_CA] = [certificate("Lab CA"), certificate("Other CA")];
const [SERVER, CLIENT] = [certificate("server", CA), certificate("agent", CA)];
const TLS = { ca: "ca.pem", cert: "agent.pem", key: "agent.key" };
let folder: string;
const write = (files) => Object.entries(files).map(([name, text]) => writeFileSync(join(folder, name), text));

beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), "bradk-tls-"));
  write({
    "ca.pem": OTHER_CA.cert + CA.cert.replaceAll("\n", "\r\n"),
    "agent.pem": CLIENT.cert,
    "agent.key": CLIENT.key,
  });
});

afterEach(() => {
  rmSync(folder, { recursive: true });
  vi.unstubAllEnvs();
  vi.useRealTimers();
});

async function listen(server) {
  const sockets = [];
  server.on("connection", (socket) => sockets.push(socket));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void [server.close(), sockets.map((socket) => socket.destroy())]);
  return server.address().port;
}

function pipeTo(socket, port) {
  const onward = connect(port, "127.0.0.1").on("error", () => socket.destroy());
  socket.on("error", () => onward.destroy());
  socket.pipe(onward).pipe(socket);
}

/** Puts a mock behind TLS that wants a client certificate. `clients` gets the name in each. */
async function behindTls(starting, own = SERVER) {
  const mock = await starting;
  onTestFinished(() => mock.close());
  const [url, clients] = [new URL(mock.url), []];
  const server = createServer({ ...own, ca: CA.cert, requestCert: true }, (socket) => {
    clients.push(socket.getPeerCertificate().subject.CN);
    pipeTo(socket, Number(url.port));
  });
  return { mock, clients, url: `https://127.0.0.1:${await listen(server)}${url.pathname}` };
}

const mcpServer = (own) => behindTls(startMockMcpServer({ read: () => "42" }), own);

function configOf(settings) {
  const config = AgentConfig.from(settings, { connectors: [mcpConnector], directory: folder, env: {} });
  onTestFinished(() => config.close());
  return config;
}

const read = async (url, tls) =>
  (await configOf({ mcpServers: [{ name: "net", url, tls }] }).listTools())[0].invoke({});

function ask(model) {
  const chatModelConfig = ChatModelClientConfig.fromEnv({ env: {}, model: configOf({ model }).settings.model });
  return new ChatModelClient({ chatModelConfig, maxRetries: 0 }).invoke("Hello").then(({ text }) => text);
}

test.each(["directly", "through a proxy"])("an agent reaches its model, MCP server and worker %s", async (route) => {
  const tunnels = new Set();
  const proxy = createHttpServer().on("connect", ({ url }, socket) => {
    tunnels.add(url);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeTo(socket, Number(url.split(":")[1]));
  });
  vi.stubEnv("https_proxy", route === "directly" ? "" : `http://127.0.0.1:${await listen(proxy)}`);
  for (const name of ["HTTPS_PROXY", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"]) vi.stubEnv(name, "");
  const toolCalls = [{ name: "read" }, { name: "call_worker", args: { query: "Go." } }];
  const model = await behindTls(startModelServer([{ toolCalls }, "Done."]));
  const [net, worker] = [await mcpServer(), await behindTls(startMockAgent(() => "Worked.", { name: "worker" }))];
  const settings = {
    model: { provider: "openai", name: "gpt-4.1-mini", "base-url": model.url, tls: TLS },
    "mcp-servers": [{ name: "net", url: net.url, tls: TLS }],
    "remote-agents": [{ name: "worker", url: worker.url, tls: TLS }],
  };
  write({ "config.yaml": JSON.stringify(settings) });
  const graph = graphOf((builder, config) => {
    const agent = new Agent({ tools: async () => [...(await config.listTools()), ...(await agentTools(config))] });
    builder.addNode("work", async ({ query }) => ({ answer: await agent.run(query) })).addEdge("__start__", "work");
  });
  const card = { name: "Agent", description: "Agent" };
  const agent = await new AgentApplication({
    graph,
    card,
    env: { CONFIG: join(folder, "config.yaml"), LOG_LEVEL: "silent" },
  }).listen({ port: 0 });
  onTestFinished(() => agent.close());
  expect((await new TestClient(agent.url).send("Go.")).text).toBe("Done.");
  expect(JSON.stringify(model.mock.requests[1].messages)).toMatch(/42.*Worked\./);
  for (const { clients } of [model, net, worker]) expect(new Set(clients)).toEqual(new Set(["agent"]));
  expect(tunnels.size).toBe(route === "directly" ? 0 : 3);
});

test("a fallback has its own tls, or that of the server which it shares", async () => {
  const server = await behindTls(startModelServer([{ error: { status: 503 } }, "Shared.", "Own."]));
  const main = { provider: "openai", name: "a", baseUrl: server.url };
  expect(await ask({ ...main, tls: TLS, fallbacks: [{ name: "b" }] })).toBe("Shared.");
  expect(await ask({ ...main, fallbacks: [{ ...main, tls: TLS }] })).toBe("Own.");
  await expect(ask(main)).rejects.toThrow(/not from a trusted authority.*tls\.ca/);
});

test("a handshake that fails says why, and another entry's certificates do not help it", async () => {
  const { url } = await mcpServer();
  write({ "other.pem": OTHER_CA.cert });
  expect(await read(url, TLS)).toBe("42");
  await expect(read(url)).rejects.toThrow(/not from a trusted authority.*tls\.ca/);
  await expect(read(url, { ...TLS, ca: "other.pem" })).rejects.toThrow(/not from a trusted authority/);
  await expect(read(url, { ca: "ca.pem" })).rejects.toThrow(/client certificate.*tls\.cert/);
  const expired = await mcpServer(certificate("server", CA, { days: -1 }));
  await expect(read(expired.url, TLS)).rejects.toThrow(/has expired/);
  const misnamed = await mcpServer(certificate("server", CA, { address: [127, 0, 0, 2] }));
  await expect(read(misnamed.url, TLS)).rejects.toThrow(/for another host name/);
});

test("a missing, wrong or encrypted file is named, with its fix", async () => {
  const { url, mock } = await mcpServer();
  const locked = (type) =>
    createPrivateKey(CLIENT.key).export({ type, format: "pem", cipher: "aes-128-cbc", passphrase: "word" });
  write({ "pkcs8.key": locked("pkcs8"), "sec1.key": locked("sec1"), "other.key": SERVER.key });
  write({ "cut.pem": CA.cert.replace(/\n.*/, "") });
  for (const [change, message] of [
    [{ ca: "none.pem" }, /tls\.ca of the .* is .*none\.pem, which does not exist/],
    [{ ca: "." }, /cannot be read \(EISDIR\)/],
    [{ ca: "agent.key" }, /holds no PEM certificate/],
    [{ ca: "cut.pem" }, /damaged certificate/],
    [{ key: "agent.pem" }, /holds no PEM private key/],
    [{ key: "pkcs8.key" }, /is encrypted/],
    [{ key: "sec1.key" }, /is encrypted/],
    [{ key: "other.key" }, /is not the key of .*agent\.pem/],
    [{ key: undefined }, /tls\.key is missing/],
    [{ key: CLIENT.key }, /^[^\n]*tls\.key must be a file's path, not its text\.$/],
  ]) {
    const tls = { ...TLS, ...change };
    await expect(read(url, tls)).rejects.toThrow(message);
    await expect(async () => ask({ provider: "openai", name: "a", baseUrl: url, tls })).rejects.toThrow(message);
  }
  await expect(read(mock.url, TLS)).rejects.toThrow(/tls needs an https address/);
});

test("a renewed certificate is used without a restart, and a half-written pair is not", async () => {
  const server = await behindTls(startModelServer(() => "Hi."));
  const model = { provider: "openai", name: "a", baseUrl: server.url, tls: TLS };
  const renewed = certificate("renewed", CA);
  vi.useFakeTimers({ toFake: ["Date"] });
  for (const files of [{}, { "agent.pem": renewed.cert }, { "agent.key": renewed.key }]) {
    write(files);
    vi.advanceTimersByTime(11_000);
    expect(await ask(model)).toBe("Hi.");
  }
  expect([...new Set(server.clients)]).toEqual(["agent", "renewed"]);
});

test("an https server's OAuth issuer may have the same private CA, and may not be plain HTTP", async () => {
  const reached = [];
  const issuer = (request, response) => {
    reached.push(request.url);
    response.writeHead(request.url === "/token" ? 400 : 404).end('{"error":"invalid_scope"}');
  };
  const secure = `https://127.0.0.1:${await listen(createHttpsServer(SERVER, issuer))}`;
  const plain = `http://127.0.0.1:${await listen(createHttpServer(issuer))}`;
  const signIn = async (named) => {
    const about = (_request, response) =>
      response.end(JSON.stringify({ resource: url, authorization_servers: [named] }));
    const url = `https://127.0.0.1:${await listen(createHttpsServer(SERVER, about))}/`;
    const oauth = { clientId: "agent", clientSecret: "very-private" };
    return configOf({ mcpServers: [{ name: "net", url, oauth, tls: TLS }] }).listTools();
  };
  await expect(signIn(plain)).rejects.toThrow(/is not https.*oauth\.issuer/);
  expect(reached).toEqual([]);
  await expect(signIn(secure)).rejects.toThrow(/HTTP 400: "invalid_scope"/);
});
