import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startModelServer } from "@bradk/testing";
import { expect, test, vi } from "vitest";
import { bundleInto } from "../../../vitest.bundled.js";
import { bradk, folder, kept } from "./rig.js";

vi.setConfig({ testTimeout: 240_000 });

const WORKER = `import { Agent, requireApproval, tool, z } from "../../code.mjs";
import { spawn } from "node:child_process";
console.log("pid", process.pid);
// It holds the agent's pipes, which must not hide a crash.
if (process.env.HELPER) spawn("sleep", ["120"], { stdio: "inherit" });
const restart = tool(() => "Restarted.", { name: "restart", description: "Restarts.", schema: z.object({}) });
export default new Agent({ tools: [requireApproval(restart, { by: "lead" })] });`;

/** A supervisor and a worker, whose model calls the first tool that it has, and then repeats the result. */
async function project() {
  const model = await kept(
    startModelServer(({ messages, tools }) => {
      const last = messages.at(-1);
      if (last.role === "tool" || tools.length === 0) return last.text;
      return { toolCalls: [{ name: tools[0].name, args: tools[0].name === "restart" ? {} : { query: "Go" } }] };
    }),
  );
  const directory = folder({
    "team.yaml": {
      agents: { triage: { description: "Leads.", calls: ["remedy"] }, remedy: { description: "Fixes." } },
      callers: { engineer: [], lead: ["lead"] },
    },
    "agents/triage/agent.mjs": `import { Agent, agentTools } from "../../code.mjs";
      export default (config) => new Agent({ tools: () => agentTools(config) });`,
    "agents/remedy/agent.mjs": WORKER,
  });
  await bundleInto(directory, join(import.meta.dirname, "fixtures/team-code.ts"));
  const edit = (code) => writeFileSync(join(directory, "agents/remedy/agent.mjs"), code);
  return { directory, edit, env: { ...model.env, PORT: "0", TEAM_REMEDY_PORT: "0" } };
}

const isAlive = (pid) => {
  try {
    return process.kill(Number(pid), 0);
  } catch {
    return false;
  }
};

test("bradk dev recovers from a bad edit and a crash, lets the page approve as the lead, and ends them all", async () => {
  const { directory, edit, env } = await project();
  edit("export default nothing;");
  const { child, done, prints } = bradk(["dev", directory, "--port", "0"], { env: { ...env, HELPER: "1" } });
  const [, url] = await prints(/playground is at (\S+)\n/);
  const status = async () => (await fetch(`${url}/api/agent`)).json();
  const becomes = (expected) => expect.poll(status, { timeout: 90_000, interval: 100 }).toMatchObject(expected);
  const send = async (message) => {
    const body = JSON.stringify({ action: "send", ...message });
    const response = await fetch(`${url}/api/call`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body,
    });
    return JSON.parse((await response.text()).trim().split("\n").at(-1));
  };

  await becomes({ state: "down", problem: expect.stringMatching(/nothing is not defined.*remedy did not start/s) });
  edit(WORKER);
  await becomes({ state: "ready", agent: { name: "triage" } });
  const { taskId, state } = await send({ text: "Fix it" });
  expect(state).toBe("input-required");

  const [, first] = await prints(/^remedy \| pid (\d+)/m);
  process.kill(Number(first), "SIGKILL");
  await prints(/remedy has stopped \(SIGKILL\)\. Starting it again/);
  const [, second] = await prints(/pid \d+.*pid (\d+).*remedy is serving/s);
  // Beside the running team, and with the question open at both agents.
  const tasks = await bradk(["doctor", directory, "--tasks"], { env }).done;
  expect(tasks.stdout).toMatch(/triage: tasks: 1 of 1 open.*remedy: tasks: 1 of 1 open.*No faults/s);

  expect(await send({ taskId, resume: true })).toMatchObject({ state: "completed" });
  const task = await (await fetch(`${url}/bradk/tasks/${taskId}`)).json();
  expect(task.approvals).toMatchObject([{ requester: "engineer", by: "lead", outcome: "succeeded" }]);
  expect(readdirSync(join(directory, "data"))).toEqual(expect.arrayContaining(["triage.db", "remedy.db"]));

  const { address } = (await status()).agent;
  child.kill("SIGINT");
  const { code, stdout, stderr } = await done;
  expect([code, isAlive(second)]).toEqual([0, false]);
  await expect(fetch(address)).rejects.toThrow("fetch failed");
  const [, token] = /^TEAM_LEAD_TOKEN=(\w{48})$/m.exec(readFileSync(join(directory, ".env"), "utf8"));
  expect(stdout + stderr).not.toMatch(new RegExp(`${token}|was renamed`));
});

test("bradk doctor checks a team that is not running, leaves nothing behind, and names the agent at fault", async () => {
  const { directory, edit, env } = await project();
  const before = readdirSync(directory);
  const doctor = async () => {
    const { code, stdout } = await bradk(["doctor", directory, "--json"], { env }).done;
    return {
      code,
      ...Object.fromEntries(
        JSON.parse(stdout).findings.map((found) => [found.check, `${found.status}: ${found.message}`]),
      ),
    };
  };
  expect(await doctor()).toMatchObject({
    code: 0,
    team: expect.stringContaining("warn: Not set: TEAM_ENGINEER_TOKEN"),
    'triage: remote agent "remedy"': "ok: remedy answers over A2A",
    "triage: start": expect.stringMatching(/^ok/),
    "remedy: model": expect.stringMatching(/^ok/),
  });
  expect(readdirSync(directory)).toEqual(before);

  edit("export const agent = 1;");
  expect(await doctor()).toMatchObject({
    code: 1,
    'triage: remote agent "remedy"': "skipped: It did not start.",
    "remedy: start": expect.stringMatching(/^fail: .*export default new Agent/),
  });
});

test("no member outlives a bradk start that is killed outright", async () => {
  const { directory, env } = await project();
  const { child, prints } = bradk(["start", directory], { env });
  const [, pid] = await prints(/^remedy \| pid (\d+).*remedy is serving/ms);
  child.kill("SIGKILL");
  await expect.poll(() => isAlive(pid), { timeout: 30_000 }).toBe(false);
});
