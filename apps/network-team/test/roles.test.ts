import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startTestClock, TestClient } from "@bradk/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { startTeam } from "../src/index.js";
import { serveNetwork } from "../src/network/server.js";

const HOUR = 3_600_000;
const tokens = { ENGINEER_TOKEN: "of-the-engineer", LEAD_TOKEN: "of-the-lead", OPS_TOKEN: "of-ops" };
const tilt = (value, cell = "cell-2") => ({ cell, setting: "tilt", value });

function clockAt(now) {
  const clock = startTestClock({ now });
  onTestFinished(clock.stop);
  return clock;
}

/** The team with roles. It checks a change after an hour, and its watch is at noon. */
async function start(settings = {}) {
  const team = await startTeam({ ...tokens, CELLS: "6", CHECK_AFTER: "3600", WATCH_CRON: "0 12 * * *", ...settings });
  onTestFinished(team.close);
  const as = (token) => new TestClient(team.urls.supervisor, { token });
  const inbox = async (token, url = team.urls.supervisor) => {
    const response = await fetch(new URL("/bradk/inbox", url), { headers: { authorization: `Bearer ${token}` } });
    return (await response.json()).items;
  };
  return { team, inbox, engineer: as(tokens.ENGINEER_TOKEN), lead: as(tokens.LEAD_TOKEN), ops: as(tokens.OPS_TOKEN) };
}

test("only the lead approves, the network is told who did, and the check an hour later outlives a restart", async () => {
  const clock = clockAt("2030-01-01T08:00:00Z");
  const DATA_DIR = await mkdtemp(join(tmpdir(), "team-data-"));
  onTestFinished(() => rm(DATA_DIR, { recursive: true }));
  const { team, inbox, engineer, lead, ops } = await start({ DATA_DIR });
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

  // The simulator starts afresh, so a check that reads the cell anew finds it back at 52 Mbps.
  await team.close();
  const restarted = await start({ DATA_DIR });
  await clock.advance(120_000);
  const done = await restarted.engineer.get(asked.id);
  expect(done).toMatchObject({ state: "completed", text: expect.stringContaining("it holds at 52 Mbps") });
  expect(await restarted.team.changes()).toEqual([]);
});

test("an hour after edits that make two cells worse, the lead approves one rollback and refuses the other", async () => {
  const clock = clockAt("2030-01-01T08:00:00Z");
  const { team, inbox, engineer, lead } = await start();
  const asked = [];
  for (const cell of ["cell-2", "cell-6"]) {
    asked.push(await engineer.send(`Fix ${cell}`));
    await lead.reply(asked.at(-1), { resume: { approved: true, arguments: tilt(12, cell) } }, { blocking: false });
    await clock.advance(60_000);
  }
  expect(await inbox(tokens.LEAD_TOKEN)).toEqual([]);

  await clock.advance(HOUR);
  const proposed = (await inbox(tokens.LEAD_TOKEN)).map(({ question }) => question.approval.arguments);
  expect(new Set(proposed)).toEqual(new Set([tilt(2), tilt(2, "cell-6")]));
  const undone = await lead.reply(await lead.get(asked[0].id), "yes");
  const kept = await lead.reply(await lead.get(asked[1].id), "no");
  expect(undone.text).toMatch(/from 2 to 12.*fallen from 52 to 24 Mbps, so I proposed a rollback.*from 12 to 2/s);
  expect(kept.text).toContain("so I proposed a rollback. The user refused");
  const changes = [tilt(12), tilt(12, "cell-6"), tilt(2)];
  expect(await team.audit()).toMatchObject(changes.map((change) => ({ ...change, approver: "lead" })));
});

test("the watch proposes a fix by itself, and no second one while that is open", async () => {
  const clock = clockAt("2030-01-01T08:00:30Z");
  const { team, inbox, lead } = await start({ WATCH_CRON: "" });
  await clock.advance(HOUR / 2);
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

test("one token is enough to turn auth on", async () => {
  await using team = await startTeam({ LEAD_TOKEN: tokens.LEAD_TOKEN });
  await expect(new TestClient(team.urls.supervisor).send("How is cell-2?")).rejects.toThrow(/401|credential/);
});
