import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { AgentApplication } from "@bradk/a2a-server";
import { ask, currentRun, sleep } from "@bradk/core";
import Fastify from "fastify";
import { describe, expect, onTestFinished, test } from "vitest";
import { PAGES } from "./pages.js";
import { AUTH, graphOf, latch, optionsOf, serve } from "./rig.js";

const ok = () => graphOf(() => "ok");
const BODIES = {
  "/ag-ui": (text, id = "t") => ({ threadId: id, runId: "r", messages: [{ id: "1", role: "user", content: text }] }),
  "/ai-sdk": (text, id = "t") => ({ id, messages: [{ id: "1", role: "user", parts: [{ type: "text", text }] }] }),
};

describe.each(Object.entries(BODIES))("%s", (path, bodyOf) => {
  const body = bodyOf("hi");

  test("has the auth, Origin check and limits of A2A", async () => {
    const origin = "https://app.example.test";
    const limits = { "max-body-bytes": 2000, "requests-per-minute": 3 };
    const { call } = await serve(ok(), { auth: AUTH, "allowed-origins": [origin], limits });
    const status = async (options) => (await call(path, { body, ...options })).status;
    expect(await status({ as: null })).toBe(401);
    expect(await status({ headers: { origin: "https://other.example.test" } })).toBe(403);
    expect(await status({ as: null, method: "OPTIONS", body: undefined, headers: { origin } })).toBe(204);
    expect(await status({ headers: { "content-type": "text/plain" } })).toBe(415);
    expect(await status({ body: bodyOf("x".repeat(2000)) })).toBe(413);
    const { headers } = await call(path, { body, headers: { origin } });
    expect([headers.get("access-control-allow-origin"), headers.get("content-type")]).toEqual([
      origin,
      "text/event-stream",
    ]);
    expect(await status()).toBe(429);
  });

  test("is served only when it is named", async () => {
    const { call } = await serve(ok(), { "front-ends": [path === "/ag-ui" ? "ai-sdk" : "ag-ui"] });
    expect((await call(path, { body })).status).toBe(404);
  });
});

test("bad input is refused with its place, and starts no task", async () => {
  const { call, states } = await serve(ok(), {}, { card: { name: "Plain", description: "Takes no files." } });
  const [agUi, aiSdk] = Object.values(BODIES);
  const image = (source) => agUi([{ type: "image", source }]);
  const withPart = (part) => ({ id: "t", messages: [{ id: "1", role: "user", parts: [part] }] });
  for (const [path, body, message] of [
    ["/ag-ui", [], /^The body /],
    ["/ag-ui", agUi("hi", ""), /^threadId /],
    ["/ag-ui", agUi(" "), /is empty/],
    ["/ag-ui", agUi(7), /^messages\[0]\.content /],
    ["/ag-ui", { ...agUi("hi"), messages: [] }, /no message from the user/],
    ["/ag-ui", { ...agUi("hi"), resume: [{ interruptId: "x", status: "resolved" }] }, /^resume\[0]\.interruptId /],
    ["/ag-ui", { ...agUi("hi"), forwardedProps: { onDisconnect: "no" } }, /^forwardedProps\.onDisconnect /],
    ["/ag-ui", image({ type: "data", value: "no!", mimeType: "image/png" }), /must be base64/],
    ["/ag-ui", image({ type: "file", value: "file-1" }), /cannot read a provider's file/],
    ["/ag-ui", image({ type: "data", value: "AP+A", mimeType: "image/png" }), /and not image\/png/],
    ["/ai-sdk", aiSdk("hi", "a\u0000"), /^id holds a control character/],
    ["/ai-sdk", withPart({ type: "tool-set_power" }), /^messages\[0]\.parts\[0]\.type /],
    ["/ai-sdk", withPart({ type: "data-form" }), /^messages\[0]\.parts\[0]\.data /],
    ["/ai-sdk", withPart({ type: "file", url: "data:image/png;base64,!" }), /cannot be decoded/],
  ]) {
    expect(await call(path, { body })).toMatchObject({
      status: 400,
      json: { error: { message: expect.stringMatching(message) } },
    });
  }
  expect(await states()).toEqual([]);
});

test.for(PAGES)("with %s, a shutdown is an error that leaves the task to the next process", async ([, open]) => {
  const directory = mkdtempSync(join(tmpdir(), "front-ends-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const config = { persistence: { type: "sqlite", url: join(directory, "tasks.db") } };
  const start = () =>
    serve(
      graphOf(() => sleep(60_000)),
      config,
    );
  const first = await start();
  const page = open(first.url, { extra: { onDisconnect: "cancel" } });
  const said = page.say("Go.");
  await expect.poll(() => page.statuses().at(-1)?.waiting).toBeDefined();
  await first.close();
  await said;
  expect(page.error()).toMatch(/shutting down. The task is kept/);
  expect(await (await start()).states()).toEqual(["working"]);
});

test.for(PAGES)("with %s, under a prefix, a connection that the server drops cancels nothing", async ([, open]) => {
  const held = latch();
  const graph = graphOf(async () => {
    currentRun().openAnswer().write("Half");
    await held.opened;
    return "Half and half.";
  });
  const app = Fastify({ forceCloseConnections: true });
  await app.register(new AgentApplication(optionsOf(graph)).plugin(), { prefix: "/agent" });
  onTestFinished(() => app.close());
  const page = open(`${await app.listen({ host: "127.0.0.1", port: 0 })}/agent`);
  const said = page.say("Go.");
  await expect.poll(page.texts).toEqual(["Half"]);
  app.server.closeAllConnections();
  await said;
  expect(page.error()).toBeDefined();
  held.open();
  await page.comeBack();
  expect(page.texts()).toEqual(["Half and half."]);
});

test.for(PAGES)("with %s and no auth beyond loopback, a thread's id alone answers no question", async ([, open]) => {
  const graph = graphOf(async () => `Cell ${await ask("Which?")}.`);
  const { url, call } = await serve(graph, { auth: "none" }, { env: { HOST: "0.0.0.0" } });
  const [page, second] = [open(url, { thread: "t" }), open(url, { thread: "t" })];
  await page.say("Go.");
  expect((await call("/ai-sdk/t/stream")).status).toBe(204);
  await second.say("8");
  await page.say("7");
  expect([page.texts(), second.texts()]).toEqual([["Which?", "Cell 7."], []]);
});
