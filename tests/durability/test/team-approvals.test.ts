import { fork } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { startMockMcpServer } from "@bradk/testing";
import { describe } from "vitest";
import { bundled } from "../../../vitest.bundled.js";
import { AUTH, callerAt, eventually, serve, serveAbove, tilting } from "./organisation.js";
import { DURABLE, needs, test } from "./with-rig.js";

const MEMORY = { type: "memory" };
const EDIT = { approved: true, arguments: { tilt: 2 } };
const RAN = [{ args: { tilt: 2, note: "" }, caller: "supervisor", requester: "engineer", approver: "lead" }];
const RECORD = [
  {
    by: "lead",
    requester: "engineer",
    arguments: { tilt: 2 },
    proposed_arguments: { tilt: 4 },
    verdict: "approved",
    outcome: "succeeded",
  },
];

describe.concurrent.for(["a2a", "mcp"])("two hops down, over %s", (protocol) => {
  /** The three agents, top first, with a question of the worker's open at each. */
  async function asking(rig, { guard = { by: "sre-lead", editable: true }, config = {} } = {}) {
    const ran = [];
    const worker = await serve(rig, MEMORY, tilting(ran, guard), config, { exposeMcp: true });
    const middle = await serveAbove(rig, MEMORY, worker, { protocol, exposeMcp: true, name: "Middle" });
    const top = await serveAbove(rig, MEMORY, middle, { protocol });
    const task = await top.as("engineer").send("go");
    const taskAt = async (agent) => agent.as("ops").get((await agent.as("ops").read("tasks")).items[0].task_id);
    return { ran, levels: [top, middle, worker], top, worker, task, taskAt };
  }

  test.for([0, 1, 2])("a lead answers at level %i, and the others carry on", async (level, { rig, expect }) => {
    const { ran, levels, top, task, taskAt } = await asking(rig);
    for (const agent of levels) {
      expect(await agent.as("lead").inbox()).toMatchObject([{ requester: "engineer", question: { by: "sre-lead" } }]);
      expect(await agent.as("engineer").inbox()).toEqual([]);
      expect((await agent.as("engineer").answer(await taskAt(agent), true)).status).toBe(403);
      expect((await agent.as("supervisor").answer(await taskAt(agent), true)).status).toBe(agent === top ? 404 : 403);
    }
    const there = await taskAt(levels[level]);
    expect((await levels[level].as("lead").answer(there, { approved: true, arguments: { tilt: 13 } })).status).toBe(
      400,
    );
    expect((await levels[level].as("lead").answer(there, EDIT)).status).toBe(200);
    // A list looks at no worker, so this is the supervisor finding out by itself.
    await eventually(async () =>
      expect((await top.as("engineer").read("tasks?state=completed")).items).toHaveLength(1),
    );
    expect((await top.as("engineer").get(task.id)).text).toBe("tilt is 2");
    for (const agent of levels) expect((await taskAt(agent)).metadata.approvals).toMatchObject(RECORD);
    expect(ran).toEqual(RAN);
  });

  test("an answer at the top after one at the worker is told so, and changes nothing", async ({ rig, expect }) => {
    const { ran, top, worker, task, taskAt } = await asking(rig);
    await worker.as("lead").answer(await taskAt(worker), EDIT);
    expect(await top.as("deputy").answer(task, false)).toMatchObject({
      status: 409,
      error: { message: expect.stringContaining("already answered") },
    });
    expect((await top.as("engineer").waitFor(task.id, "completed")).metadata.approvals).toMatchObject(RECORD);
    expect(ran).toEqual(RAN);
  });

  test("of two answers at once at two levels, one is told that it lost", async ({ rig, expect }) => {
    const { ran, top, worker, task, taskAt } = await asking(rig);
    const below = await taskAt(worker);
    const [no, yes] = await Promise.all([
      top.as("deputy").answer(task, false),
      eventually(() => expect(top.logs.map(({ audit }) => audit)).toContain("verdict")).then(() =>
        worker.as("lead").answer(below, true),
      ),
    ]);
    const winner = yes.status === 200 ? "lead" : "deputy";
    expect([[yes.status, no.status].sort(), ran.length]).toEqual([[200, 409], winner === "lead" ? 1 : 0]);
    expect(top.logs.findLast(({ audit }) => audit === "verdict").approver).toBe(winner);
  });

  test("a cancel after an answer at the worker says what ran", async ({ rig, expect }) => {
    const { top, worker, task, taskAt } = await asking(rig);
    await worker.as("lead").reply(await taskAt(worker), { resume: EDIT });
    const metadata = (
      await top
        .as("engineer")
        .cancel(task.id)
        .catch(() => top.as("engineer").get(task.id))
    ).metadata;
    expect(metadata.approvals).toMatchObject(RECORD);
  });

  test("a supervisor that is no relay cannot vouch, and the question stays open until the worker has its answer", async ({
    rig,
    expect,
  }) => {
    const config = {
      auth: { ...AUTH, roles: { ...AUTH.roles, relay: [], "sre-lead": ["lead", "supervisor", "engineer"] } },
    };
    const { ran, top, worker, task, taskAt } = await asking(rig, { config });
    const open = await top.as("lead").reply(task, "yes");
    expect([open.state, open.statusText, open.metadata.approvals, ran]).toEqual([
      "input-required",
      expect.stringContaining('role "relay"'),
      undefined,
      [],
    ]);
    expect((await worker.as("engineer").answer(await taskAt(worker), true)).status).toBe(403);
    await worker.as("lead").answer(await taskAt(worker), true);
    const done = await top.as("engineer").waitFor(task.id, "completed");
    expect(done.metadata.approvals).toMatchObject([{ by: "lead", outcome: "succeeded" }]);
    expect(ran).toMatchObject([{ requester: "supervisor", approver: "lead" }]);
  });

  test("with no role, the worker records the person who answered, not its supervisor", async ({ rig, expect }) => {
    const { ran, top, worker, task, taskAt } = await asking(rig, { guard: {} });
    await top.as("engineer").reply(task, "yes");
    expect((await taskAt(worker)).metadata.approvals).toMatchObject([{ by: "engineer", requester: "engineer" }]);
    expect(ran).toMatchObject([{ approver: "engineer" }]);
  });
});

test.concurrent.for(DURABLE)(
  "an approval by role, two hops down, survives a kill of each process and runs once, on %s",
  async (type, { rig, expect, skip }) => {
    skip(needs(type).skip);
    let release = () => {};
    const released = new Promise((resolve) => {
      release = resolve;
    });
    const net = await startMockMcpServer({ set_tilt: ({ tilt }) => released.then(() => `tilt is ${tilt}`) });
    rig.defer(() => net.close());
    const main = await bundled(fileURLToPath(new URL("organisation-main.ts", import.meta.url)));
    const start = async (spec) => {
      const child = fork(main, { execArgv: [], env: {} });
      const closed = once(child, "close");
      const kill = () => child.kill("SIGKILL") && closed;
      rig.defer(kill);
      child.send(spec);
      const [url] = await once(child, "message");
      return { url, restart: async () => (await kill()) && start({ ...spec, port: Number(new URL(url).port) }) };
    };
    const member = (name, below) => start({ name, place: rig.place(type), port: 0, ...below });
    const worker = await member("Worker", { mcp: net.url });
    const middle = await member("Middle", { worker: worker.url });
    const top = await member("Top", { worker: middle.url });
    const as = (name) => callerAt(top.url, `${name}-token`);

    const task = await as("engineer").send("go");
    await worker.restart();
    const again = await top.restart();
    expect((await as("lead").answer(task, EDIT)).status).toBe(200);
    await eventually(() => expect(net.calls).toHaveLength(1));
    await middle.restart();
    await again.restart();
    release();
    const done = await as("engineer").waitFor(task.id, "completed");
    expect([done.text, done.metadata.approvals]).toMatchObject(["tilt is 2", RECORD]);
    expect(net.calls).toMatchObject([
      { args: { tilt: 2 }, meta: { "bradk/requester": "engineer", "bradk/approver": "lead" } },
    ]);
  },
);
