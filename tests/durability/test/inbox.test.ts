import { ask } from "@bradk/core";
import { startMockAgent } from "@bradk/testing";
import { interrupt } from "@langchain/langgraph";
import { describe } from "vitest";
import { oneNode } from "./deployed.js";
import { AUTH, eventually, serve, serveAbove, tilting } from "./organisation.js";
import { DURABLE, needs, STORES, test } from "./with-rig.js";

describe.concurrent.for(STORES)("on %s", (type) => {
  test(
    "the inbox has the questions of all the caller's roles and its own, a page at a time",
    needs(type),
    async ({ rig, expect }) => {
      const graph = oneNode(({ query }) =>
        ask(query, { by: query.startsWith("own") ? undefined : query.split(" ")[0] }),
      );
      const auth = { ...AUTH, roles: { a: ["lead"], b: ["lead", "engineer"] } };
      const agent = await serve(rig, rig.place(type), graph, { auth });
      const long = `a ${"x".repeat(20_000)}`;
      for (const text of ["a 1", "b 2", "c 3", "own 4", long]) await agent.as("engineer").send(text);
      for (const text of ["own 5", "a 6", "b 7", "b 8", "b 9"]) await agent.as("lead").send(text);
      const texts = [];
      for (let next = ""; next !== undefined; ) {
        const page = await agent.as("lead").read(`inbox?limit=2&next=${next}`);
        expect(page.items.length).toBeLessThanOrEqual(2);
        texts.push(...page.items.map(({ question }) => question.text));
        next = page.next;
      }
      expect(texts.sort()).toEqual(["a 1", long, "b 2", "own 5"]);
      expect((await agent.as("engineer").inbox()).at(-1)).toMatchObject({
        requester: "engineer",
        question: { text: "own 4", id: expect.any(String) },
      });
      expect(await agent.as("lead").read("inbox?next=x")).toMatchObject({
        status: 400,
        error: { code: "invalid_input" },
      });

      const list = async (name, query) => (await agent.as(name).read(`tasks?${query}`)).items.length;
      expect([
        await list("lead", "state=&caller="),
        await list("lead", "caller=engineer"),
        await list("lead", "state=failed"),
      ]).toEqual([5, 0, 0]);
    },
  );

  test("two answers at once give one verdict, and the loser is told", needs(type), async ({ rig, expect }) => {
    const ran = [];
    const place = rig.place(type);
    const agent = await serve(rig, place, tilting(ran));
    const other = type === "postgres" ? await serve(rig, place, tilting(ran)) : agent;
    const task = await agent.as("engineer").send("go");
    const [yes, no] = await Promise.all([agent.as("lead").answer(task, true), other.as("deputy").answer(task, false)]);
    const [winner, loser] = yes.status === 200 ? ["lead", no] : ["deputy", yes];
    expect([yes.status, no.status].sort()).toEqual([200, 409]);
    expect(loser.error.message).toContain(`already answered by ${winner}`);
    const { metadata } = await agent.as("engineer").waitFor(task.id, "completed");
    expect([metadata.approvals.map(({ by }) => by), ran.length]).toEqual([[winner], winner === "lead" ? 1 : 0]);
    expect(await agent.as("lead").inbox()).toEqual([]);
  });

  test("an approver's resend joins its first sending", needs(type), async ({ rig, expect }) => {
    const ran = [];
    const agent = await serve(rig, rig.place(type), tilting(ran));
    const messageId = "the-same-id-for-both-callers";
    const task = await agent.as("engineer").send("go", { messageId });
    for (const _try of [1, 2])
      expect((await agent.as("lead").reply(task, "yes", { messageId })).text).toBe("tilt is 4");
    await expect(agent.as("stranger").reply(task, "yes", { messageId })).rejects.toThrow("not found");
    const own = await agent.as("stranger").send("go", { messageId });
    for (const id of [task.id, `${own.id}-none`])
      await expect(agent.as("stranger").send("yes", { taskId: id, messageId })).rejects.toThrow("not found");
    expect(ran).toHaveLength(1);
  });
});

test.concurrent.for(DURABLE)(
  "onQuestion is called until it succeeds, also after a restart, on %s",
  async (type, { rig, expect, skip }) => {
    skip(needs(type).skip);
    const heard = [];
    const onQuestion = (asked) => {
      if (heard.push(asked) === 1) throw new Error("The pager is down.");
    };
    const before = await serve(rig, rig.place(type), tilting([]), {}, { onQuestion });
    const task = await before.as("engineer").send("go");
    await eventually(() => expect(heard).toHaveLength(1));
    const agent = await before.restart();
    await eventually(() => expect(heard).toHaveLength(2));
    const question = { id: task.question.id, text: task.question.text, by: "sre-lead" };
    expect(heard[1]).toMatchObject({ taskId: task.id, requester: "engineer", question, expiresAt: expect.any(Date) });
    await agent.as("lead").reply(await agent.as("lead").reply(task, "perhaps"), "yes");
    expect(heard).toHaveLength(2);
  },
);

test("the audit trail has one line for each refused credential, question, verdict and action, and no secret", async ({
  rig,
  expect,
}) => {
  const agent = await serve(rig, { type: "memory" }, tilting([], { by: "sre-lead", editable: true }));
  await agent.as("wrong-secret").inbox();
  const task = await agent.as("engineer").send("go");
  await agent.as("engineer").answer(task, true);
  await agent.as("lead").reply(task, { resume: { approved: true, arguments: { tilt: 2, note: "hunter2" } } });
  await agent.as("ops").cancel((await agent.as("engineer").send("go")).id);
  const lines = agent.logs.filter(({ audit }) => audit);
  const common = { taskId: task.id, requester: "engineer", tool: "set_tilt" };
  expect(lines).toMatchObject([
    { audit: "credential", outcome: "refused", reason: "unknown" },
    { audit: "question", ...common, role: "sre-lead", outcome: "asked" },
    { audit: "answer", taskId: task.id, caller: "engineer", outcome: "denied" },
    { audit: "verdict", ...common, approver: "lead", edited: true, outcome: "approved" },
    { audit: "action", ...common, approver: "lead", outcome: "succeeded" },
    { audit: "question" },
    { audit: "verdict", approver: null, outcome: "canceled" },
  ]);
  expect(JSON.stringify(lines)).not.toMatch(/wrong-secret|-token|hunter2/);
});

test.concurrent("a late reply to one task's question does not answer the same question of the next", async ({
  rig,
  expect,
}) => {
  const memory = { type: "memory" };
  const foreign = await startMockAgent(({ taskId }) => (taskId ? "Done." : [{ state: "input-required", text: "Go?" }]));
  rig.defer(() => foreign.close());
  const graphs = [tilting([], {}), oneNode(() => ask("Go?")), oneNode(() => interrupt("Go?"))];
  const agents = [...graphs.map((graph) => serve(rig, memory, graph)), serveAbove(rig, memory, foreign)];
  for (const agent of await Promise.all(agents)) {
    const engineer = agent.as("engineer");
    const first = await engineer.send("go");
    await engineer.reply(first, "no");
    await engineer.send("go", { contextId: first.contextId });
    const late = { contextId: first.contextId, metadata: { interrupt: { id: first.question.id } } };
    await expect(engineer.send("yes", late)).rejects.toThrow("not for the question that is open");
  }
});
