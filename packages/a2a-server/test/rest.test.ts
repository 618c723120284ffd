import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { SendMessageRequest, TaskState } from "@a2a-js/sdk";
import { ClientFactory, RestTransportFactory } from "@a2a-js/sdk/client";
import { ask, currentRun } from "@bradk/core";
import { TestClient } from "@bradk/testing";
import { describe, expect, it, onTestFinished } from "vitest";
import { card, collect, latch, raw, rpc, serve } from "./rig.js";

const message = (more = {}) => ({ message: { messageId: "1", role: "ROLE_USER", parts: [{ text: "hi" }], ...more } });
const get = (url, headers = {}) => raw(url, { method: "GET", headers });
const auth = { tokens: { alice: "a", bob: "b" } };
const bearer = (token) => ({ authorization: `Bearer ${token}` });

describe("HTTP+JSON", () => {
  it("serves the official client, which finds it in the card", async () => {
    const { url } = await serve(() => `Hello, ${ask("Who?")}`);
    const client = await new ClientFactory({ transports: [new RestTransportFactory()] }).createFromUrl(url);
    const asked = await client.sendMessage(SendMessageRequest.fromJSON(message()));
    expect(asked.status.state).toBe(TaskState.TASK_STATE_INPUT_REQUIRED);
    const watching = client.resubscribeTask({ id: asked.id });
    expect((await watching.next()).value.payload.$case).toBe("task");

    const reply = SendMessageRequest.fromJSON(message({ taskId: asked.id, parts: [{ text: "Ada" }] }));
    const events = await collect(client.sendMessageStream(reply));
    expect(events.at(-1).payload.value.status.state).toBe(TaskState.TASK_STATE_COMPLETED);
    expect((await collect(watching)).at(-1).payload.value.status.state).toBe(TaskState.TASK_STATE_COMPLETED);
    const done = await client.getTask({ id: asked.id, historyLength: 1 });
    expect([done.artifacts[0].parts[0].content.value, done.history.length]).toEqual(["Hello, Ada", 1]);

    const other = await client.sendMessage(SendMessageRequest.fromJSON(message()));
    expect((await client.cancelTask({ id: other.id })).status.state).toBe(TaskState.TASK_STATE_CANCELED);
  });

  it("gives what JSON-RPC gives, and reads a list's filters from the query", async () => {
    const { url, client } = await serve((query) => query);
    const [{ id, contextId }] = [await client.send("one"), await client.send("two")];
    expect((await get(`${url}/tasks/${id}`)).json).toEqual(await client.rpc("GetTask", { id }));
    const query = `contextId=${contextId}&status=TASK_STATE_COMPLETED&pageSize=5&includeArtifacts=true`;
    expect((await get(`${url}/tasks?${query}`)).json).toMatchObject({
      tasks: [{ id, artifacts: [{ parts: [{ text: "one" }] }] }],
      pageSize: 5,
    });
    expect((await get(`${url}/tasks?include_artifacts=false`)).text).not.toContain("artifacts");
  });

  it("manages push notification configs", async () => {
    const gate = latch();
    const pushCard = { ...card, capabilities: { pushNotifications: true } };
    const { url, client } = await serve(() => gate.opened, {
      card: pushCard,
      config: { push: { allowPrivate: true } },
    });
    const { id: taskId } = await client.send("hi", { blocking: false });
    const configs = `${url}/tasks/${taskId}/pushNotificationConfigs`;
    const config = { id: "a/b:c", taskId, url: `${url}/nothing` };
    expect((await raw(configs, { body: { ...config, taskId: "the path wins" } })).json).toEqual(config);
    expect((await get(configs)).json).toEqual({ configs: [config] });
    const one = `${configs}/${encodeURIComponent(config.id)}`;
    expect((await get(one)).json).toEqual(config);
    expect((await raw(one, { method: "DELETE" })).status).toBe(200);
    expect((await get(one)).status).toBe(404);
    gate.open("ok");
  });

  it("refuses with an HTTP status and a google.rpc.Status", async () => {
    const { url, client } = await serve(() => "ok", { config: { limits: { maxBodyBytes: 1000 } } });
    const { id } = await client.send("hi");
    const body = message();
    for (const [path, request, code, status, reason] of [
      ["/tasks/nope", { method: "GET" }, 404, "NOT_FOUND", "TASK_NOT_FOUND"],
      ["/tasks/nope:subscribe", {}, 404, "NOT_FOUND", "TASK_NOT_FOUND"],
      [`/tasks/${id}:cancel`, {}, 400, "FAILED_PRECONDITION", "TASK_NOT_CANCELABLE"],
      [`/tasks/${id}:subscribe`, { method: "GET" }, 400, "FAILED_PRECONDITION", "UNSUPPORTED_OPERATION"],
      ["/tasks?pageSize=0", { method: "GET" }, 400, "INVALID_ARGUMENT", "INVALID_PARAMS"],
      ["/extendedAgentCard", { method: "GET" }, 400, "FAILED_PRECONDITION", "UNSUPPORTED_OPERATION"],
      ["/message:stream", { body: message({ parts: [] }) }, 400, "INVALID_ARGUMENT", "INVALID_PARAMS"],
      ["/message:send", { body: "{" }, 400, "INVALID_ARGUMENT", "INVALID_JSON"],
      ["/message:send", { body: [] }, 400, "INVALID_ARGUMENT", "INVALID_REQUEST"],
      ["/message:send", { body: " ".repeat(1001) }, 413, "INVALID_ARGUMENT", "TOO_LARGE"],
      ["/message:send", { body, headers: { "content-type": "text/plain" } }, 415, "INVALID_ARGUMENT"],
      ["/message:send", { body, headers: { "a2a-version": "0.3" } }, 400, "FAILED_PRECONDITION"],
      ["/message:send", { body, headers: { origin: "https://other.test" } }, 403, "PERMISSION_DENIED"],
      ["/tasks", { method: "GET", headers: { host: "other.test" } }, 403, "PERMISSION_DENIED"],
    ]) {
      const details = [reason ? { reason } : {}];
      expect(await raw(url + path, request), path).toMatchObject({
        status: code,
        json: { error: { code, status, details } },
      });
    }
    expect(await client.list()).toHaveLength(1);
  });

  it("authenticates, keeps callers apart and counts their requests", async () => {
    const { url } = await serve(() => "ok", { config: { auth, limits: { requestsPerMinute: 1 } } });
    const refused = await raw(`${url}/message:send`, { body: message() });
    expect([refused.json.error.status, refused.headers["www-authenticate"]]).toEqual(["UNAUTHENTICATED", "Bearer"]);
    const { task } = (await raw(`${url}/message:send`, { body: message(), headers: bearer("a") })).json;
    expect((await get(`${url}/tasks/${task.id}`, bearer("b"))).status).toBe(404);
    expect(await get(`${url}/tasks`, bearer("a"))).toMatchObject({
      status: 429,
      headers: { "retry-after": expect.any(String) },
    });
  });
});

describe("the extended card", () => {
  const skills = [{ id: "scan", name: "Scan", description: "", tags: [], inputModes: ["image/png"] }];
  const extendedCard = { ...card, skills };

  it("goes to authenticated callers only, by every binding", async () => {
    const { url, client, legacy } = await serve(() => "ok", { config: { auth }, extendedCard });
    const flags = { capabilities: { extendedAgentCard: true }, skills: [] };
    expect(await client.card()).toMatchObject(flags);
    expect(await legacy.card()).toMatchObject({ ...flags, supportsAuthenticatedExtendedCard: true });
    await expect(client.rpc("GetExtendedAgentCard")).rejects.toThrow("needs a credential");
    expect((await get(`${url}/extendedAgentCard`)).status).toBe(401);

    const alice = new TestClient(url, { token: "a" });
    const expected = { ...(await client.card()), skills };
    expect(await alice.rpc("GetExtendedAgentCard")).toEqual(expected);
    expect((await get(`${url}/extendedAgentCard`, bearer("a"))).json).toEqual(expected);
    const old = await new TestClient(url, { token: "a", version: "0.3" }).rpc("agent/getAuthenticatedExtendedCard");
    expect(old).toEqual({ ...(await legacy.card()), skills });
    const scan = await alice.rpc("SendMessage", message({ parts: [{ raw: "AAEC", mediaType: "image/png" }] }));
    expect(scan.task.status.state).toBe("TASK_STATE_COMPLETED");
  });

  it("is refused with each version's own code when there is none", async () => {
    const { client, legacy } = await serve(() => "ok");
    await expect(client.rpc("GetExtendedAgentCard")).rejects.toMatchObject({ code: -32004 });
    await expect(legacy.rpc("agent/getAuthenticatedExtendedCard")).rejects.toMatchObject({ code: -32007 });
  });

  it("is not announced by a card that claims one, and no field that only the server knows is kept", async () => {
    const { legacy } = await serve(() => "ok", {
      card: {
        ...card,
        capabilities: { extendedAgentCard: true },
        supports_authenticated_extended_card: true,
        additional_interfaces: [{ url: "http://old.invalid" }],
        signatures: [{ signature: "stale" }],
        url: "http://old.invalid",
      },
    });
    expect(JSON.stringify(await legacy.card())).not.toMatch(/extended|old\.invalid|stale/i);
  });

  it("is read from agent.extended.json, and stops the start of an agent with no auth", async () => {
    const directory = await mkdtemp(join(tmpdir(), "bradk-card-"));
    onTestFinished(() => rm(directory, { recursive: true }));
    await writeFile(join(directory, "agent.extended.json"), JSON.stringify(extendedCard));
    const { url } = await serve(() => "ok", { directory, config: { auth } });
    expect((await get(`${url}/extendedAgentCard`, bearer("a"))).json.skills).toEqual(skills);
    await expect(serve(() => "ok", { directory })).rejects.toThrow("the agent has no auth");
    const env = { EXTENDED_AGENT_CARD_PATH: "other.json" };
    await expect(serve(() => "ok", { directory, config: { auth }, env })).rejects.toThrow("other.json does not exist");
  });
});

it("chunks keep their text whatever it holds, in a conversation whose id holds the same", async () => {
  const pieces = ["a", '"},{"text":"', "\\ $& \0", "\n\ndata: x\u2028", "\ud83d\ude00"];
  const seen = pieces.map(() => latch());
  const { client } = await serve(async () => {
    const answer = currentRun().openAnswer();
    for (const [index, piece] of pieces.entries()) await Promise.all([answer.write(piece), seen[index].opened]);
    return pieces.join("");
  });
  const chunks = [];
  for await (const { kind, raw } of client.stream("go", { contextId: pieces[1] })) {
    if (kind === "artifact-update") seen[chunks.push(raw.artifactUpdate) - 1]?.open();
  }
  expect(chunks.map(({ artifact }) => artifact.parts)).toEqual([...pieces, ""].map((text) => [{ text }]));
  expect(chunks.slice(1)).toMatchObject(
    Array(5).fill({ contextId: pieces[1], append: true, metadata: { usage: { total_tokens: 0 } } }),
  );
});

it("an extension that the card requires must be named, in either version's header or in the message", async () => {
  const extensions = [{ uri: "urn:needed", required: true }, { uri: "urn:optional" }];
  const { url, client } = await serve(() => "ok", { card: { ...card, capabilities: { extensions } } });
  const send = async (headers, more = {}) =>
    (await raw(url, { headers, body: rpc("SendMessage", message(more)) })).json;

  for (const headers of [{}, { "a2a-extensions": "urn:needed-not, urn:optional" }]) {
    expect((await send(headers)).error).toMatchObject({
      code: -32008,
      message: expect.stringContaining("urn:needed."),
    });
  }
  expect(await client.list()).toEqual([]);
  const taken = [
    await send({ "a2a-extensions": "urn:other, urn:needed" }),
    await send({ "x-a2a-extensions": "urn:needed" }),
    await send({}, { extensions: ["urn:needed"] }),
  ];
  expect(taken.map(({ result }) => result.task.status.state)).toEqual(Array(3).fill("TASK_STATE_COMPLETED"));
});

it("a 0.3 stream is refused in an event if the caller accepts only events", async () => {
  const { url } = await serve(() => "ok");
  const body = rpc("tasks/resubscribe", { id: "nope" });
  const [asJson, asEvent] = [
    await raw(url, { body }),
    await raw(url, { body, headers: { accept: "text/event-stream" } }),
  ];
  expect(asJson.json.error.code).toBe(-32001);
  expect(asEvent.headers["content-type"]).toContain("text/event-stream");
  expect(asEvent.text).toBe(`event: error\ndata: ${asJson.text}\n\n`);
});

describe("data and file parts", () => {
  it("a text part among them joins the answer's one text", async () => {
    const parts = [
      { kind: "text", text: "more" },
      { kind: "data", data: { n: 1 } },
    ];
    const { legacy } = await serve(() => ({ taskStatus: "completed", content: "some", parts }));
    const { raw } = await legacy.send("go");
    expect(raw.artifacts[0].parts).toEqual([{ kind: "text", text: "some\nmore" }, parts[1]]);
  });

  const echo = () => ({ taskStatus: "completed", content: "", parts: currentRun().input.parts });
  const anything = { card: { ...card, defaultInputModes: ["*/*"] } };

  it("come back as they went, and are translated between the versions", async () => {
    const { url, legacy } = await serve(echo, anything);
    const link = `${url}/nothing`;
    const parts = [
      { data: { a: [1, null] }, metadata: { from: "test" } },
      { raw: "AP/+", filename: "a.bin", mediaType: "application/octet-stream" },
      { url: link, mediaType: "image/png" },
      { data: [false, 0] },
      { data: false },
    ];
    const { task } = (await raw(`${url}/message:send`, { body: message({ parts }) })).json;
    expect(task.artifacts[0].parts).toEqual(parts);

    const oldParts = (await legacy.rpc("tasks/get", { id: task.id })).artifacts[0].parts;
    expect(oldParts.slice(0, 3)).toEqual([
      { kind: "data", data: { a: [1, null] }, metadata: { from: "test" } },
      { kind: "file", file: { bytes: "AP/+", name: "a.bin", mimeType: "application/octet-stream" } },
      { kind: "file", file: { uri: link, mimeType: "image/png" } },
    ]);
    const { id } = await legacy.rpc("message/send", message({ role: "user", parts: oldParts }));
    expect((await get(`${url}/tasks/${id}`)).json.artifacts[0].parts).toEqual(parts);
  });
});
