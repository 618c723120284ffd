import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { networkInterfaces, tmpdir } from "node:os";
import { join } from "node:path";
import { MemoryStore } from "@bradk/core/spi";
import { TestClient } from "@bradk/testing";
import Fastify from "fastify";
import { pino } from "pino";
import { describe, expect, onTestFinished, test } from "vitest";
import { AgentApplication } from "../src/index.js";
import { card, collect, freePort, graphOf, latch, raw, sendOf, serve } from "./rig.js";

async function folder(files) {
  const directory = await mkdtemp(join(tmpdir(), "bradk-agent-"));
  onTestFinished(() => rm(directory, { recursive: true }));
  for (const [name, text] of Object.entries({ "agent.json": JSON.stringify(card), ...files }))
    await writeFile(join(directory, name), text);
  return directory;
}

/** Serves an agent from files. */
const fromFiles = async (files, options = {}) =>
  serve(() => "ok", { directory: await folder(files), card: undefined, config: undefined, ...options });
const get = (url, headers = {}) => raw(url, { method: "GET", headers });

describe("the card", () => {
  test("is served in both places, for both versions, and may be cached", async () => {
    const { url, client } = await serve(() => "ok");
    const { json, headers } = await get(`${url}/.well-known/agent-card.json`);
    expect(json).toMatchObject({
      ...card,
      url,
      protocolVersion: "0.3.0",
      preferredTransport: "JSONRPC",
      capabilities: { streaming: true },
    });
    expect(json.supportedInterfaces).toContainEqual({ url, protocolBinding: "JSONRPC", protocolVersion: "1.0" });
    expect((await get(`${url}/.well-known/agent.json`)).json).toEqual(json);
    expect((await get(`${url}/.well-known/agent.json`, { "if-none-match": headers.etag })).status).toBe(304);
    expect(await client.card()).not.toHaveProperty("url");
    expect(await get(`${url}/ping`)).toMatchObject({ text: '"pong"', json: "pong" });
  });

  const written = {
    ...card,
    version: "1.0.0",
    defaultInputModes: ["text"],
    skills: [{ id: "a", name: "A", description: "Does é.", tags: [], inputModes: ["text"] }],
  };
  const pretty = JSON.stringify(written, null, 2);
  test.each([
    ["a byte order mark and CRLF", `\uFEFF${pretty.replaceAll("\n", "\r\n")}`],
    ["UTF-16", Buffer.from(`\uFEFF${pretty}`, "utf16le")],
    ["snake_case", pretty.replace("defaultInputModes", "default_input_modes").replace("inputModes", "input_modes")],
    ["empty capabilities and nulls", JSON.stringify({ ...written, capabilities: {}, provider: null, url: null })],
    [
      "another address and mixed versions",
      JSON.stringify({
        ...written,
        url: "http://old/x",
        protocolVersion: "2.0",
        supported_interfaces: [{ url: "http://old" }],
      }),
    ],
  ])("with %s is the clean one", async (_name, text) => {
    const cardOf = async (file) => {
      const { url, legacy } = await fromFiles({ "agent.json": file });
      return JSON.parse(JSON.stringify(await legacy.card()).replaceAll(url, ""));
    };
    expect(await cardOf(text)).toEqual(await cardOf(pretty));
  });

  test("keeps an odd version and unknown keys", async () => {
    const { legacy } = await fromFiles({ "agent.json": JSON.stringify({ ...card, version: 2, x_team: { a_b: 1 } }) });
    expect(await legacy.card()).toMatchObject({ version: "2", x_team: { a_b: 1 } });
  });
});

test.each([
  [{ "agent.json": "" }, /agent.json: this is not valid JSON: the file is empty/],
  [{ "agent.json": '{\n "name": "a",\n}' }, /agent.json:2: .*comma before a closing bracket/],
  [{ "agent.json": '{\n "name": "http://a",\n // note\n}' }, /agent.json:\d: .*has a comment/],
  [{ "agent.json": '{\n "name": True\n}' }, /agent.json:2: .*Unexpected character 'T'/],
  [{ "agent.json": '{\n "name": "a"\n "version": "1"\n}' }, /agent.json:3: .*Unexpected token String/],
  [{ "agent.json": '{\n "name": "a”,\n "version": "1"\n}' }, /agent.json:2: .*straight quote/],
  [{ "agent.json": '{\n\u00a0"name": "a"}' }, /agent.json:2: .*no-break space/],
  [{ "agent.json": "{“name”: 1}" }, /curly quotes/],
  [{ "agent.json": '{"description": "a"}' }, /agent.json: name is missing. Add "name"/],
  [{ "agent.json": '{"name": "a", "description": "", "skills": [{"name": 1}]}' }, /skills\[0\].name must be text/],
  [{ ".env": "AGENT_CARD_PATH=other.json" }, /other.json does not exist/],
  [{ ".env": "A=1\nPORT 9900\n" }, /\.env:2: this line is not NAME=value/],
  [{ ".env": 'MODEL="open\n' }, /\.env:1: /],
  [{ ".env": "PORT=abc" }, /PORT is "abc", which is not a port/],
  [{ ".env": "URL=ftp://a" }, /URL must be an http or https address/],
  [{ "config.yaml": "auth: {tokens: {a: same, b: same}}" }, /two callers the same token/],
  [{ "config.yaml": "allowed-origins: [app.test]" }, /not an origin/],
  [{ "config.yaml": "allowed-origins: ['https://*.app.test']" }, /not an origin/],
  [{ "config.yaml": "allowed-hosts: ['https://agent.test']" }, /allowed-hosts has .* not a host/],
  [{ "config.yaml": "allowed-hosts: ['*.agent.test']" }, /allowed-hosts has .* not a host/],
  [{ "config.yaml": "persistence: {type: sqlite, url: ':memory:'}" }, /needs the path of a file/],
  [{ "config.yaml": "persistence: {type: sqlite, url: 'sqlite:///:memory:'}" }, /needs the path of a file/],
  [{ "config.yaml": "persistence: {type: sqlite, url: 'postgres://u:pw@127.0.0.1:1/db'}" }, /needs the path of a file/],
])("%j stops the start with its cause", async (files, message) => {
  await expect(fromFiles(files)).rejects.toThrow(message);
});

describe("settings", () => {
  const urlWith = async (files, env = {}) => (await fromFiles(files, { env: { HOST: "localhost", ...env } })).url;

  test.each([
    ["agent.test", /^http:\/\/agent.test:\d+$/],
    ["http://agent.test/", /^http:\/\/agent.test:\d+$/],
    ["http://agent.test:80", /^http:\/\/agent.test:80$/],
    ["https://agent.test", /^https:\/\/agent.test$/],
    ["http://agent.test/rng", /^http:\/\/agent.test\/rng$/],
    ["", /^http:\/\/localhost:\d+$/],
  ])("URL=%s goes on the card by the rules", async (URL, url) => {
    expect(await urlWith({}, { URL })).toMatch(url);
  });

  test("come from the environment, then .env, then config.yaml, and empty is unset", async () => {
    const files = { "config.yaml": "endpoint: {url: 'https://yaml.test'}", ".env": "URL=https://dotenv.test" };
    expect(await urlWith(files, { URL: "https://real.test" })).toBe("https://real.test");
    expect(await urlWith(files, { URL: "" })).toBe("https://dotenv.test");
    expect(await urlWith({ ...files, ".env": "URL=" })).toBe("https://yaml.test");
  });

  test.each([
    ["export URL=https://a.test"],
    ['# a note\r\n\r\nURL = "https://a.test" # another\r\n'],
    ["\uFEFFURL='https://a.test'\nKEY=<your-api-key>\nPEM=\"one\ntwo words\"\nEMPTY= # none\n"],
    [Buffer.from("\uFEFFURL=https://a.test\r\n", "utf16le")],
  ])(".env may be %j", async (text) => {
    expect(await urlWith({ ".env": text })).toBe("https://a.test");
  });

  test("routes are served under the URL's path too", async () => {
    const port = await freePort();
    await serve(() => "ok", { port, env: { URL: `http://localhost:${port}/rng` } });
    for (const path of ["", "/rng", "/rng/"])
      expect((await new TestClient(`http://localhost:${port}${path}`).send("hi")).text).toBe("ok");
  });
});

describe("listening", () => {
  test("is on both loopback addresses by default, and a port in use is named", async () => {
    const { url, logs } = await serve(() => "ok");
    const { port } = new URL(url);
    const ipv6 = Object.values(networkInterfaces())
      .flat()
      .some(({ address }) => address === "::1");
    for (const host of ipv6 ? ["127.0.0.1", "[::1]"] : ["127.0.0.1"])
      expect((await get(`http://${host}:${port}/healthz`)).status).toBe(200);
    expect(logs.filter(({ level }) => level >= 40)).toEqual([]);
    await expect(serve(() => "ok", { port: Number(port) })).rejects.toThrow(
      `Port ${port} is in use. Stop what is using it, or set PORT`,
    );
  });
});

test("it can be mounted in a Fastify app, whose own routes stay as they were", async () => {
  const app = Fastify();
  onTestFinished(() => app.close());
  app.post("/echo", async (request) => request.body);
  const agent = new AgentApplication({
    graph: graphOf(() => "ok"),
    card,
    config: {},
    env: {},
    logger: pino({ level: "silent" }),
  });
  await app.register(agent.plugin(), { prefix: "/agent" });
  await app.listen({ port: 0, host: "127.0.0.1" });
  const origin = `http://localhost:${app.server.address().port}`;
  const client = new TestClient(`${origin}/agent`, { version: "0.3" });
  expect((await client.card()).url).toBe(`${origin}/agent`);
  expect((await collect(client.stream("hi"))).at(-1).text).toBe("ok");
  expect(
    (
      await raw(`${origin}/echo`, {
        body: "plain",
        headers: { "content-type": "text/plain", origin: "https://page.test" },
      })
    ).text,
  ).toBe("plain");
});

test("it can be mounted at the root of an app that answers preflights itself, as @fastify/cors does", async () => {
  const app = Fastify();
  onTestFinished(() => app.close());
  app.options("*", async () => "the app's");
  const config = { allowedOrigins: ["https://app.test"] };
  const logger = pino({ level: "silent" });
  await app.register(new AgentApplication({ graph: graphOf(() => "ok"), card, config, env: {}, logger }).plugin());
  const url = await app.listen({ port: 0, host: "127.0.0.1" });
  expect((await new TestClient(url).send("hi")).text).toBe("ok");
  expect((await raw(`${url}/other`, { method: "OPTIONS" })).text).toBe("the app's");
});

test("each route answers a preflight, under the URL's path too", async () => {
  const port = await freePort();
  const config = { allowedOrigins: ["https://app.test"] };
  await serve(() => "ok", { port, config, env: { URL: `http://localhost:${port}/rng` } });
  const tasks = ["", "/1", "/1:cancel", "/1:subscribe", "/1/pushNotificationConfigs", "/1/pushNotificationConfigs/2"];
  const paths = ["", "/", "/.well-known/agent-card.json", "/message:send", ...tasks.map((path) => `/tasks${path}`)];
  for (const path of paths.flatMap((path) => [path, `/rng${path}`])) {
    const request = { method: "OPTIONS", headers: { origin: "https://app.test" } };
    const { headers } = await raw(`http://localhost:${port}${path}`, request);
    expect(headers["access-control-allow-origin"], path).toBe("https://app.test");
  }
});

test("readiness that is lost is logged once with its cause, and so is its return", async () => {
  let full = true;
  const ping = async () => full && Promise.reject(new Error("The disk is full."));
  const { url, logs } = await serve(() => "ok", { store: Object.assign(new MemoryStore(), { ping }) });
  const readiness = async () => [(await get(`${url}/readyz`)).status, (await get(`${url}/readyz`)).status];
  expect(await readiness()).toEqual([503, 503]);
  full = false;
  expect(await readiness()).toEqual([200, 200]);
  expect(logs.filter(({ msg }) => /ready/.test(msg))).toMatchObject([
    { level: 40, err: { message: "The disk is full." } },
    { level: 30, msg: expect.stringContaining("ready again") },
  ]);
});

test("readiness answers while the store is silent, and its probes share one ping", async () => {
  const { open, opened } = latch();
  let pings = 0;
  const ping = () => pings++ === 0 && opened;
  const { url } = await serve(() => "ok", { store: Object.assign(new MemoryStore(), { ping }) });
  const status = async () => (await get(`${url}/readyz`)).status;
  expect([...(await Promise.all([status(), status()])), await status(), pings]).toEqual([503, 503, 503, 1]);
  open();
  expect(await status()).toBe(200);
});

describe("closing", () => {
  test("refuses new work, and lets running and queued tasks finish", async () => {
    const { open, opened } = latch();
    const { url, client, close } = await serve(() => opened);
    const streams = [client.stream("a", { contextId: "c" }), client.stream("b", { contextId: "c" })];
    for (const stream of streams) await stream.next();
    const closed = close();
    expect([(await get(`${url}/readyz`)).status, (await get(`${url}/healthz`)).status]).toEqual([503, 200]);
    expect((await raw(url, { body: sendOf() })).status).toBe(503);
    open("done");
    for (const stream of streams) expect((await collect(stream)).at(-1).state).toBe("completed");
    await closed;
    await expect(get(`${url}/healthz`)).rejects.toThrow();
  });

  test("waits only up to its limit, and then tells the caller", async () => {
    const { client, close } = await serve(() => new Promise(() => {}), {
      config: { limits: { "shutdown-timeout": 0.1 } },
    });
    const stream = client.stream("a");
    await stream.next();
    const [events] = await Promise.all([collect(stream), close()]);
    expect(events.at(-1)).toMatchObject({ state: "failed", metadata: { error: { code: "shutdown" } } });
  });
});

describe("as a process", () => {
  async function start(files) {
    const port = await freePort();
    const args = ["--import", "tsx", "--conditions=@bradk/source", "test/process-agent.ts", await folder(files)];
    const child = spawn(process.execPath, args, {
      cwd: join(import.meta.dirname, ".."),
      env: { ...process.env, PORT: String(port) },
    });
    onTestFinished(() => void child.kill("SIGKILL"));
    const output = { stdout: "", stderr: "" };
    for (const name of Object.keys(output))
      child[name].on("data", (chunk) => {
        output[name] += chunk;
      });
    return {
      child,
      output,
      port,
      exited: once(child, "close"),
      client: new TestClient(`http://localhost:${port}`, { token: "alice-secret" }),
    };
  }

  test("it outlives a stray rejection, logs JSON with no secret, and finishes its task on SIGTERM", async () => {
    const files = {
      ".env": "LOG_LEVEL=Debug\nSERVICE_API_KEY=sk-very-secret",
      "config.yaml": "auth: {tokens: {alice: alice-secret}}",
    };
    const { child, output, port, exited, client } = await start(files);
    await expect.poll(() => output.stdout, { timeout: 50_000 }).toContain("is serving A2A");
    // The process is the agent's, and so is the model of a client at the top of its module.
    const { dependencies } = await (await fetch(`http://localhost:${port}/readyz`)).json();
    expect(dependencies).toMatchObject([{ name: "never-called", status: "unknown" }]);
    expect((await client.send("misbehave")).state).toBe("failed");
    const stream = client.stream("wait for SIGTERM");
    for (let event = await stream.next(); event.value.statusText !== "Waiting."; event = await stream.next());
    child.kill("SIGTERM");
    expect((await collect(stream)).at(-1).state).toBe("completed");
    expect((await exited)[0]).toBe(0);
    const lines = output.stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(lines.map(({ err }) => err?.message)).toEqual(
      expect.arrayContaining(["stray", "[redacted] [redacted] Bearer [redacted] postgres://me:[redacted]@db"]),
    );
    expect(output.stdout + output.stderr).not.toMatch(/-secret/);
  });

  test("an error in the graph's setup is printed with its cause and its place, and with no secret", async () => {
    const { output, exited } = await start({ ".env": "FAIL_SETUP=1\nDB_PASS=first-secret\nGITHUB_PAT=second-secret" });
    expect((await exited)[0]).toBe(1);
    expect(output.stderr).toMatch(/Request failed.*process-agent\.ts.*Refused \[redacted\] for \[redacted\]/s);
    expect(output.stderr).not.toMatch(/-secret/);
  });

  test("a required dependency that stays down ends it with one line", async () => {
    const config = `limits: {startup-timeout: 0.3}\nremote-agents: [{name: helper, url: "http://127.0.0.1:${await freePort()}"}]`;
    const { output, exited } = await start({ "config.yaml": config, ".env": "LOG_LEVEL=WARNING" });
    expect((await exited)[0]).toBe(1);
    expect(output.stderr + output.stdout).toMatch(/^The remote agent "helper" .* is unreachable: .*\n$/);
  });
});
