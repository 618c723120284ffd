import { once } from "node:events";
import { createServer } from "node:http";
import { ask, currentRun } from "@bradk/core";
import { MemoryStore } from "@bradk/core/spi";
import { TestClient } from "@bradk/testing";
import { describe, expect, it, onTestFinished } from "vitest";
import { afterTry, withNotices, withWebhook } from "../../core/src/runtime/webhooks.js";
import { addressKind, WebhookGuard } from "../src/push/webhook-guard.js";
import { card, latch, serve } from "./rig.js";

// Every webhook here that could be connected to is a loopback server of this file's own, guard or no guard.
// Other addresses go only to `addressKind` and `WebhookGuard.check`, which connect to nothing.

const TOKEN = "token-for-the-webhook";
const pushCard = { ...card, capabilities: { pushNotifications: true } };
const push = { "allow-private": true };
const serveWithPush = (graph, config = {}, more = {}) =>
  serve(graph, { card: pushCard, config: { push, ...config }, ...more });

/** `respond(count, response)` returns the status. */
async function receiver(respond = (_count, _response) => 200) {
  const posts = [];
  const server = createServer(async (request, response) => {
    const body = JSON.parse(Buffer.concat(await request.toArray()).toString());
    posts.push({ headers: request.headers, body });
    response.writeHead(await respond(posts.length, response)).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const { port } = server.address();
  const states = () => posts.map(({ body }) => (body.task ?? body).status.state.replace("TASK_STATE_", ""));
  return { port, url: `http://127.0.0.1:${port}/secret-path`, posts, states };
}

const messageOf = (more = {}) => ({ messageId: "1", role: "ROLE_USER", parts: [{ text: "hi" }], ...more });
const send = async (client, config, message = {}) => {
  const configuration = { taskPushNotificationConfig: config };
  return (await client.rpc("SendMessage", { message: messageOf(message), configuration })).task;
};

describe("push notifications", () => {
  it("carry a question and an answer that are stored apart from their task", async () => {
    const [question, answer] = ["q", "a"].map((letter) => letter.repeat(50_000));
    const [{ client }, hook] = [await serveWithPush(() => ask(question) && answer), await receiver()];
    const { id } = await send(client, { url: hook.url });
    await client.send("yes", { taskId: id });
    await expect.poll(hook.states).toContain("COMPLETED");
    const taskIn = (state) => hook.posts[hook.states().indexOf(state)].body.task;
    expect(taskIn("INPUT_REQUIRED").status.message.parts[0].text).toBe(question);
    expect(taskIn("COMPLETED").artifacts[0].parts[0].text).toBe(answer);
  });

  it("are refused unless the card turns them on, and the message starts no task", async () => {
    const [{ client, legacy }, hook] = [await serve(() => "ok", { config: { push } }), await receiver()];
    await expect(send(client, { url: hook.url })).rejects.toMatchObject({ code: -32003 });
    await expect(legacy.rpc("tasks/pushNotificationConfig/list", { id: "x" })).rejects.toMatchObject({ code: -32003 });
    expect(await client.list()).toEqual([]);
  });

  it("post once per state, in order, and not for progress", async () => {
    const hook = await receiver();
    const { client } = await serveWithPush(() => {
      for (const step of ["a", "b", "c"]) currentRun().status(step);
      return `Hello, ${ask("Who?")}`;
    });
    const config = { url: hook.url, token: TOKEN, authentication: { scheme: "Bearer", credentials: "key" } };
    const { id } = await send(client, config);
    await send(client, config, { taskId: id, parts: [{ text: "Ada" }] });

    await expect.poll(hook.states).toEqual(["WORKING", "INPUT_REQUIRED", "WORKING", "COMPLETED"]);
    const [, asked, , done] = hook.posts;
    expect(asked.body.task.status.message).toMatchObject({ parts: [{ text: "Who?" }], metadata: { interrupt: {} } });
    expect(done.body.task).toMatchObject({ id, artifacts: [{ parts: [{ text: "Hello, Ada" }] }] });
    expect(done.headers).toMatchObject({ "x-a2a-notification-token": TOKEN, authorization: "Bearer key" });
  });

  it("go to a 0.3 caller as 0.3 tasks, and have all four of its methods", async () => {
    const hook = await receiver();
    const { legacy } = await serveWithPush(() => "ok");
    const pushNotificationConfig = { id: "main", url: hook.url, authentication: { schemes: ["Basic", "Bearer"] } };
    const { id } = await legacy.rpc("message/send", {
      message: messageOf({ role: "user" }),
      configuration: { pushNotificationConfig },
    });
    await expect.poll(hook.states).toEqual(["working", "completed"]);
    expect(hook.posts[1].body).toMatchObject({
      kind: "task",
      id,
      artifacts: [{ parts: [{ kind: "text", text: "ok" }] }],
    });

    const call = (name, params) => legacy.rpc(`tasks/pushNotificationConfig/${name}`, params);
    const second = { taskId: id, pushNotificationConfig: { id: "second", url: hook.url, token: TOKEN } };
    expect(await call("set", second)).toEqual(second);
    for (const pushNotificationConfigId of [undefined, "default", "main"])
      expect((await call("get", { id, pushNotificationConfigId })).pushNotificationConfig.id).toBe("main");
    expect(await call("delete", { id, pushNotificationConfigId: "main" })).toBeNull();
    expect(await call("list", { id })).toEqual([second]);
  });

  it("tell a webhook that is registered too late how the task ended", async () => {
    const [{ client }, hook] = [await serveWithPush(() => "ok"), await receiver()];
    const { id } = await client.send("hi");
    await client.rpc("CreateTaskPushNotificationConfig", { taskId: id, url: hook.url });
    await expect.poll(hook.states).toEqual(["COMPLETED"]);
  });

  it("tell a webhook again when its url or token is corrected, and not when it is only repeated", async () => {
    const [wrong, right] = [await receiver(() => 404), await receiver((count) => (count === 1 ? 401 : 200))];
    const { client, logs } = await serveWithPush(() => "ok");
    const { id: taskId } = await client.send("hi");
    const set = (config) => client.rpc("CreateTaskPushNotificationConfig", { taskId, id: "main", ...config });
    const givenUp = () => logs.filter(({ msg }) => msg.includes("given up")).length;
    await set({ url: wrong.url });
    await expect.poll(givenUp).toBe(1);
    await set({ url: right.url });
    await expect.poll(givenUp).toBe(2);
    await set({ url: right.url, token: TOKEN });
    await expect.poll(right.states).toEqual(["COMPLETED", "COMPLETED"]);
    expect(right.posts[1].headers["x-a2a-notification-token"]).toBe(TOKEN);

    const told = withNotices(withWebhook({ state: "completed" }, { id: "main", url: right.url }));
    expect(withNotices(withWebhook(told, { id: "main", url: right.url }))).toEqual(told);
  });

  it("hold only fifty places for a server that has stopped answering, and still reach others", async () => {
    const [silent, healthy] = [await receiver(() => new Promise(() => {})), await receiver()];
    const { client, logs } = await serveWithPush(() => "ok");
    const tasks = await Promise.all(Array.from({ length: 6 }, () => client.send("hi")));
    const add = (taskId, id) => client.rpc("CreateTaskPushNotificationConfig", { taskId, id, url: silent.url });
    await Promise.all(tasks.flatMap((task) => [..."0123456789"].map((id) => add(task.id, id))));
    const putOff = () => logs.filter(({ msg, tries }) => tries === 2 && msg.includes("stopped answering")).length;
    await expect.poll(() => [silent.posts.length, putOff()], { timeout: 45_000 }).toEqual([60 + 50, 10]);
    await send(client, { url: healthy.url });
    await expect.poll(healthy.states).toEqual(["WORKING", "COMPLETED"]);
  });

  it("stop for a deleted webhook, and report a cancel to the others", async () => {
    const [kept, deleted, gate] = [await receiver(), await receiver(), latch()];
    const { client } = await serveWithPush(() => gate.opened);
    const { id: taskId } = await client.send("hi", { blocking: false });
    await client.waitFor(taskId, "working");
    await client.rpc("CreateTaskPushNotificationConfig", { taskId, id: "gone", url: deleted.url });
    await client.rpc("CreateTaskPushNotificationConfig", { taskId, url: kept.url });
    for (const _ of [1, 2]) await client.rpc("DeleteTaskPushNotificationConfig", { taskId, id: "gone" });
    await client.cancel(taskId);
    await expect.poll(kept.states).toEqual(["CANCELED"]);
    expect(deleted.posts).toEqual([]);
  });

  it("belong to the task's caller, are ten at most, and never give credentials back", async () => {
    const hook = await receiver();
    const { url } = await serveWithPush(() => "ok", { auth: { tokens: { alice: "a", bob: "b" } } });
    const [alice, bob] = [new TestClient(url, { token: "a" }), new TestClient(url, { token: "b" })];
    const { id: taskId } = await alice.send("hi");
    const config = { taskId, url: hook.url, authentication: { scheme: "Bearer", credentials: "key" } };
    const create = (id) => alice.rpc("CreateTaskPushNotificationConfig", { ...config, id: String(id) });
    for (let id = 0; id < 10; id++) await create(id);
    await expect(create(10)).rejects.toThrow("at most 10 webhooks");
    expect(await create(0)).toEqual({ ...config, id: "0", authentication: { scheme: "Bearer" } });

    for (const method of ["Create", "Get", "Delete"].map((verb) => `${verb}TaskPushNotificationConfig`))
      await expect(bob.rpc(method, { ...config, id: "0" })).rejects.toMatchObject({ code: -32001 });
    await expect(bob.rpc("ListTaskPushNotificationConfigs", { taskId })).rejects.toMatchObject({ code: -32001 });
    expect((await alice.rpc("ListTaskPushNotificationConfigs", { taskId })).configs).toHaveLength(10);
  });

  it("retry a 503 before any later state, give up on a 400, and log no secret", async () => {
    const hook = await receiver((count) => [503, 400][count - 1] ?? 200);
    const { client, logs } = await serveWithPush(() => "ok");
    await send(client, { url: hook.url, token: TOKEN });
    await expect.poll(hook.states).toEqual(["WORKING", "WORKING", "COMPLETED"]);
    expect(hook.posts[0].body.task.status).toEqual(hook.posts[1].body.task.status);
    expect(hook.posts[1].body.task.artifacts).toBeUndefined();
    expect(JSON.stringify(logs)).toContain("given up: The webhook answered 400");
    expect(JSON.stringify(logs)).not.toMatch(new RegExp(`${TOKEN}|secret-path`));
  });

  it("try a notice ten times, and keep twenty at most", () => {
    let task = withWebhook({ state: "working" }, { id: "1" });
    for (let turn = 1; turn <= 30; turn++)
      task = withNotices({ ...task, state: turn % 2 ? "input-required" : "working", updatedAt: turn });
    const [webhook] = task.webhooks;
    const times = ({ pending }) => pending.map(({ updatedAt }) => updatedAt);
    expect(times(webhook)).toEqual([1, ...Array.from({ length: 19 }, (_, at) => 12 + at)]);
    expect(times(afterTry({ ...webhook, tries: 9 }, true))[0]).toBe(1);
    expect(times(afterTry({ ...webhook, tries: 10 }, true))[0]).toBe(12);
  });

  it("are posted by one replica when two find them due", async () => {
    const store = new MemoryStore();
    const hook = await receiver((count) => (count === 1 ? 503 : 200));
    // Both replicas are handed the same due task before either can claim it.
    const [due, bothFound] = [store.due.bind(store), latch()];
    let found = 0;
    store.due = async (now, limit) => {
      const tasks = await due(now, limit);
      if (tasks.length > 0 && ++found === 2) bothFound.open();
      return tasks.length > 0 ? bothFound.opened.then(() => tasks) : tasks;
    };
    const first = await serveWithPush(() => "ok", {}, { store });
    await send(first.client, { url: hook.url });
    const second = await serveWithPush(() => "ok", {}, { store });
    await expect.poll(() => hook.states().at(-1)).toBe("COMPLETED");
    await Promise.all([first.close(), second.close()]);
    expect(hook.states()).toEqual(["WORKING", "WORKING", "COMPLETED"]);
  });
});

describe("the webhook guard", () => {
  const guardOf = (settings = {}, resolve = undefined) =>
    new WebhookGuard({ allowedHosts: [], allowPrivate: false, ...settings }, resolve);
  const post = (guard, url) => guard.post(url, {}, "{}", new AbortController().signal);

  it.each([
    ["public", "8.8.8.8 9.255.255.255 11.0.0.0 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 2606:4700::1111"],
    ["private", "10.0.0.1 100.64.0.1 127.0.0.1 127.255.0.1 172.16.0.0 172.31.255.255 192.168.1.1 ::1 fc00::1 fd12::1"],
    ["special", "0.0.0.0 169.254.169.254 100.100.100.200 168.63.129.16 198.18.0.1 224.0.0.1 255.255.255.255"],
    ["special", ":: fe80::1 2606:4700::1%eth0 ff02::1 fd00:ec2::254 ::ffff:127.0.0.1 ::ffff:8.8.8.8 ::ffff:7f00:1"],
    ["special", "::127.0.0.1 64:ff9b::7f00:1 2002:7f00:1:: 2001::1 example.com 127.1"],
    ["special", "fd20:ce::254 fec0::1 4000::1 2001:db8::1 3fff::1 192.0.0.192 240.0.0.1"],
  ])("knows these addresses as %s: %s", (kind, addresses) => {
    expect(addresses.split(" ").filter((address) => addressKind(address) !== kind)).toEqual([]);
  });

  it("sees through other spellings of an address, and refuses what is no web URL", () => {
    for (const host of ["2130706433", "0x7f.1", "017700000001", "127.0.0.1.", "[::1]", "LOCALHOST.", "a.localhost"])
      expect(() => guardOf().check(`http://${host}/`), host).toThrow("push.allow-private");
    for (const host of ["169.254.169.254", "[::ffff:127.0.0.1]", "0"])
      expect(() => guardOf({ allowPrivate: true }).check(`http://${host}/`), host).toThrow("never allowed");
    for (const url of ["file:///x", "hooks.test"]) expect(() => guardOf().check(url)).toThrow("http or https");
    expect(() => guardOf().check("https://me:pw@hooks.test/")).toThrow("password");
  });

  it("keeps to allowed-hosts, and refuses an entry that is no host", () => {
    const guard = guardOf({ allowedHosts: ["Hooks.test", "*.team.test", "127.0.0.1", "::1"] });
    for (const host of ["hooks.test", "hooks.test.", "a.b.team.test"])
      expect(guard.check(`https://${host}:8443/`).hostname).toBe(host);
    for (const host of ["a.hooks.test", "hooks.test.evil.test", "team.test", "ateam.test"])
      expect(() => guard.check(`https://${host}/`), host).toThrow("push.allowed-hosts");
    expect(() => guard.check("http://127.0.0.1/")).toThrow("push.allow-private");
    for (const entry of ["https://hooks.test", "hooks.test:443", "*"])
      expect(() => guardOf({ allowedHosts: [entry] }), entry).toThrow("not a host");
  });

  it("checks a name after DNS, and connects to the address that it checked", async () => {
    const hook = await receiver();
    const asked = [];
    const resolve = async (name) => {
      asked.push(name);
      return [{ address: "127.0.0.1", family: 4 }];
    };
    const url = `http://hooks.invalid:${hook.port}/`;
    await expect(post(guardOf({ allowedHosts: ["hooks.invalid"] }, resolve), url)).rejects.toThrow("allow-private");
    expect(hook.posts).toEqual([]);
    expect(await post(guardOf({ allowPrivate: true }, resolve), url)).toBe(200);
    expect(asked).toEqual(["hooks.invalid", "hooks.invalid"]);
  });

  it("refuses a name if any of its addresses is refused", async () => {
    const hook = await receiver();
    const resolve = async () => [
      { address: "127.0.0.1", family: 4 },
      { address: "::ffff:127.0.0.1", family: 6 },
    ];
    const guard = guardOf({ allowPrivate: true }, resolve);
    await expect(post(guard, `http://hooks.invalid:${hook.port}/`)).rejects.toThrow("never allowed");
    expect(hook.posts).toEqual([]);
  });

  it("follows no redirect", async () => {
    const target = await receiver();
    const hook = await receiver((_count, response) => response.setHeader("location", target.url) && 307);
    const { client } = await serveWithPush(() => "ok");
    await send(client, { url: hook.url });
    await expect.poll(hook.states).toEqual(["WORKING", "COMPLETED"]);
    expect(target.posts).toEqual([]);
  });

  it("refuses loopback by default, and a token that would break out of its header", async () => {
    const [{ client }, hook] = [await serve(() => "ok", { card: pushCard }), await receiver()];
    await expect(send(client, { url: hook.url })).rejects.toThrow("push.allow-private");
    await expect(send(client, { url: hook.url, token: "a\r\nx: y" })).rejects.toThrow("a header cannot carry");
    expect([await client.list(), hook.posts]).toEqual([[], []]);
  });
});
