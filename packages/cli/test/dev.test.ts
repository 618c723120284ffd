import { writeFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { startMockAgent, startModelServer } from "@bradk/testing";
import { expect, test } from "vitest";
import { runDev } from "../src/dev/dev-command.js";
import { bradk, card, folder, kept, radioAgent } from "./rig.js";

/** Runs `bradk dev`, and talks to it as its page does. */
async function dev(args, env = {}) {
  const run = bradk(["dev", "--port", "0", ...args], { env: { PORT: "0", ...env } });
  const [, url] = await run.prints(/playground is at (\S+)\n/);
  const status = async () => (await fetch(`${url}/api/agent`)).json();
  const post = (body, headers = {}) =>
    fetch(`${url}/api/call`, { method: "POST", headers: { "content-type": "application/json", ...headers }, body });
  const call = async (call) =>
    (await (await post(JSON.stringify(call))).text())
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  const becomes = (expected) => expect.poll(status, { timeout: 90_000, interval: 100 }).toMatchObject(expected);
  return { ...run, url, status, post, call, becomes };
}

test("it runs a no-code agent, shows why a bad edit stops it, reloads, and takes it down", {
  timeout: 240_000,
}, async () => {
  const model = await kept(startModelServer(["Hello."]));
  const directory = folder({ "agent.json": card });
  const { child, done, url, status, call, becomes } = await dev([directory], model.env);
  await becomes({ state: "ready", agent: { name: "Test Agent", graph: { nodes: expect.arrayContaining(["agent"]) } } });
  const updates = await call({ action: "send", text: "Hi" });
  const { entries } = await (await fetch(`${url}/bradk/tasks/${updates[0].taskId}/timeline`)).json();
  expect(entries.find(({ kind }) => kind === "model").output.content).toBe("Hello.");
  expect(updates.at(-1).state).toBe("completed");

  writeFileSync(join(directory, "agent.json"), "{");
  await becomes({ state: "down", problem: expect.stringMatching(/agent\.json.*save a file/s) });
  writeFileSync(join(directory, "agent.json"), JSON.stringify({ ...card, name: "Renamed" }));
  await becomes({ state: "ready", agent: { name: "Renamed" } });

  const { address } = (await status()).agent;
  child.kill();
  expect((await done).code).toBe(0);
  await expect(fetch(address)).rejects.toThrow("fetch failed");
});

test("only its own page may use it, and the token goes to the one agent and nowhere else", async () => {
  const other = await kept(startMockAgent(() => "From the wrong agent."));
  const supportedInterfaces = [{ url: other.url, protocolBinding: "JSONRPC", protocolVersion: "1.0" }];
  let redirect = false;
  const intercept = () => (redirect ? { status: 307, headers: { location: other.url } } : undefined);
  const agent = await kept(startMockAgent(() => "Hello.", { card: { supportedInterfaces }, intercept }));
  const { url, status, post, call, becomes } = await dev(["--url", agent.url], { BRADK_TOKEN: "a-secret-token" });
  await becomes({ state: "ready" });

  const body = JSON.stringify({ action: "send", text: "Hi" });
  expect((await post(body, { origin: "http://localhost:1" })).status).toBe(403);
  expect((await post(body, { origin: "null" })).status).toBe(403);
  expect((await post(body, { "content-type": "text/plain" })).status).toBe(415);
  expect((await post("{")).status).toBe(400);
  expect((await post(" ".repeat(2 ** 20 + 1))).status).toBe(413);
  const rebound = await new Promise((resolve) => get(url, { headers: { host: "rebound.test" } }, resolve));
  expect(rebound.resume().statusCode).toBe(403);
  for (const path of ["/metrics", "/bradk/memory", "/bradk/tasks/1/events/go"]) {
    expect((await fetch(url + path)).status).toBe(404);
    expect(agent.requests.map(({ path }) => path)).not.toContain(path);
  }
  expect(agent.messages).toEqual([]);
  expect((await fetch(url)).headers.get("content-security-policy")).toMatch(/^default-src 'none'(?!.*unsafe)/);

  const updates = await call({ action: "send", text: "Hi" });
  expect(updates.at(-1).state).toBe("completed");
  expect(agent.messages[0].headers.authorization).toBe("Bearer a-secret-token");
  expect(JSON.stringify([updates, await status()])).not.toContain("a-secret-token");
  redirect = true;
  expect(await call({ action: "send", text: "Hi" })).toEqual([{ error: expect.stringContaining("redirect") }]);
  expect(other.requests).toEqual([]);
});

test("a message that the page does not send as a reply approves nothing", async () => {
  const { url, mcp } = await radioAgent();
  const { call, becomes } = await dev(["--url", url]);
  await becomes({ state: "ready" });
  const { contextId, taskId, question } = (await call({ action: "send", text: "apply" })).at(-1);
  // So the page sends it when it has lost track of the task, and may not have shown this question.
  const stray = await call({ action: "send", contextId, text: "yes" });
  expect([stray.at(-1).errorCode, mcp.calls]).toEqual(["conversation_waiting", []]);
  const reply = await call({ action: "send", contextId, taskId, questionId: question.id, text: "yes" });
  expect([reply.at(-1).state, mcp.calls.length]).toEqual(["completed", 1]);
  const listed = (await call({ action: "list" })).find((task) => task.taskId === taskId);
  expect([listed.state, listed.inspection.history[0].parts[0].text]).toEqual(["completed", "apply"]);
});

test.each([
  [{ "notes.txt": "" }, {}, "has no src/main.ts and no agent.json"],
  [{ "agent.json": card }, { entry: "absent.ts" }, "There is no absent.ts"],
  [{}, { directory: "/no/such/folder" }, "There is no folder"],
  [{}, { url: "http://localhost:1" }, "Leave out the folder"],
  [{}, { directory: undefined, url: "ftp://localhost" }, "--url takes an http or https address"],
  [{ "agent.json": card, ".env": "PORT=soon" }, {}, 'PORT is "soon"'],
])("with %j and %j it says: %s", async (files, options, message) => {
  await expect(runDev({ directory: folder(files), ...options })).rejects.toThrow(message);
});

test("a port that was chosen and is in use is named, with its setting", async () => {
  const { url } = await kept(startMockAgent(() => ""));
  const port = Number(new URL(url).port);
  await expect(runDev({ url, port })).rejects.toThrow(new RegExp(`${port} is in use.*--port`));
  const directory = folder({ "agent.json": card, "config.yaml": { endpoint: { port } } });
  await expect(runDev({ directory })).rejects.toThrow(new RegExp(`${port} is in use.*PORT`));
});
