import { existsSync, readdirSync } from "node:fs";
import { SqliteStore } from "@bradk/store-sqlite";
import { startModelServer } from "@bradk/testing";
import { describe, expect, it, onTestFinished } from "vitest";
import { Rig } from "../../store-postgres/test/rig.js";
import { incidentModel, incidentTeam } from "./incident-team.js";
import { bradk, card, folder, inProcess, kept, serve } from "./rig.js";

describe("what bradk eval starts", () => {
  it("is the whole team of a team's folder, once for each model, with nothing left in the project", {
    timeout: 120_000,
  }, async () => {
    const [good, lazy] = [await kept(startModelServer(incidentModel)), await kept(startModelServer(() => "No need."))];
    const models = [good, lazy].map(({ baseUrl }, at) => ({ name: `openai:model-${at}`, "base-url": baseUrl }));
    const turns = [
      { say: "restart db", expect: { state: "input-required", "did-not-run": "restart" } },
      {
        answer: true,
        as: "sre-lead",
        expect: { "ran-after-approval": { agent: "remedy", tool: "restart", args: { service: "db" } } },
      },
    ];
    // Two agents are enough, and each process costs seconds. With no package.json, they load a second copy of bradk.
    const team = {
      agents: { diagnosis: { description: "Finds.", calls: ["remedy"] }, remedy: {} },
      callers: { engineer: [], lead: ["sre-lead"] },
    };
    const directory = incidentTeam({
      "team.yaml": team,
      ".env": "OPENAI_API_KEY=unused",
      "cases.yaml": { models, cases: [{ name: "restarts", turns }] },
    });
    const before = readdirSync(directory);
    const { code, stdout } = await inProcess(["eval", `${directory}/cases.yaml`]);
    expect(stdout).toMatch(/pass .*model-0.*\nfail .*model-1/);
    expect([code, good.requests.length, lazy.requests.length]).toEqual([1, 4, 1]);
    expect(readdirSync(directory)).toEqual(before);
  });

  it.for(["sqlite", "postgres"])(
    "leaves alone the %s store and the schedule of an agent that is running",
    async (type, { skip }) => {
      const url = type === "sqlite" ? `${folder()}/agent.db` : process.env.BRADK_TEST_DATABASE_URL;
      skip(!url, "BRADK_TEST_DATABASE_URL is not set");
      const rig = new Rig();
      onTestFinished(() => rig.close());
      const schema = type === "postgres" ? rig.place().schema : undefined;
      const token = "token-of-the-real-agent";
      const config = {
        persistence: { type, url, schema },
        auth: { tokens: { ops: `\${OPS_TOKEN}` }, roles: { operator: ["ops"] } },
        schedules: [{ name: "watch", cron: "* * * * * *", message: "Scheduled" }],
      };
      const [real, trial] = [
        await kept(startModelServer(() => "Real")),
        await kept(startModelServer(() => ({ text: "Trial", delayMs: 1500 }))),
      ];
      const agent = await serve({ ...config, auth: { ...config.auth, tokens: { ops: token } } }, real.env);
      const cases = [{ name: "a", say: "From a case", expect: { equals: "Trial" } }];
      const suite = { callers: { ops: { "token-env": "OPS_TOKEN" } }, as: "ops", cases };
      const cwd = folder({ "agent.json": card, "config.yaml": config, "cases.yaml": suite });

      const { code, stdout, stderr } = await bradk(["eval"], { cwd, env: trial.env }).done;
      expect([code, stdout + stderr]).toEqual([0, expect.stringContaining("1 passed")]);
      expect(trial.requests.map(({ messages }) => messages.at(-1).text)).toEqual(["From a case"]);
      const { stdout: listed } = await inProcess([
        "tasks",
        agent.url,
        "list",
        "--json",
        "-H",
        `authorization: Bearer ${token}`,
      ]);
      expect([listed.includes("schedule:watch"), listed.includes("From a case")]).toEqual([true, false]);
    },
  );

  it("leaves alone a store that the agent's code gives, but only in dev mode", async () => {
    const opened = async (env) => {
      const path = `${folder()}/own.db`;
      await serve(
        {},
        { ...(await kept(startModelServer([]))).env, BRADK_SCRATCH: folder(), ...env },
        { store: new SqliteStore({ path }) },
      );
      return existsSync(path);
    };
    expect([await opened({ BRADK_DEV: "1" }), await opened({})]).toEqual([false, true]);
  });
});
