import { setTimeout as delay } from "node:timers/promises";
import { requireApproval } from "@bradk/core";
import { tool } from "@langchain/core/tools";
import fc from "fast-check";
import { expect, test } from "vitest";
import { z } from "zod";
import { raw, rpc, serve } from "./rig.js";

const seed = 20_261_225;

/** Every path into a JSON value. */
function pathsOf(value, path = []) {
  if (typeof value !== "object" || value === null) return [path];
  return [path, ...Object.entries(value).flatMap(([key, item]) => pathsOf(item, [...path, key]))];
}

function replaced(value, [key, ...rest], junk) {
  if (key === undefined) return junk;
  return Object.assign(Array.isArray(value) ? [...value] : { ...value }, { [key]: replaced(value[key], rest, junk) });
}

/** `count` bodies, each one of `valid` with a value or a few bytes replaced. */
function damaged(valid, count) {
  const odd = [
    undefined,
    null,
    "",
    -1,
    1e308,
    0.5,
    "\0",
    "\ud800",
    "x".repeat(300),
    [],
    [null],
    {},
    JSON.parse('{"__proto__":{"a":1},"constructor":1,"":1}'),
  ];
  const junk = fc.oneof(fc.constantFrom(...odd), fc.jsonValue({ maxDepth: 2 }));
  const wrongValue = fc
    .constantFrom(...valid)
    .chain((body) =>
      fc
        .tuple(fc.constantFrom(...pathsOf(body)), junk)
        .map(([path, value]) => JSON.stringify(replaced(body, path, value)) ?? ""),
    );
  const wrongBytes = fc
    .tuple(fc.constantFrom(...valid), fc.nat(), fc.nat(20), fc.uint8Array({ maxLength: 4 }))
    .map(([body, at, cut, bytes]) => {
      const whole = Buffer.from(JSON.stringify(body));
      return Buffer.concat([whole.subarray(0, at % whole.length), bytes, whole.subarray((at % whole.length) + cut)]);
    });
  return fc.sample(fc.oneof({ arbitrary: wrongValue, weight: 3 }, wrongBytes), { seed, numRuns: count });
}

test("10,000 seeded malformed requests leave the server up, with no internal error", async () => {
  const { url, client, logs } = await serve(() => "ok", {
    card: { name: "A", description: "", defaultInputModes: ["*/*"] },
  });
  const { id } = await client.send("hi");
  const metadata = {
    interrupt: {},
    "urn:bradk:team:v1": { depth: 1, limits: { max_tokens: 5, task_timeout: 60 }, share: { cost: 1 } },
  };
  const message = { messageId: "1", contextId: "", taskId: "", metadata, referenceTaskIds: ["a"], extensions: ["b"] };
  const legacyParts = [
    { kind: "text", text: "a" },
    { kind: "data", data: { a: 1 } },
    { kind: "file", file: { bytes: "aGk=", name: "a", mimeType: "a/b" } },
  ];
  const legacy = {
    message: { ...message, role: "user", parts: legacyParts },
    configuration: { blocking: true, historyLength: 1 },
  };
  const parts = [
    { text: "a" },
    { data: [1] },
    { raw: "aGk=", mediaType: "a/b" },
    { url: "http://localhost/", filename: "a" },
  ];
  const current = { message: { ...message, role: "ROLE_USER", parts }, configuration: { returnImmediately: false } };
  const valid = [
    rpc("message/send", legacy),
    rpc("message/stream", legacy),
    rpc("SendMessage", current),
    rpc("SendStreamingMessage", current),
    ...["tasks/get", "tasks/cancel", "tasks/resubscribe", "GetTask", "CancelTask", "SubscribeToTask"].map((method) =>
      rpc(method, { id, historyLength: 1 }),
    ),
    rpc("ListTasks", {
      contextId: "c",
      status: "TASK_STATE_FAILED",
      pageSize: 2,
      pageToken: "",
      statusTimestampAfter: "2026-01-01T00:00:00Z",
    }),
    rpc("tasks/pushNotificationConfig/set", { taskId: id, pushNotificationConfig: { url: "http://localhost/" } }),
    rpc("GetTaskPushNotificationConfig", { taskId: id, id: "a" }),
    rpc("GetExtendedAgentCard", {}),
    rpc("bradk/grant", { id, share: { tokens: 1 } }),
  ];
  const bodies = damaged(valid, 14_000).values();

  // A change can leave a request valid, so only those that are refused count as malformed.
  let refused = 0;
  const faults = [];
  const sendAll = async () => {
    for (const body of bodies) {
      const { status, json, text } = await raw(url, { body });
      if (json?.error) refused++;
      const answered = json ? json.jsonrpc === "2.0" : text.startsWith("data: ");
      if (status !== 200 || !answered || /-32603|"internal"/.test(text)) faults.push(`${body} -> ${status} ${text}`);
    }
  };
  await Promise.all(Array.from({ length: 8 }, sendAll));
  expect(faults.slice(0, 3)).toEqual([]);
  expect(refused).toBeGreaterThanOrEqual(10_000);
  expect(logs.filter(({ level, code }) => level >= 50 && !/_exceeded/.test(code))).toEqual([]);
  expect({}.a).toBeUndefined();
  expect((await client.send("hi")).text).toBe("ok");
}, 240_000);

test("seeded malformed requests over HTTP+JSON and MCP cause no internal error either", async () => {
  const { url, mcpUrl, client, logs } = await serve(() => "ok", { exposeMcp: true });
  const send = {
    message: { messageId: "1", role: "ROLE_USER", contextId: "", parts: [{ text: "a" }, { data: [1] }], metadata: {} },
    configuration: { historyLength: 1 },
  };
  const call = rpc("tools/call", {
    name: "call_agent",
    arguments: { query: "a", context_id: "c", message_id: "1" },
    _meta: { progressToken: 1, "bradk/parts": [{ kind: "data", data: {} }] },
  });
  const hello = rpc("initialize", {
    protocolVersion: "2025-06-18",
    capabilities: {},
    clientInfo: { name: "a", version: "1" },
  });
  const headers = { accept: "application/json, text/event-stream" };
  const routes = [
    [`${url}/message:send`, [send]],
    [`${url}/message:stream`, [send]],
    [mcpUrl, [call, hello]],
  ];

  const sendAll = async ([address, valid]) => {
    const faults = [];
    const statuses = new Set();
    for (const body of damaged(valid, 300)) {
      const { status, text } = await raw(address, { body, headers });
      statuses.add(status);
      if (status >= 500 || /-32603|"internal"/.test(text)) faults.push(`${body} -> ${status} ${text}`);
    }
    expect(faults.slice(0, 3)).toEqual([]);
    expect([...statuses]).toEqual(expect.arrayContaining([200, 400]));
  };
  await Promise.all(routes.map(sendAll));
  const { text } = await raw(mcpUrl, { body: rpc("tools/call", { name: 7 }), headers });
  expect(text).toContain('{"code":-32602,"message":"params.name must be text."}');
  expect(logs.filter(({ level }) => level >= 50)).toEqual([]);
  expect((await client.send("hi")).text).toBe("ok");
});

test("whatever callers do at once, a task ends once, and a tool runs only on its own approval", async () => {
  const ran = new Map();
  const act = ({ task, step }) => delay(1, String(ran.get(task).push(step)));
  const guarded = requireApproval(
    tool(act, { name: "act", description: "", schema: z.object({ task: z.string(), step: z.number() }) }),
  );
  const { client } = await serve(
    async (task) => `${await guarded.invoke({ task, step: 1 })} ${await guarded.invoke({ task, step: 2 })}`,
  );
  const action = fc.constantFrom("yes", "yes", "yes", "no", "maybe", "stale", "get", "cancel");
  const endings = new Set();

  const property = fc.asyncProperty(
    fc.array(fc.array(action, { minLength: 1, maxLength: 3 }), { minLength: 2, maxLength: 6 }),
    async (rounds) => {
      const name = crypto.randomUUID();
      ran.set(name, []);
      const first = await client.send(name);
      const seen = [];
      for (const round of rounds) {
        const task = await client.get(first.id);
        const perform = (what) => {
          if (what === "get" || what === "cancel") return client[what](task.id);
          return what === "stale" ? client.reply(first, "yes") : client.reply(task, what);
        };
        for (const outcome of await Promise.allSettled(round.map(perform))) {
          if (outcome.status === "fulfilled") seen.push(outcome.value.state);
          else expect([-32002, -32004]).toContain(outcome.reason.code);
        }
      }
      const { state, metadata } = await client.get(first.id);
      endings.add(state);
      expect(seen.filter((earlier) => /completed|canceled|failed/.test(earlier) && earlier !== state)).toEqual([]);
      const approvals = metadata.approvals ?? [];
      expect(new Set(approvals.map(({ question_id }) => question_id)).size).toBe(approvals.length);
      const approved = approvals
        .filter(({ verdict }) => verdict === "approved")
        .map((approval) => approval.arguments.step);
      // A cancel may come between an approval and its tool.
      expect(ran.get(name)).toEqual(state === "canceled" ? approved.slice(0, ran.get(name).length) : approved);
    },
  );
  await fc.assert(property, { seed, numRuns: 40 });
  expect([...endings].sort()).toEqual(["canceled", "completed", "input-required"]);
});
