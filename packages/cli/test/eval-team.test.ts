import { readFileSync, writeFileSync } from "node:fs";
import { startTeam } from "@bradk/testing";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { parse, stringify } from "yaml";
import { incidentModel, incidentTeam } from "./incident-team.js";
import { folder, inProcess, kept } from "./rig.js";

const tokens = { TEAM_ENGINEER_TOKEN: "token-of-the-engineer", TEAM_LEAD_TOKEN: "token-of-the-lead" };
const dotEnv = Object.entries(tokens)
  .map((pair) => pair.join("="))
  .join("\n");

async function running() {
  const directory = incidentTeam({ ".env": dotEnv });
  const team = await kept(
    startTeam({ directory, env: tokens, models: { diagnosis: incidentModel, remedy: incidentModel } }),
  );
  const evaluate = (suite, where = directory) => {
    if (suite) writeFileSync(`${where}/cases.yaml`, stringify(suite));
    return inProcess(["eval", `${where}/cases.yaml`, "--url", team.urls.triage]);
  };
  return { team, directory, evaluate };
}

const restart = { agent: "remedy", tool: "restart" };
const asks = {
  send: { action: "restart", service: "db" },
  expect: { state: "input-required", "did-not-run": restart },
};
const answered = (answer, expect, as = "sre-lead") => [asks, { answer, as, expect }];
const sent = (action, service, expect) => [{ send: { action, service }, expect }];
const casesOf = (conversations) => conversations.map((turns, at) => ({ name: `case ${at}`, turns }));

describe("bradk eval on a team", () => {
  it("sends data, answers as a role, and checks the result and a worker's tools", async () => {
    const { evaluate } = await running();
    const edit = { approved: true, arguments: { service: "db-2" } };
    const cases = casesOf([
      answered(true, { data: { summary: "db is back" }, "ran-after-approval": { ...restart, by: "lead", times: 1 } }),
      answered(edit, {
        ran: { ...restart, args: edit.arguments },
        did_not_run: { ...restart, args: { service: "db" } },
      }),
      answered(false, { "did-not-run": "restart", agents: "diagnosis" }, "lead"),
      sent("plan_work", "caf\u00e9", {
        state: "input-required",
        ran: { tool: "plan_work", args: { service: "cafe\u0301" } },
      }),
      [
        ...sent("plan_work", "db", { state: "input-required" }),
        { answer: 3, as: "lead", expect: { data: { summary: "planned for 3" } } },
      ],
      [
        {
          send: { service: 7 },
          say: "Quick",
          expect: { state: "rejected", contains: "action", "did-not-run": restart },
        },
      ],
      // The role's other holder answers, since the one who asks never may.
      [
        { ...asks, as: "lead" },
        { answer: true, as: "sre-lead", expect: { "ran-after-approval": { ...restart, by: "engineer" } } },
      ],
    ]);
    const { code, stdout } = await evaluate({ as: "engineer", cases });
    expect([stdout, code]).toEqual([expect.stringContaining("7 passed, 0 failed"), 0]);
  });

  it("fails each of those checks when it does not hold, or cannot be told, and leaves no task open", async () => {
    const { team, evaluate } = await running();
    const wrong = [
      [
        answered(false, { ran: restart }),
        "fail: Turn 2: restart of remedy did not run. All calls: diagnosis: call_remedy",
      ],
      [sent("restart", "cache", { "did-not-run": "restart" }), "fail: restart ran."],
      [
        sent("restart", "cache", { "ran-after-approval": restart, ran: { ...restart, times: 2 } }),
        /ran 1 time, not 2.*ran with no approval\./s,
      ],
      [answered(true, { "ran-after-approval": { ...restart, by: "engineer" } }), "no approval by engineer"],
      [sent("look", "db", { "did-not-run": { ...restart, agent: "remedi" } }), 'error: No agent "remedi"'],
      [sent("look", "db", { agents: { name: "remedy", times: 0 } }), 'error: The first agent has no worker "remedy"'],
      [answered(true, {}, "engineer"), /error: Turn 2: .*other than whoever asked/],
    ];
    const { code, stdout } = await evaluate({ as: "engineer", cases: casesOf(wrong.map(([turns]) => turns)) });
    for (const [, reason] of wrong) expect(stdout).toMatch(reason);
    expect([stdout, code]).toEqual([expect.stringContaining("0 passed"), 1]);
    expect(await team.as("engineer").list({ state: "input-required" })).toEqual([]);
  });

  it("takes its callers from the file outside a team's folder, and names one that it lacks", async () => {
    const { evaluate } = await running();
    const callers = { engineer: { "token-env": "TEAM_ENGINEER_TOKEN" }, lead: { "token-env": "TEAM_LEAD_TOKEN" } };
    const turns = [
      { ...asks, expect: { state: "input-required" } },
      { answer: true, as: "sre-lead", expect: { "ran-after-approval": "restart" } },
    ];
    const suite = { callers, as: "engineer", cases: casesOf([turns]) };
    const elsewhere = folder({ ".env": dotEnv });
    expect((await evaluate(suite, elsewhere)).code).toBe(0);
    await expect(evaluate({ ...suite, as: "ops" }, elsewhere)).rejects.toThrow(
      /"ops" is no caller.*engineer, sre-lead, lead/,
    );
    await expect(evaluate(suite, folder())).rejects.toThrow("TEAM_ENGINEER_TOKEN is not set");
    await expect(evaluate(suite, folder({ ".env": `${dotEnv}x` }))).rejects.toThrow(
      "does not take the token in TEAM_LEAD_TOKEN",
    );
  });

  it("runs a saved task with its data, its result and a role's answer", async () => {
    const { team, directory, evaluate } = await running();
    const { id } = await team.as("lead").reply(await team.as("engineer").send({ data: asks.send }), "yes");
    vi.stubEnv("BRADK_TOKEN", tokens.TEAM_ENGINEER_TOKEN);
    onTestFinished(vi.unstubAllEnvs);
    const save = async (where) => {
      await inProcess(["tasks", team.urls.triage, "save", id, "--case", `${where}/cases.yaml`]);
      return parse(readFileSync(`${where}/cases.yaml`, "utf8")).cases[0];
    };
    const first = { send: asks.send, expect: { state: "input-required", agents: ["diagnosis"] } };
    const result = { state: "completed", data: { service: "db", summary: "db is back" } };
    expect(await save(directory)).toEqual({
      name: `task ${id}`,
      as: "engineer",
      turns: [first, { answer: { approved: true }, as: "sre-lead", expect: result }],
    });
    expect((await evaluate()).stdout).toContain("1 passed");
    expect(await save(folder())).toEqual({ name: `task ${id}`, ...first });
  });
});
