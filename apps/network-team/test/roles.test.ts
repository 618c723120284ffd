import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startTestClock, TestClient } from "@bradk/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { newTokens, startTeam } from "../src/index.js";
import { serveNetwork } from "../src/network/server.js";

const HOUR = 3_600_000;
const tokens = newTokens();
const tilt = (value) => ({ cell: "cell-2", setting: "tilt", value });

function clockAt(now) {
  const clock = startTestClock({ now });
  onTestFinished(clock.stop);
  return clock;
}

/** The team with roles. It checks a change after an hour, and its watch is at noon. */
async function start(settings = {}) {
  const team = await startTeam({ ...tokens, CHECK_AFTER: "3600", WATCH_CRON: "0 12 * * *", ...settings });
  onTestFinished(team.close);
  const as = (token) => new TestClient(team.urls.supervisor, { token });
  const inbox = async (token, url = team.urls.supervisor) => {
    const response = await fetch(new URL("/bradk/inbox", url), { headers: { authorization: `Bearer ${token}` } });
    return (await response.json()).items;
  };
  return { team, inbox, engineer: as(tokens.ENGINEER_TOKEN), lead: as(tokens.LEAD_TOKEN), ops: as(tokens.OPS_TOKEN) };
}

test("only the lead approves, the network is told who did, and the change is checked an hour later", async () => {
  const clock = clockAt("2030-01-01T08:00:00Z");
  const { team, inbox, engineer, lead, ops } = await start();
  const asked = await engineer.send("Fix cell-2");
  for (const url of [team.urls.supervisor, team.urls.tuning, team.urls.monitoring])
    await expect(new TestClient(url).send("Fix cell-2")).rejects.toMatchObject({ status: 401 });
  for (const other of [engineer, ops]) await expect(other.reply(asked, "yes")).rejects.toThrow('the role "lead"');
  expect(await inbox(tokens.ENGINEER_TOKEN)).toEqual([]);
  expect(await inbox(tokens.LEAD_TOKEN)).toMatchObject([{ task_id: asked.id, requester: "engineer" }]);
  const [atWorker] = await inbox(tokens.LEAD_TOKEN, team.urls.tuning);
  expect(await team.changes()).toEqual([]);

  await lead.reply(asked, "yes", { blocking: false });
  await clock.advance(HOUR - 60_000);
  expect(await team.audit()).toEqual([
    { ...tilt(6), requester: "engineer", approver: "lead", task_id: atWorker.task_id },
  ]);
  expect(await ops.get(asked.id)).toMatchObject({ state: "working", metadata: { waiting: { kind: "timer" } } });

  await clock.advance(120_000);
  const done = await engineer.get(asked.id);
  expect(done).toMatchObject({ state: "completed", text: expect.stringContaining("it holds at 127 Mbps") });
  expect(await team.changes()).toEqual([tilt(6)]);
});

test.for([
  ["approves", true, [tilt(12), tilt(2)], "I changed the tilt of cell-2 from 12 to 2"],
  ["refuses", false, [tilt(12)], "The user refused this call"],
])("after an edit that makes the cell worse, the lead %s a rollback", async ([, resume, changes, said]) => {
  const clock = clockAt("2030-01-01T08:00:00Z");
  const { team, inbox, engineer, lead } = await start();
  const asked = await engineer.send("Fix cell-2");
  await lead.reply(asked, { resume: { approved: true, arguments: tilt(12) } }, { blocking: false });
  await clock.advance(HOUR - 60_000);
  expect(await inbox(tokens.LEAD_TOKEN)).toEqual([]);

  await clock.advance(120_000);
  expect(await inbox(tokens.LEAD_TOKEN)).toMatchObject([{ question: { approval: { arguments: tilt(2) } } }]);
  expect(await team.changes()).toEqual([tilt(12)]);
  const { text } = await lead.reply(await lead.get(asked.id), { resume });
  expect(text).toContain("I changed the tilt of cell-2 from 2 to 12");
  expect(text).toContain(`fallen from 52 to 24 Mbps, so I proposed a rollback. ${said}`);
  expect(await team.audit()).toMatchObject(changes.map((change) => ({ ...change, approver: "lead" })));
});

test("the wait outlives a restart, and the check reads the cell as it is by then", async () => {
  const clock = clockAt("2030-01-01T08:00:00Z");
  const DATA_DIR = await mkdtemp(join(tmpdir(), "team-data-"));
  onTestFinished(() => rm(DATA_DIR, { recursive: true }));
  const first = await start({ DATA_DIR });
  const asked = await first.engineer.send("Fix cell-2");
  await first.lead.reply(asked, "yes", { blocking: false });
  await clock.advance(60_000);
  await first.team.close();

  // The simulator starts afresh, so cell-2 is back at 52 Mbps.
  const { team, engineer } = await start({ DATA_DIR });
  await clock.advance(HOUR);
  expect((await engineer.get(asked.id)).text).toContain("it holds at 52 Mbps");
  expect(await team.changes()).toEqual([]);
});

test("the watch proposes a fix by itself, and no second one while that is open", async () => {
  const clock = clockAt("2030-01-01T08:00:30Z");
  const { team, inbox, lead } = await start({ WATCH_CRON: "" });
  await clock.advance(HOUR);
  const items = await inbox(tokens.LEAD_TOKEN);
  expect(items).toMatchObject([{ requester: "schedule:watch", question: { approval: { arguments: tilt(6) } } }]);

  await lead.reply(await lead.get(items[0].task_id), "yes", { blocking: false });
  await vi.waitFor(async () => expect(await team.changes()).toEqual([tilt(6)]), 30_000);
  expect(await team.audit()).toMatchObject([{ requester: "schedule:watch", approver: "lead" }]);
});

test("the network applies a change once for each idempotency key", async () => {
  const network = await serveNetwork({ PORT: "0" });
  onTestFinished(network.close);
  const apply = async (key) => {
    const params = { name: "apply_change", arguments: tilt(6), _meta: { "bradk/idempotency-key": key } };
    const headers = { "content-type": "application/json", accept: "application/json, text/event-stream" };
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
    return (await (await fetch(network.url, { method: "POST", headers, body })).json()).result.structuredContent;
  };
  const results = [await apply("one"), await apply("one"), await apply("two")];
  expect(results.map(({ before }) => before.tilt)).toEqual([2, 2, 6]);
  expect(await (await fetch(new URL("/changes", network.url))).json()).toHaveLength(2);
});

test("one token is enough to turn auth on, and the others then have no default", async () => {
  await expect(startTeam({ LEAD_TOKEN: tokens.LEAD_TOKEN })).rejects.toThrow("SUPERVISOR_TOKEN}, which is not set");
});
