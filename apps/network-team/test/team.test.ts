import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startModelServer, TestClient } from "@bradk/testing";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startTeam } from "../src/index.js";

let team;
let supervisor;
beforeAll(async () => {
  team = await startTeam({ CELLS: "120" });
  supervisor = new TestClient(team.urls.supervisor);
});
afterAll(() => team.close());

const changesOf = async (cell) => (await team.changes()).filter((change) => change.cell === cell);

test.each([
  ["1.0", { cell: "cell-102", setting: "tilt", value: 6 }, "from 63 to 140 Mbps"],
  ["0.3", { cell: "cell-104", setting: "bandwidth", value: 40 }, "from 63 to 127 Mbps"],
])(
  "over A2A %s, the workers' progress shows, and an approved change is applied once",
  async (version, change, gain) => {
    const client = new TestClient(team.urls.supervisor, { version });
    const events = [];
    for await (const event of client.stream(`Please fix the slow ${change.cell}`)) events.push(event);
    expect(events.map(({ statusText }) => statusText)).toEqual(
      expect.arrayContaining([
        `Monitoring Agent: Reading the KPIs of ${change.cell}…`,
        "Tuning Agent: Calling read_kpis…",
      ]),
    );
    const waiting = events.at(-1);
    expect(waiting.question.text).toContain(`apply_change with arguments ${JSON.stringify(change)}`);
    expect(await changesOf(change.cell)).toEqual([]);

    const done = await client.reply(waiting, { resume: true });
    expect(done.state).toBe("completed");
    expect(done.text).toContain(gain);
    expect(done.text).toContain(`I checked ${change.cell} again, and it holds`);
    expect(done.text).toContain(`| ${change.cell} | healthy |`);
    expect(done.text).toContain("not by an LLM");
    await expect(client.reply(waiting, { resume: true })).rejects.toThrow();
    expect((await client.send(`Fix ${change.cell}`)).text).toContain("Every cell checked is healthy");
    expect(await changesOf(change.cell)).toEqual([change]);
  },
);

test("a refused change is not applied", async () => {
  const done = await supervisor.reply(await supervisor.send("Fix Cell 106"), "no");
  expect(done.text).toContain("The change was refused, so cell-106 is as it was.");
  expect(done.metadata.approvals).toMatchObject([{ tool: "apply_change", verdict: "refused" }]);
  expect(await changesOf("cell-106")).toEqual([]);
  expect((await supervisor.send("How is cell-106?")).text).toContain("| cell-106 | slow |");
});

test("a question gets a report, and an unknown cell gets the names of the real ones", async () => {
  const report = await supervisor.send("How is the network doing?");
  expect(report).toMatchObject({ state: "completed", text: expect.stringContaining("the slowest 10 of 120") });
  const unknown = await supervisor.send("Fix cell-999");
  expect(unknown).toMatchObject({ state: "rejected", statusText: expect.stringContaining("cell-1 to cell-120") });
});

test("50 conversations at once, with mixed verdicts, never cross", { timeout: 180_000 }, async () => {
  const cases = Array.from({ length: 50 }, (_, n) => ({ cell: `cell-${2 * n + 2}`, approve: n % 3 !== 0 }));
  const named = (text) => [...new Set(text.match(/cell-\d+/g))];
  // All 50 are waiting before any is answered.
  const waiting = await Promise.all(cases.map(({ cell }) => supervisor.send(`Fix ${cell}`)));
  const done = await Promise.all(cases.map(({ approve }, n) => supervisor.reply(waiting[n], { resume: approve })));
  for (const [n, { cell, approve }] of cases.entries()) {
    expect(named(waiting[n].question.text)).toEqual([cell]);
    expect(named(done[n].text)).toEqual([cell]);
    expect(done[n].text).toMatch(approve ? /^I changed/ : /^The change was refused/);
    expect(done[n].metadata.approvals).toMatchObject([
      { arguments: { cell }, verdict: approve ? "approved" : "refused" },
    ]);
    expect(await changesOf(cell)).toHaveLength(approve ? 1 : 0);
  }
});

test("a question outlives a restart of the whole team", async () => {
  const DATA_DIR = await mkdtemp(join(tmpdir(), "team-data-"));
  onTestFinished(() => rm(DATA_DIR, { recursive: true }));
  const first = await startTeam({ DATA_DIR });
  const waiting = await new TestClient(first.urls.supervisor).send("Speed up the slowest cell").finally(first.close);
  await using second = await startTeam({ DATA_DIR });
  expect((await new TestClient(second.urls.supervisor).reply(waiting, "yes")).state).toBe("completed");
  expect(await second.changes()).toEqual([{ cell: "cell-2", setting: "tilt", value: 6 }]);
});

test.for(["openai", "deepseek", "anthropic", "google"])(
  "on %s, all three agents use the model, and a value that the network refuses changes nothing",
  async (provider) => {
    const tilt = (value) => ({
      toolCalls: [{ name: "apply_change", args: { cell: "cell-2", setting: "tilt", value } }],
    });
    await using model = await startModelServer(
      [
        "One is slow.",
        { toolCalls: [{ name: "call_tuning_agent", args: { query: "Fix cell-2" } }] },
        tilt(90),
        tilt(5),
        "Tilted.",
        "It is fixed.",
      ],
      { provider },
    );
    await using modelled = await startTeam({ ...model.env, LOG_LEVEL: "error" });
    const client = new TestClient(modelled.urls.supervisor);
    const done = await client.reply(await client.reply(await client.send("Sort out cell-2"), "yes"), "yes");
    expect([done.text, model.refusals]).toEqual(["It is fixed.", []]);
    expect(JSON.stringify(model.requests[3])).toContain("A tilt of 90 is not possible. Give 0 to 12.");
    expect(await modelled.changes()).toEqual([{ cell: "cell-2", setting: "tilt", value: 5 }]);
    for (const agent of ["Network Supervisor", "Monitoring Agent", "Tuning Agent"]) {
      expect(done.metadata.usage_by_agent[agent].total_tokens).toBeGreaterThan(0);
    }
  },
);

test("the network refuses a web page, and a number of cells that makes no sense", async () => {
  const response = await fetch(team.urls.network, { method: "POST", headers: { origin: "http://localhost:1" } });
  expect(response.status).toBe(403);
  await expect(startTeam({ CELLS: "many" })).rejects.toThrow('CELLS is "many". Give a whole number');
});
