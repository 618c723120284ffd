import { randomUUID } from "node:crypto";
import { ask, waitFor } from "@bradk/core";
import { TestClient } from "@bradk/testing";
import { describe } from "vitest";
import { oneNode } from "./deployed.js";
import { serve, setTilt } from "./organisation.js";
import { needs, STORES, test } from "./with-rig.js";

const ACTORS = {
  requester: "engineer",
  approver: "lead",
  operator: "ops",
  relay: "supervisor",
  stranger: "stranger",
  nobody: undefined,
};

/** The kind of task that each action is tried on, and what the requester, the approver and the operator get. */
const ACTIONS = {
  "read a task that waits for a role": ["role", "read", "ok", "ok", "ok"],
  "read any other task": ["caller", "read", "ok", "hidden", "ok"],
  "follow a task": ["role", "follow", "ok", "ok", "ok"],
  "read a timeline": ["role", "timeline", "ok", "ok", "ok"],
  "find it in a list": ["role", "list", "ok", "hidden", "ok"],
  "find a role's question in the inbox": ["role", "inbox", "hidden", "ok", "hidden"],
  "find a caller's question in the inbox": ["caller", "inbox", "ok", "hidden", "hidden"],
  "answer a role's question": ["role", "answer", "refused", "ok", "refused"],
  "answer in the name of a lead": ["role", "vouch", "refused", "ok", "refused"],
  "answer a caller's question": ["caller", "answer", "ok", "hidden", "refused"],
  cancel: ["role", "cancel", "ok", "refused", "ok"],
  "send an event": ["role", "event", "ok", "refused", "ok"],
  "wake a sleeping task": ["sleep", "event", "ok", "hidden", "ok"],
  retry: ["fail", "retry", "ok", "hidden", "ok"],
  "read or set webhooks": ["role", "webhooks", "ok", "refused", "refused"],
  "grant a share": ["role", "grant", "ok", "refused", "refused"],
};

const CLAIM = { "urn:bradk:team:v1": { approver: { name: "lead", role: "sre-lead" }, requester: "someone" } };
const WORDS = { not_found: "hidden", not_allowed: "refused", unauthorized: "no credential" };
const ofStatus = (status) =>
  ({ 200: "ok", 401: "no credential", 403: "refused", 404: "hidden" })[status] ?? `HTTP ${status}`;
const ofError = (error) => WORDS[error.data?.[0]?.metadata?.code] ?? error.message;
const tried = (work) => work.then(() => "ok", ofError);

async function firstOf(events) {
  for await (const event of events) return event;
}

/** Each door's way of doing each action that it has. */
function doorsOf(agent, name) {
  const token = name && `${name}-token`;
  const auth = token ? { authorization: `Bearer ${token}` } : {};
  const post = (url, body, more) =>
    fetch(url, {
      method: "POST",
      headers: { "content-type": "application/json", ...auth, ...more },
      body: JSON.stringify(body),
    });

  const jsonRpc = (version) => {
    const client = new TestClient(agent.url, { token, version });
    const webhooks =
      version === "1.0" ? ["ListTaskPushNotificationConfigs", "taskId"] : ["tasks/pushNotificationConfig/list", "id"];
    return {
      read: ({ id }) => tried(client.get(id)),
      follow: ({ id }) => tried(firstOf(client.subscribe(id))),
      answer: (task) => tried(client.reply(task, "yes")),
      vouch: (task) => tried(client.reply(task, "yes", { metadata: CLAIM })),
      cancel: ({ id }) => tried(client.cancel(id)),
      webhooks: ({ id }) => tried(client.rpc(webhooks[0], { [webhooks[1]]: id })),
      grant: ({ id }) => tried(client.rpc("bradk/grant", { id, share: {} })),
      event: ({ id }) => tried(client.rpc("bradk/event", { task_id: id, name: "go", data: 1, key: randomUUID() })),
      timeline: ({ id }) => tried(client.rpc("bradk/timeline", { task_id: id })),
    };
  };

  const v1 = { "a2a-version": "1.0" };
  const statusOf = async (pending) => {
    const response = await pending;
    await response.text();
    return ofStatus(response.status);
  };
  const restGet = (path) => statusOf(fetch(new URL(path, agent.url), { headers: { ...auth, ...v1 } }));
  const rest = {
    read: ({ id }) => restGet(`tasks/${id}`),
    answer: ({ id }) =>
      statusOf(
        post(
          new URL("./message:send", agent.url),
          { message: { messageId: randomUUID(), taskId: id, role: "ROLE_USER", parts: [{ text: "yes" }] } },
          v1,
        ),
      ),
    cancel: ({ id }) => statusOf(post(new URL(`tasks/${id}:cancel`, agent.url), {}, v1)),
    webhooks: ({ id }) => restGet(`tasks/${id}/pushNotificationConfigs`),
  };

  const mcpCall = async (method, params, isOk = () => true) => {
    const response = await post(
      agent.mcpUrl,
      { jsonrpc: "2.0", id: 1, method, params },
      { accept: "application/json, text/event-stream" },
    );
    const text = await response.text();
    if (!response.ok) return ofStatus(response.status);
    const { result, error } = JSON.parse(text.slice(text.indexOf("{")));
    if (error) return /Only the task's own/.test(error.message) ? "refused" : error.message;
    const code = (result.refusal ?? result.structuredContent?.error)?.code;
    return code ? (WORDS[code] ?? code) : isOk(result) ? "ok" : "hidden";
  };
  const mcpAnswer = ({ id }, _meta) =>
    mcpCall("tools/call", { name: "call_agent", arguments: { query: "yes", task_id: id }, _meta });
  const mcp = {
    read: ({ id }) => mcpCall("bradk/status", { task_id: id }),
    answer: (task) => mcpAnswer(task, {}),
    vouch: (task) => mcpAnswer(task, CLAIM),
    cancel: ({ id }) => mcpCall("bradk/cancel", { task_id: id }, (result) => result._meta),
    event: ({ id }) => mcpCall("bradk/event", { task_id: id, name: "go", data: 1, key: randomUUID() }),
    timeline: ({ id }) => mcpCall("bradk/timeline", { task_id: id }),
  };

  const caller = agent.as(name);
  const route = async (pending) => ofStatus((await pending).status);
  const listed = async (path, { id }) => {
    const { status, items } = await caller.read(`${path}?limit=100`);
    return status === 200 && !items.some(({ task_id }) => task_id === id) ? "hidden" : ofStatus(status);
  };
  const routes = {
    read: ({ id }) => route(caller.read(`tasks/${id}`)),
    timeline: (task) => route(caller.timeline(task)),
    list: (task) => listed("tasks", task),
    inbox: (task) => listed("inbox", task),
    answer: (task) => route(caller.answer(task, "yes")),
    event: (task) => route(caller.event(task, "go", 1)),
    retry: (task) => route(caller.retry(task)),
  };
  return { "A2A 1.0": jsonRpc("1.0"), "A2A 0.3": jsonRpc("0.3"), "HTTP+JSON": rest, MCP: mcp, "/bradk": routes };
}

describe.for(STORES)("on %s", (type) => {
  test(
    "every actor gets what its role allows through every door, and a refusal changes nothing",
    needs(type),
    async ({ rig, expect }) => {
      const ran = [];
      const guarded = setTilt(ran);
      const kinds = {
        role: () => guarded.invoke({ tilt: 4 }),
        caller: () => ask("Go on?"),
        sleep: async () => String(await waitFor("go")),
        fail: () => Promise.reject(new Error("no")),
      };
      const card = { name: "Agent", description: "Agent", capabilities: { pushNotifications: true } };
      const agent = await serve(
        rig,
        rig.place(type),
        oneNode(({ query }) => kinds[query]()),
        { limits: { requestsPerMinute: 100_000 } },
        { exposeMcp: true, card },
      );
      const requester = agent.as("engineer");
      const make = async (kind) =>
        kind === "sleep" ? requester.asleep(await requester.start(kind)) : requester.send(kind);
      const [wanted, got] = [{}, {}];
      let approvals = 0;

      for (const [title, [kind, action, ...three]] of Object.entries(ACTIONS)) {
        const outcomes = [...three, "hidden", "hidden", "no credential"];
        const isReading = ["read", "follow", "timeline", "list", "inbox", "webhooks", "grant"].includes(action);
        const shared = await make(kind);
        for (const [at, [actor, name]] of Object.entries(ACTORS).entries()) {
          for (const [door, actions] of Object.entries(doorsOf(agent, name))) {
            if (!actions[action]) continue;
            const row = `${title}: ${actor}, by ${door}`;
            const changes = outcomes[at] === "ok" && !isReading;
            wanted[row] = outcomes[at];
            got[row] = await actions[action](changes ? await make(kind) : shared);
            if (changes && kind === "role" && ["answer", "vouch"].includes(action)) approvals++;
          }
        }
        expect((await requester.get(shared.id)).raw, title).toEqual(shared.raw.task ?? shared.raw);
      }
      expect(got).toEqual(wanted);
      expect(Object.keys(got).length).toBe(300);
      await expect.poll(() => ran.length).toBe(approvals);
      expect(new Set(ran.map(({ caller, requester, approver }) => `${caller} ${requester} ${approver}`))).toEqual(
        new Set(["engineer engineer lead"]),
      );
    },
  );
});
