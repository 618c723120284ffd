import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { setTimeout as delay } from "node:timers/promises";
import { ask, currentRun } from "@bradk/core";
import { Agent, tool } from "@bradk/prebuilt";
import { ScriptedModel, TestClient } from "@bradk/testing";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { collect, freePort, latch, raw, rpc, sendOf, serve } from "./rig.js";

const whoAmI = () => JSON.stringify(currentRun().caller);
const auth = { tokens: { alice: "alice-token", bob: "bob-token" } };
const mcpPing = { body: rpc("ping", {}), headers: { accept: "application/json, text/event-stream" } };
const withHeaders = (request, headers) => ({ ...request, headers: { ...request.headers, ...headers } });

async function callOverMcp(mcpUrl, headers) {
  const body = rpc("tools/call", { name: "call_agent", arguments: { query: "hi" } });
  return (await raw(mcpUrl, withHeaders({ ...mcpPing, body }, headers))).text;
}

/** Both ports of an agent, each with a request that it serves. */
async function doors(config, { answer = () => "ok", ...options } = {}) {
  const agent = await serve(answer, { config, exposeMcp: true, ...options });
  const statuses = (headers) =>
    Promise.all([
      raw(agent.url, withHeaders({ body: sendOf() }, headers)),
      raw(agent.mcpUrl, withHeaders(mcpPing, headers)),
    ]).then((both) => both.map(({ status }) => status));
  return { ...agent, statuses };
}

describe("auth", () => {
  test("by token holds on A2A and MCP, is declared in the card, and spares the card and probes", async () => {
    const { url, statuses, client, legacy } = await doors({ auth });
    expect(await statuses({ authorization: "Bearer alice-token" })).toEqual([200, 200]);
    for (const authorization of ["", "Bearer", "Bearer alice-toke", "Basic alice-token", "alice-token"]) {
      expect(await statuses({ authorization })).toEqual([401, 401]);
    }
    expect((await raw(url, { body: sendOf() })).headers["www-authenticate"]).toBe("Bearer");
    for (const path of ["/ping", "/bat/ping", "/healthz", "/readyz", "/.well-known/agent.json"]) {
      expect((await raw(url + path, { method: "GET" })).status).toBe(200);
    }
    expect(await legacy.card()).toMatchObject({
      securitySchemes: { bearer: { type: "http", scheme: "bearer" } },
      security: [{ bearer: [] }],
    });
    expect(await client.card()).toMatchObject({
      securitySchemes: { bearer: { httpAuthSecurityScheme: { scheme: "bearer" } } },
    });
    expect(JSON.stringify(await legacy.card())).not.toContain("-token");
  });

  test("by JWT checks the signature, issuer, audience and expiry", async () => {
    const [own, other] = await Promise.all([generateKeyPair("ES256"), generateKeyPair("ES256")]);
    const keys = JSON.stringify({ keys: [await exportJWK(own.publicKey)] });
    const jwks = createServer((_request, response) => response.end(keys));
    await once(jwks.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void jwks.close());
    const jwt = { issuer: "idp", audience: "agent", "jwks-url": `http://127.0.0.1:${jwks.address().port}/` };
    const claims = { sub: "carol", iss: "idp", aud: "agent", exp: Math.floor(Date.now() / 1000) + 600, role: "admin" };
    const sign = (changes, key = own.privateKey) =>
      new SignJWT({ ...claims, ...changes }).setProtectedHeader({ alg: "ES256" }).sign(key);
    const { url, mcpUrl, statuses } = await doors({ auth: { jwt } }, { answer: whoAmI });

    expect(await callOverMcp(mcpUrl, { authorization: `Bearer ${await sign({})}` })).toContain("carol");
    expect(JSON.parse((await new TestClient(url, { token: await sign({}) }).send("hi")).text)).toEqual({
      name: "carol",
      claims,
    });
    const unsigned = `${[{ alg: "none" }, claims].map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".")}.`;
    const wrong = [
      { iss: "other" },
      { aud: "other" },
      { exp: 1 },
      { exp: undefined },
      { sub: undefined },
      { sub: "" },
    ].map((changes) => sign(changes));
    for (const token of [...(await Promise.all(wrong)), await sign({}, other.privateKey), unsigned, "a.b.c"]) {
      expect(await statuses({ authorization: `Bearer ${token}` })).toEqual([401, 401]);
    }

    const blind = await serve(whoAmI, {
      config: { auth: { jwt: { ...jwt, "jwks-url": `http://127.0.0.1:${await freePort()}/` } } },
    });
    const refused = await raw(blind.url, { body: sendOf(), headers: { authorization: `Bearer ${await sign({})}` } });
    expect(refused).toMatchObject({ status: 503, headers: { "retry-after": "1" } });
    await raw(blind.url, { body: sendOf(), headers: { authorization: `Bearer ${await sign({})}` } });
    expect(blind.logs.filter(({ level }) => level >= 40)).toMatchObject([
      { err: { message: expect.stringContaining("ECONNREFUSED") } },
    ]);
  });

  test("by JWT takes either key of an issuer that is changing keys and names none", async () => {
    const pairs = await Promise.all([1, 2, 3].map(() => generateKeyPair("ES256")));
    const keys = await Promise.all(pairs.slice(0, 2).map(({ publicKey }) => exportJWK(publicKey)));
    const jwks = createServer((_request, response) => response.end(JSON.stringify({ keys })));
    await once(jwks.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void jwks.close());
    const jwt = { issuer: "idp", audience: "agent", "jwks-url": `http://127.0.0.1:${jwks.address().port}/` };
    const { url } = await serve(whoAmI, { config: { auth: { jwt } } });
    const statuses = (aud) =>
      Promise.all(
        pairs.map(async ({ privateKey }) => {
          const unsigned = new SignJWT({ sub: "carol", iss: "idp", aud }).setExpirationTime("10m");
          const token = await unsigned.setProtectedHeader({ alg: "ES256" }).sign(privateKey);
          return (await raw(url, { body: sendOf(), headers: { authorization: `Bearer ${token}` } })).status;
        }),
      );
    expect(await statuses("agent")).toEqual([200, 200, 401]);
    expect(await statuses("other")).toEqual([401, 401, 401]);
  });

  test("is declared in a card whose own security fields are empty", async () => {
    for (const empty of [{ securitySchemes: {} }, { security: [] }, { securityRequirements: [] }]) {
      const { legacy } = await serve(whoAmI, { config: { auth }, card: { name: "A", description: "", ...empty } });
      expect(await legacy.card()).toMatchObject({
        securitySchemes: { bearer: { scheme: "bearer" } },
        security: [{ bearer: [] }],
        securityRequirements: [{ schemes: { bearer: {} } }],
      });
    }
  });

  test("by a hook whose HTTP client throws is the agent's fault, and is logged", async () => {
    const authenticate = () => Promise.reject(Object.assign(new Error("The directory said no."), { statusCode: 413 }));
    const { url, logs } = await serve(whoAmI, { authenticate });
    expect((await raw(url, { body: sendOf() })).status).toBe(500);
    expect(JSON.stringify(logs)).toContain("The directory said no.");
  });

  test("by a hook names the caller, and a hook that throws lets nobody in", async () => {
    const authenticate = ({ headers }) =>
      headers["x-user"] === "boom"
        ? Promise.reject(new Error("secret"))
        : headers["x-user"] && { name: headers["x-user"] };
    const { url, mcpUrl, statuses } = await doors({}, { answer: whoAmI, authenticate });
    expect((await new TestClient(url, { headers: { "x-user": "dave" } }).send("hi")).text).toBe('{"name":"dave"}');
    expect(await callOverMcp(mcpUrl, { "x-user": "dave" })).toContain("dave");
    expect([await statuses({}), await statuses({ "x-user": "boom" })]).toEqual([
      [401, 401],
      [500, 500],
    ]);
    const failed = await raw(url, { body: sendOf(), headers: { "x-user": "boom" } });
    expect([failed.status, failed.text.includes("secret")]).toEqual([500, false]);
  });

  test("a second caller can neither see nor touch the first one's task or conversation", async () => {
    const { url } = await serve((query) => (query === "ask" ? ask("Sure?") : query), {
      config: { auth, checkpoints: true },
    });
    const [alice, bob] = ["alice", "bob"].map((name) => new TestClient(url, { token: `${name}-token` }));
    const messageId = crypto.randomUUID();
    const task = await alice.send("ask", { messageId });
    const attempts = [
      bob.get(task.id),
      bob.cancel(task.id),
      collect(bob.subscribe(task.id)),
      bob.reply(task, "yes"),
      bob.rpc("bradk/grant", { id: task.id, share: {} }),
    ];
    for (const attempt of await Promise.allSettled(attempts)) expect(attempt.reason).toMatchObject({ code: -32001 });
    expect([await bob.list(), await bob.list({ contextId: task.contextId })]).toEqual([[], []]);
    expect((await bob.send("ask", { messageId })).id).not.toBe(task.id);
    expect((await alice.reply(task, "mine")).text).toBe("mine");
  });
});

describe("a web page cannot drive the agent", () => {
  test("by a name that it points at loopback", async () => {
    const { statuses } = await doors({ "allowed-hosts": ["agent.test"] });
    for (const host of ["localhost", "127.0.0.1:1", "[::1]:9900", "AGENT.test:80"])
      expect(await statuses({ host })).toEqual([200, 200]);
    for (const host of ["page.test", "localhost.page.test", "127.0.0.1.page.test", "page.test@localhost"]) {
      expect(await statuses({ host })).toEqual([403, 403]);
    }
  });

  test("from another origin, unless the config allows it", async () => {
    const { url, statuses } = await doors({ "allowed-origins": ["https://app.test/"] });
    for (const origin of ["https://page.test", "null", "http://localhost:1", "https://app.test.page.test"]) {
      expect(await statuses({ origin })).toEqual([403, 403]);
    }
    for (const origin of ["https://app.test", url]) expect(await statuses({ origin })).toEqual([200, 200]);
    const preflight = await raw(url, {
      method: "OPTIONS",
      headers: { origin: "https://app.test", "access-control-request-headers": "authorization" },
    });
    expect(preflight).toMatchObject({
      status: 204,
      headers: { "access-control-allow-origin": "https://app.test", "access-control-allow-headers": "authorization" },
    });
  });

  test("by a body that needs no preflight", async () => {
    const { statuses } = await doors({});
    for (const type of ["text/plain", "application/x-www-form-urlencoded"])
      expect(await statuses({ "content-type": type })).toEqual([415, 415]);
    expect(await statuses({ "content-type": "application/json; charset=utf-8" })).toEqual([200, 200]);
  });

  test("nor see its insides, unless it is in dev mode", async () => {
    const look = async (env) => {
      const { url } = await serve(() => "ok", { env });
      const events = await collect(new TestClient(url, { headers: { "bradk-inspect": "1" } }).stream("hi"));
      return [
        (await raw(`${url}/bradk/graph`, { method: "GET" })).status,
        events.some(({ metadata }) => metadata.activity),
      ];
    };
    expect([await look({}), await look({ BRADK_DEV: "1" })]).toEqual([
      [404, false],
      [200, true],
    ]);
  });
});

test("a file given as a URL is not fetched", async () => {
  let fetched = 0;
  const files = createServer((_request, response) => response.end(String(++fetched)));
  await once(files.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void files.close());
  const uri = `http://127.0.0.1:${files.address().port}/a.png`;
  const llm = new ScriptedModel(({ messages }) => messages.at(-1).text);
  const { url } = await serve(new Agent({ llm }), {
    card: { name: "A", description: "", defaultInputModes: ["image/*"] },
  });
  const { json } = await raw(url, {
    body: sendOf({ parts: [{ kind: "file", file: { uri, mimeType: "image/png" } }] }),
  });
  expect(json.result.artifacts[0].parts[0].text).toContain(uri);
  expect(fetched).toBe(0);
});

describe("a limit lets its own size through, and refuses one more", () => {
  const limited = (limits, answer = () => "ok") => serve(answer, { config: { limits } });

  test("body size", async () => {
    const { url } = await limited({ "max-body-bytes": 1000 });
    const ofSize = (size) => raw(url, { body: JSON.stringify(sendOf()).padEnd(size) });
    expect((await ofSize(1000)).json.result.status.state).toBe("completed");
    expect(await ofSize(1001)).toMatchObject({
      status: 413,
      json: { error: { code: -32600, message: expect.stringContaining("1000 bytes") } },
    });
  });

  test("nesting", async () => {
    const { url } = await limited({ "max-nesting": 10 });
    const nested = (depth) =>
      raw(url, {
        body: JSON.stringify(sendOf({ metadata: { text: '"[[[[[[[[[[[\\', deep: "X" } })).replace(
          '"X"',
          "[".repeat(depth) + "]".repeat(depth),
        ),
      });
    expect((await nested(6)).json.result.status.state).toBe("completed");
    for (const depth of [7, 1_000_000]) expect((await nested(depth)).json.error.message).toMatch(/max-nesting/);
  });

  test("parts", async () => {
    const { client } = await limited({ "max-parts": 3 });
    expect((await client.send(Array(3).fill({ text: "a" }))).state).toBe("completed");
    await expect(client.send(Array(4).fill({ text: "a" }))).rejects.toThrow(/more than 3 parts/);
  });

  test("parts and input modes over MCP", async () => {
    const { mcpUrl } = await serve(() => "ok", { exposeMcp: true, config: { limits: { "max-parts": 2 } } });
    const call = async (parts) => {
      const body = rpc("tools/call", { name: "call_agent", arguments: { query: "" }, _meta: { "bradk/parts": parts } });
      return (await raw(mcpUrl, { ...mcpPing, body })).text;
    };
    expect(await call(Array(2).fill({ kind: "text", text: "a" }))).toContain('"state":"completed"');
    expect(await call(Array(3).fill({ kind: "text", text: "a" }))).toContain("more than 2 parts");
    expect(await call([{ kind: "file", bytes: "aGk=", mediaType: "image/png" }])).toContain("unsupported_part");
  });

  test("a tool's result", async () => {
    const long = tool(({ size }) => "x".repeat(size), {
      name: "long",
      description: "",
      schema: z.object({ size: z.number() }),
    });
    const llm = new ScriptedModel(({ messages }) =>
      messages.length > 1
        ? messages.at(-1).text
        : { toolCalls: [{ name: "long", args: { size: Number(messages[0].text) } }] },
    );
    const { client } = await serve(new Agent({ llm, tools: [long] }), {
      config: { limits: { "max-tool-result-chars": 500 } },
    });
    expect((await client.send("500")).text).toBe("x".repeat(500));
    expect((await client.send("501")).text).toMatch(/^x{1,500}[^x]/);
  });

  test("tasks running and queued, with a time to retry", async () => {
    const { open, opened } = latch();
    let started = 0;
    const { url, client } = await limited({ "max-running-tasks": 2, "max-queued-tasks": 1 }, () => ++started && opened);
    const taken = [];
    for (let count = 0; count < 3; count++) taken.push(await client.send("go", { blocking: false }));
    expect(await raw(url, { body: sendOf() })).toMatchObject({
      status: 503,
      headers: { "retry-after": "1" },
      json: { id: 7, error: { code: -32000 } },
    });
    await expect.poll(() => started).toBe(2);
    expect((await client.get(taken[2].id)).state).toBe("submitted");
    open("done");
    await client.waitFor(taken[2].id, "completed");
    expect((await client.send("go")).state).toBe("completed");
  });

  test("tasks that start in one turn of the event loop, so that a flood does not hold up the rest", async () => {
    const started = [];
    const startsByTurn = [];
    let starts = 0;
    const { url } = await limited({}, (query) => {
      started.push(Number(query));
      if (starts++ > 0) return "ok";
      setImmediate(() => {
        startsByTurn.push(starts);
        starts = 0;
      });
      return "ok";
    });
    const numbers = Array.from({ length: 100 }, (_, index) => index);
    const requests = numbers.map((number) => {
      const body = JSON.stringify(sendOf({ parts: [{ kind: "text", text: `${number}` }] }));
      return `POST / HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: ${body.length}\r\n\r\n${body}`;
    });
    // Pipelined, so that all of them are read in one turn.
    const socket = connect(new URL(url).port, "127.0.0.1").resume();
    onTestFinished(() => socket.destroy());
    socket.write(requests.join(""));
    await expect.poll(() => startsByTurn.reduce((sum, count) => sum + count, 0)).toBe(100);
    expect(started).toEqual(numbers);
    // The turns that this test counts overlap two of the server's.
    expect(Math.max(...startsByTurn)).toBeLessThanOrEqual(32);
  });

  test("tasks waiting, which can still be answered", async () => {
    const { client } = await limited({ "max-waiting-tasks": 2 }, () => ask("Sure?"));
    const waiting = [await client.send("a"), await client.send("b")];
    await expect(client.send("c")).rejects.toThrow(/max-waiting-tasks is 2/);
    await client.reply(waiting[0], "yes");
    expect((await client.send("c")).state).toBe("input-required");
  });

  test("requests per caller", async () => {
    const { url } = await serve(() => "ok", { config: { auth, limits: { "requests-per-minute": 3 } } });
    const as = (name) => raw(url, { body: sendOf(), headers: { authorization: `Bearer ${name}-token` } });
    for (let count = 0; count < 3; count++) expect((await as("alice")).status).toBe(200);
    const refused = await as("alice");
    expect([refused.status, Number(refused.headers["retry-after"]) > 0]).toEqual([429, true]);
    expect((await as("bob")).status).toBe(200);
  });

  test.each([
    [64_000_000, /"final":true/],
    [100_000, /read too slowly/],
  ])("a slow reader's buffer of %i, while the task goes on either way", async (bytes, ending) => {
    const talk = async () => {
      for (let line = 0; line < 400; line++) await delay(0, currentRun().status(`${line} ${"x".repeat(50_000)}`));
      return "done";
    };
    const { url, client } = await limited({ "max-stream-buffer-bytes": bytes }, talk);
    const body = JSON.stringify({ ...sendOf(), method: "message/stream" });
    const socket = connect(new URL(url).port, "127.0.0.1").pause();
    socket.write(
      `POST / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Type: application/json\r\nContent-Length: ${body.length}\r\n\r\n${body}`,
    );
    await expect.poll(() => client.list()).toMatchObject([{ state: "completed", text: "done" }]);
    expect(
      Buffer.concat(await socket.toArray())
        .subarray(-2000)
        .toString(),
    ).toMatch(ending);
  });
});

test("a quiet stream gets keep-alives", async () => {
  const { open, opened } = latch();
  const { url } = await serve(() => opened, { config: { limits: { "keep-alive": 0.05 } } });
  const body = JSON.stringify({ ...sendOf(), method: "message/stream" });
  let text = "";
  for await (const chunk of (
    await fetch(url, { method: "POST", headers: { "content-type": "application/json" }, body })
  ).body) {
    text += Buffer.from(chunk);
    if (text.split(": keep-alive\n\n").length > 3) open("done");
  }
  expect(text).toContain('"completed"');
});
