import { once } from "node:events";
import { createServer } from "node:http";
import { ask } from "@bradk/core";
import { TestClient } from "@bradk/testing";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { describe, expect, onTestFinished, test } from "vitest";
import { raw, rpc, sendOf, serve } from "./rig.js";

const asking = () => ask("Sure?");

test("failed auth is limited on both ports, while good and expired credentials from that address are not", async () => {
  const { publicKey, privateKey } = await generateKeyPair("ES256");
  const keys = JSON.stringify({ keys: [await exportJWK(publicKey)] });
  const jwks = createServer((_request, response) => response.end(keys));
  await once(jwks.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void jwks.close());
  const jwt = { issuer: "idp", audience: "agent", "jwks-url": `http://127.0.0.1:${jwks.address().port}/` };
  const sign = (exp) =>
    new SignJWT({ sub: "carol", iss: "idp", aud: "agent", exp }).setProtectedHeader({ alg: "ES256" }).sign(privateKey);
  const config = { auth: { tokens: { alice: "alice-token" }, jwt } };
  const { url, mcpUrl, logs } = await serve(() => "ok", { config, exposeMcp: true });
  const send = (token, to = url) => raw(to, { body: sendOf(), headers: { authorization: `Bearer ${token}` } });

  for (let n = 0; n < 60; n++) expect((await send(`guess-${n}`)).status).toBe(401);
  for (const to of [url, mcpUrl])
    expect(await send("guess", to)).toMatchObject({ status: 429, headers: { "retry-after": expect.any(String) } });
  const others = await Promise.all(["alice-token", await sign(4e9), await sign(1)].map((token) => send(token)));
  expect(others.map(({ status }) => status)).toEqual([200, 200, 401]);
  expect(logs.filter(({ level }) => level >= 40)).toMatchObject([{ address: "127.0.0.1" }]);
});

test("a second cancel returns the canceled task, on every binding", async () => {
  const { url, mcpUrl, client, legacy } = await serve(asking, { exposeMcp: true });
  const { id } = await client.send("go");
  const [first, twin] = await Promise.all([client.cancel(id), client.cancel(id)]);
  expect(first.state).toBe("canceled");
  expect([twin.raw, (await client.cancel(id)).raw]).toEqual([first.raw, first.raw]);
  expect(await legacy.cancel(id)).toMatchObject({ id, state: "canceled" });
  expect(await raw(`${url}/tasks/${id}:cancel`, { body: {} })).toMatchObject({ status: 200, json: first.raw });
  const headers = { accept: "application/json, text/event-stream" };
  expect((await raw(mcpUrl, { body: rpc("bradk/cancel", { task_id: id }), headers })).text).toContain("usage_total");
});

describe("with no auth beyond loopback", () => {
  async function open() {
    const { url } = await serve(asking, { env: { HOST: "0.0.0.0", URL: "http://127.0.0.1", BRADK_AUTH: "none" } });
    return { url, client: new TestClient(url) };
  }

  test("no task is listed, and each is reached by its id", async () => {
    const { url, client } = await open();
    const task = await client.send("go");
    expect([await client.list(), await client.list({ contextId: task.contextId })]).toEqual([[], []]);
    expect((await raw(`${url}/tasks`, { method: "GET" })).json).toMatchObject({ tasks: [], totalSize: 0 });
    expect((await client.reply(await client.get(task.id), "yes")).text).toBe("yes");
  });

  test("a conversation id that can be guessed neither answers a task nor reveals it", async () => {
    const { client } = await open();
    const contextId = "the-conversation-of-the-tutorial";
    const task = await client.send("go", { contextId });
    const stranger = await client.send("yes", { contextId });
    expect(stranger).toMatchObject({ state: "rejected", metadata: { error: { code: "conversation_waiting" } } });
    expect(JSON.stringify(stranger.raw)).not.toContain(task.id);
    const resume = [{ kind: "data", data: { resume: "yes" } }];
    await expect(client.send(resume, { contextId })).rejects.toThrow("must name its taskId");
    expect((await client.reply(task, "mine")).text).toBe("mine");
  });

  test("a random one still does for a reply, as the Python kit sends it", async () => {
    const { client } = await open();
    const { id, contextId } = await client.send("go");
    expect(await client.send("yes", { contextId })).toMatchObject({ id, text: "yes" });
  });
});
