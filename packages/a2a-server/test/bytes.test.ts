import { randomBytes } from "node:crypto";
import { request } from "node:http";
import { ask } from "@bradk/core";
import { expect, onTestFinished, test } from "vitest";
import { serve } from "./rig.js";

const noise = (chars) => randomBytes((chars * 3) / 4).toString("base64");
const warnings = (logs) => logs.filter(({ level }) => level === 40).map(({ err }) => err.message);

function post(url, text, streamed = false) {
  const message = { messageId: crypto.randomUUID(), role: "ROLE_USER", parts: [{ text }] };
  const json = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "SendMessage", params: { message } });
  const body = streamed ? new Blob([json]).stream() : json;
  return fetch(url, { method: "POST", headers: { "content-type": "application/json" }, body, duplex: "half" });
}

/** An agent whose tasks with a long message wait until `release` is called. */
async function slow(maxBytesInFlight) {
  const releases = [];
  const answer = async (query) => {
    if (query.length > 1000) await new Promise((release) => releases.push(release));
    return `${query.length}`;
  };
  return { releases, ...(await serve(answer, { config: { limits: { maxBytesInFlight } } })) };
}

test("a full memory store refuses new work with 503, drops nothing, and takes more once tasks have gone", async () => {
  const answer = (query) => `${query.length} ${ask("Go on?").length}`;
  const { url, client, logs } = await serve(answer, { config: { persistence: { maxBytes: 1_000_000 } } });
  const waiting = [];
  for (let n = 0; n < 5; n++) waiting.push(await client.send(noise(200_000)));
  const refused = await post(url, "hi");
  expect([refused.status, refused.headers.get("retry-after")]).toEqual([503, "1"]);
  await expect(client.reply(waiting[0], noise(200_000))).rejects.toThrow("persistence.max-bytes is 1000000");
  expect(warnings(logs)).toEqual([expect.stringContaining("The memory store is full")]);
  for (const task of waiting) expect((await client.reply(task, "yes")).text).toBe("200000 3");
  await new Promise(setImmediate);
  expect((await client.send(noise(200_000))).state).toBe("input-required");
});

test.for([false, true])("large requests past the bound get 503, and small ones pass (chunked: %s)", async (chunked) => {
  const { url, client, logs, releases } = await slow(250_000);
  const taken = [1, 2].map(() => post(url, noise(100_000), chunked));
  await expect.poll(() => releases.length).toBe(2);
  expect((await post(url, noise(100_000), chunked)).status).toBe(503);
  expect(warnings(logs)).toEqual([expect.stringContaining("max-bytes-in-flight is 250000")]);
  expect((await client.send("hi")).text).toBe("2");
  for (const release of releases.splice(0)) release();
  for (const response of await Promise.all(taken))
    expect((await response.json()).result.task.artifacts).toHaveLength(1);

  // One that is larger than the bound goes alone.
  const alone = post(url, noise(400_000), chunked);
  await expect.poll(() => releases.length).toBe(1);
  releases[0]();
  expect((await alone).status).toBe(200);
});

test("a large task is not read out while the bound is reached", async () => {
  const { url, client, releases } = await slow(150_000);
  const { id } = await client.send(noise(100_000), { blocking: false });
  const held = post(url, noise(100_000));
  await expect.poll(async () => (await client.rpc("ListTasks", { historyLength: 0 })).totalSize).toBe(2);
  await expect(client.get(id)).rejects.toThrow("busy with large requests");
  await expect(client.list()).rejects.toThrow("busy with large requests");
  const other = await client.send("hi");
  expect([other.raw.task.history.length, (await client.cancel(id)).raw.history]).toEqual([1, undefined]);
  await expect.poll(() => releases.length).toBe(2);
  releases[1]();
  await (await held).text();
  expect((await client.get(id)).raw.history[0].parts[0].text).toHaveLength(100_000);
});

test("large tasks that were accepted wait for their turn to run, and small ones do not", async () => {
  const { client, releases } = await slow(250_000);
  const tasks = [];
  for (let n = 0; n < 4; n++) tasks.push(await client.send(noise(100_000), { blocking: false }));
  expect([(await client.send("hi")).text, releases.length]).toEqual(["2", 2]);
  expect((await client.cancel(tasks[2].id)).state).toBe("canceled");
  for (const release of releases.splice(0)) release();
  await expect.poll(() => releases.length).toBe(1);
  releases[0]();
  for (const n of [0, 1, 3]) expect((await client.waitFor(tasks[n].id, "completed")).text).toBe("100000");
});

test("an upload that stalls holds only what it has sent", async () => {
  const { url, client } = await serve(() => "ok", { config: { limits: { maxBytesInFlight: 1_000_000 } } });
  const stalled = request(url, {
    method: "POST",
    headers: { "content-type": "application/json", "content-length": 1_000_000 },
  });
  onTestFinished(() => void stalled.on("error", () => {}).destroy());
  await new Promise((sent) => stalled.write(" ".repeat(20_000), sent));
  for (const _ of [1, 2]) expect((await client.send(noise(100_000))).text).toBe("ok");
});

test("a task that the memory store evicts as it ends is still sent to its caller whole", async () => {
  const releases = [];
  const answer = async (query) => {
    await new Promise((release) => releases.push(release) === 6 && releases.map((each) => each()));
    return query;
  };
  const { client } = await serve(answer, { config: { persistence: { maxTasks: 2 } } });
  const rows = () => Array.from({ length: 300 }, () => noise(40));
  const messages = [1, 2, 3, 4, 5, 6].map((n) => [
    { kind: "text", text: `${n}` },
    { kind: "data", data: { rows: rows() } },
  ]);
  const tasks = await Promise.all(messages.map((parts) => client.send(parts)));
  expect(tasks.map(({ raw }) => raw.task.history[0].parts[1].data)).toEqual(messages.map(([, { data }]) => data));
});

test("a memory store that one ended task has filled takes the next", async () => {
  const { client } = await serve(() => "ok", { config: { persistence: { maxBytes: 100_000 } } });
  for (const _ of [1, 2]) expect((await client.send(noise(200_000))).text).toBe("ok");
});
