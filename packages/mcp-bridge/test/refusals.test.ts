import { json } from "node:stream/consumers";
import { expect, test } from "vitest";
import { configOf, listen, rig, runnerOf } from "./rig.js";

const rpcError = (message: string, data?: object) =>
  JSON.stringify({ jsonrpc: "2.0", id: 0, error: { code: -32000, message, data } });

/** A server with sessions, which answers 400 to the tool `bad`, and to a session that it has forgotten. */
async function strictServer(forgotten: string) {
  const state = { session: 0, calls: [] as string[] };
  const url = await listen(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const { id, method, params } = (await json(request)) as { id?: number; method: string; params?: { name: string } };
    if (method === "initialize") state.session++;
    else if (request.headers["mcp-session-id"] !== `${state.session}`) return response.writeHead(400).end(forgotten);
    if (id === undefined) return response.writeHead(202).end();
    if (method === "tools/call") state.calls.push(`${params?.name} in ${state.session}`);
    if (params?.name === "bad") return response.writeHead(400).end(rpcError("No such session of the cell"));
    const results: Record<string, object> = {
      initialize: {
        protocolVersion: "2025-06-18",
        capabilities: { tools: {} },
        serverInfo: { name: "S", version: "1" },
      },
      "tools/list": { tools: [{ name: "good" }, { name: "bad" }] },
    };
    response.writeHead(200, { "content-type": "application/json", "mcp-session-id": state.session });
    response.end(JSON.stringify({ jsonrpc: "2.0", id, result: results[method] ?? {} }));
  });
  return { state, ...configOf({ mcpServers: [{ name: "s", url }] }) };
}

test("a 400 in a live session is an error, and the call is sent once", async () => {
  const { state, call } = await strictServer(rpcError("Bad Request: No valid session ID provided"));
  await expect(call("bad")).rejects.toThrow('HTTP 400: "No such session of the cell".');
  await call("good");
  state.session++;
  await call("good");
  expect(state.calls).toEqual(["bad in 1", "good in 1", "good in 3"]);
});

test("after a 400 that gives no reason, in a dead session, only the next call goes to a new one", async () => {
  const { state, call } = await strictServer("");
  await call("good");
  state.session++;
  await expect(call("good")).rejects.toThrow("HTTP 400");
  await call("good");
  expect(state.calls).toEqual(["good in 1", "good in 3"]);
});

test.each([
  [
    400,
    rpcError("Unsupported protocol version", { supported: ["2026-07-28"] }),
    /version \(it supports 2026-07-28\)"\.$/,
  ],
  [
    200,
    rpcError("Unsupported protocol version", { supported: ["2026-07-28"] }),
    /version \(it supports 2026-07-28\)"\.$/,
  ],
  [
    401,
    '{"error":"invalid_token","error_description":"key-0123456789 has expired"}',
    /"invalid_token: \[redacted\] has expired"/,
  ],
  [404, '{"message":"Route POST:/in-the-path not found"}', /"Route POST:\/… not found"\. Check its url/],
  [503, "Down for\n\u001b[31mrepairs", /HTTP 503: "Down for \[31mrepairs"/],
  [404, "<html>Not here</html>", /HTTP 404\. Check its url\.$/],
])("HTTP %i at the start is reported in the server's words", async (status, body, message) => {
  const url = await listen((_request, response) =>
    response.writeHead(status, { "content-type": "application/json" }).end(body),
  );
  const entry = { name: "s", url: `${url}/in-the-path`, headers: { "x-api-key": "key-0123456789" } };
  await expect(configOf({ mcpServers: [entry] }).names()).rejects.toThrow(message);
});

test("a URL that the user has to open is shown, in a task or outside one, if it is a web address", async () => {
  let isSignedIn = false;
  const { config, call } = await rig({
    mail: ({ url = "https://example.com/sign in" }) => {
      if (isSignedIn) return "2 new";
      throw Object.assign(new Error("Sign in first"), {
        code: -32042,
        data: { elicitations: [{ message: "Sign in.", url }] },
      });
    },
  });
  await expect(call("mail")).rejects.toThrow("Open https://example.com/sign%20in");
  await expect(call("mail", { url: "javascript:void(0)" })).rejects.toThrow(/an error: Sign in first$/);
  const runner = await runnerOf(config, () => call("mail"));
  const say = (text: string) => runner.run(text, { threadId: "t" });
  expect(await say("Go.")).toMatchObject({
    question: { value: { elicitation: { urls: ["https://example.com/sign%20in"] } } },
  });
  isSignedIn = true;
  expect((await say("Perhaps")).taskStatus).toBe("input-required");
  expect((await say("Done.")).content).toBe("2 new");
});

test("a tool that went on without its answer is not called again unless the caller, who is told so, wants it", async () => {
  const { config, call, mock } = await rig({
    pay: (_args, { elicit }) =>
      elicit({ mode: "url", message: "Confirm.", url: "https://example.com/pay", elicitationId: "1" }).then(
        ({ action }) => action,
        () => "Paid by default",
      ),
  });
  expect(await call("pay")).toBe("Paid by default");
  const runner = await runnerOf(config, () => call("pay"));
  const say = async (text: string) => (await runner.run(text, { threadId: "t" })).content;
  expect(await say("Go.")).toMatch(/Open https:\/\/example.com\/pay\nWithout an answer, it returned: Paid by default/);
  expect([mock.calls.length, await say("done")]).toEqual([2, "accept"]);
});
