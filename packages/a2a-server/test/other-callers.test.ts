import { a2aConnector } from "@bradk/a2a-client";
import { ask, currentRun } from "@bradk/core";
import { mcpConnector } from "@bradk/mcp-bridge";
import { Agent } from "@bradk/prebuilt";
import { ScriptedModel, TestClient } from "@bradk/testing";
import { describe, expect, it, onTestFinished } from "vitest";
import { card, collect, raw, rpc, serve } from "./rig.js";

const ANSWER = "one two three";
const HTTPX = { "user-agent": "python-httpx/0.28.1" };
const writer = () => serve(new Agent({ llm: new ScriptedModel(() => ({ text: ANSWER, tokenDelayMs: 5 })) }));

/** The texts that an event carries itself. */
function textsOf({ raw }) {
  const { artifact, status } = raw.task ?? raw.statusUpdate ?? raw.artifactUpdate ?? raw;
  return ((artifact ?? status.message)?.parts ?? []).map(({ text }) => text);
}

describe("the answer", () => {
  it("comes whole to a caller that may be the Python kit, with or without a contextId", async () => {
    const { url, client } = await writer();
    const httpx = new TestClient(url, { headers: HTTPX });
    const first = async (caller, contextId) =>
      (await collect(caller.stream("hi", { contextId }))).find(({ kind }) => kind === "artifact-update");
    const chunk = await first(client);
    expect(chunk.text.trim()).toBe("one");
    for (const contextId of [undefined, "its own", chunk.contextId]) {
      expect((await first(httpx, contextId)).text).toBe(ANSWER);
    }
  });

  it.each([
    [{ version: "1.0" }, 1],
    [{ version: "0.3" }, 2],
    [{ version: "1.0", headers: HTTPX }, 1],
    [{ version: "0.3", headers: HTTPX }, 2],
  ])("is the last text of the stream for %j", async (options, copies) => {
    const texts = (await collect(new TestClient((await writer()).url, options).stream("hi"))).flatMap(textsOf);
    expect(texts.at(-1)).toBe(ANSWER);
    expect(texts.filter((text) => text === ANSWER)).toHaveLength(copies);
  });

  it("is all the text of a completed task", async () => {
    expect(await (await writer()).client.send("hi")).toMatchObject({ text: ANSWER, statusText: "" });
  });
});

describe("a subscription to a task that waits for a reply", () => {
  const twoQuestions = () => `${ask("Which cell?")} by ${ask("How far?")}`;

  it("stays open through other changes, until the task asks anew or ends", async () => {
    const options = { card: { ...card, capabilities: { pushNotifications: true } } };
    const { url, client } = await serve(twoQuestions, { ...options, config: { push: { allowPrivate: true } } });
    const asked = await client.send("Tilt");
    const first = client.subscribe(asked.id);
    expect((await first.next()).value).toMatchObject({ kind: "task", question: { text: "Which cell?" } });
    const webhook = rpc("CreateTaskPushNotificationConfig", { taskId: asked.id, url: `${url}/hook` });
    expect((await raw(url, { body: webhook })).json.result.url).toBe(`${url}/hook`);
    const again = await client.reply(asked, "7");
    const seen = await collect(first);
    expect([seen[0].state, seen.at(-1).question.text]).toEqual(["working", "How far?"]);

    const second = client.subscribe(asked.id);
    await second.next();
    await client.reply(again, "4");
    expect((await collect(second)).at(-1)).toMatchObject({ state: "completed", text: "7 by 4" });
  });

  it("ends with a cancel, and in 0.3 at once", async () => {
    const { client, legacy } = await serve(twoQuestions);
    const { id } = await client.send("Tilt");
    expect((await collect(legacy.subscribe(id))).at(-1).raw).toMatchObject({ final: true });
    const events = client.subscribe(id);
    await events.next();
    await client.cancel(id);
    expect((await collect(events)).map(({ state }) => state)).toEqual(["canceled"]);
  });
});

it.each(["a2a", "mcp"])("files go to an agent and come back over %s", async (protocol) => {
  const bytes = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte)).toString("base64");
  const files = [
    { kind: "file", bytes, mediaType: "image/png", filename: "plot é.png" },
    { kind: "file", bytes: btoa("a,b\n1,2\n"), mediaType: "text/csv", filename: "kpi.csv" },
    { kind: "file", url: "https://example.com/a.pdf", mediaType: "application/pdf", filename: "a.pdf" },
  ];
  const echo = () => ({ taskStatus: "completed", content: "Back", parts: currentRun().input.parts.slice(1) });
  const { url, mcpUrl } = await serve(echo, { exposeMcp: true, card: { ...card, defaultInputModes: ["*/*"] } });
  const [connect, at] = protocol === "a2a" ? [a2aConnector.a2aAgent, url] : [mcpConnector.mcpAgent, mcpUrl];
  const { signal } = new AbortController();
  const agent = await connect({ name: "echo", url: at, protocol, headers: {}, timeout: 30 }, { signal });
  onTestFinished(() => agent.close());
  const parts = [{ kind: "text", text: "Echo" }, ...files];
  const message = { parts, messageId: "m", contextId: "c", terms: { depth: 1, timeoutMs: 30_000 } };
  expect((await collect(agent.send(message, { headers: {}, signal }))).at(-1).parts).toEqual(files);
});
