import { setTimeout as delay } from "node:timers/promises";
import { ask, currentRun, requireApproval } from "@bradk/core";
import { ScriptedModel } from "@bradk/testing";
import { createAgent, humanInTheLoopMiddleware, toolRetryMiddleware } from "langchain";
import { describe, expect } from "vitest";
import { cellTool, DURABLE, data, MEMORY, needs, runnerOf, serve, serveAbove, test, thread } from "./rig.js";

/** An agent that calls `reset` for each cell in one reply, and answers with the results. */
function resetting(cells, work, { rule = true, more = [], wrap = (tool) => tool, ...options } = {}) {
  const model = new ScriptedModel(({ messages }) => {
    const results = messages.filter(({ role }) => role === "tool");
    if (results.length > 0)
      return results
        .map(({ text }) => text)
        .sort()
        .join("|");
    return { toolCalls: cells.map((cell) => ({ name: "reset", args: { cell } })) };
  });
  const reset = cellTool("reset", async ({ cell }) => (await work(cell)) && `reset ${cell}`);
  const middleware = [humanInTheLoopMiddleware({ interruptOn: { reset: rule }, ...options }), ...more];
  return createAgent({ model, tools: [wrap(reset)], middleware });
}

async function talk(agent, ...replies) {
  const runner = await runnerOf(agent);
  let result = await runner.run("go", thread);
  for (const reply of replies)
    result = await runner.run(typeof reply === "string" ? reply : data({ resume: reply }), thread);
  return result;
}

const recordOf = ({ metadata }) =>
  metadata.approvals.map((each) => [each.arguments.cell, each.verdict, each.by, each.outcome]);

describe.for(["batched", "per_call"])("in the mode %s", (interruptMode) => {
  test.for(DURABLE)("each call is an approval of its own, over restarts on %s", async (type, { rig, skip }) => {
    skip(needs(type).skip);
    const ran = [];
    const work = (cell) => ran.push([cell, currentRun().approver]);
    let agent = await serve(rig, rig.place(type), resetting([1, 2, 3], work, { interruptMode }));
    const engineer = agent.as("engineer");
    let task = await engineer.send("go");
    expect((await engineer.inbox())[0].question).toMatchObject({
      text: 'Approve reset with arguments {"cell":1}? Answer yes or no.',
      approval: { tool: "reset", arguments: { cell: 1 }, editable: true, schema: { required: ["cell"] } },
    });
    expect((await engineer.answer(task, "yes, but later")).status).toBe(400);
    expect((await engineer.answer(task, { approved: true, arguments: { cell: "x" } })).status).toBe(400);
    task = await engineer.reply(task, "yes");
    agent = await agent.restart();
    task = await engineer.reply(task, { resume: { approved: false, reason: "busy" } });
    task = await engineer.reply(task, { resume: { approved: true, arguments: { cell: 9 } } });
    expect(task.text).toContain("The user refused this call of reset (busy)");
    expect(ran).toEqual([
      [1, "engineer"],
      [9, "engineer"],
    ]);
    expect(recordOf(task)).toEqual([
      [1, "approved", "engineer", "succeeded"],
      [2, "refused", "engineer", "not-run"],
      [9, "approved", "engineer", "succeeded"],
    ]);
    expect(task.metadata.approvals[2].proposed_arguments).toEqual({ cell: 3 });
    expect(agent.logs.filter(({ msg }) => msg?.includes("unused"))).toEqual([]);
  });

  test("a decision that the middleware does not allow leaves the question open", async () => {
    const rule = { allowedDecisions: ["approve"], description: "This drops calls." };
    const agent = resetting([1], () => true, { interruptMode, rule });
    expect((await talk(agent, "no")).content).toMatch(
      /^The decision on reset must be one of: approve\..*\nThis drops calls.\nApprove/,
    );
    expect((await talk(agent, { approved: true, arguments: { cell: 2 } })).content).toContain("cannot be changed");
    expect((await talk(agent, "no", "yes")).content).toBe("reset 1");
  });

  test("a call that a person can only answer is a plain question", async () => {
    const agent = resetting([1], () => expect.unreachable(), {
      interruptMode,
      rule: { allowedDecisions: ["respond"] },
    });
    expect((await talk(agent)).question.approval).toBeUndefined();
    expect((await talk(agent, "Done by hand.")).content).toBe("Done by hand.");
  });
});

test("a supervisor's caller answers, and has the record", async ({ rig }) => {
  const ran = [];
  const worker = await serve(
    rig,
    MEMORY,
    resetting([1, 2], (cell) => ran.push(cell)),
  );
  const engineer = (await serveAbove(rig, MEMORY, worker)).as("engineer");
  const task = await engineer.reply(await engineer.reply(await engineer.send("go"), "no"), "yes");
  expect([task.state, ran]).toEqual(["completed", [2]]);
  expect(recordOf(task)).toEqual([
    [1, "refused", "engineer", "not-run"],
    [2, "approved", "engineer", "succeeded"],
  ]);
});

test("LangChain's own list of decisions answers all the calls at once", async ({ rig }) => {
  const engineer = (
    await serve(
      rig,
      MEMORY,
      resetting([1, 2, 3], () => true),
    )
  ).as("engineer");
  const asked = await engineer.send("go");
  const edit = (name, cell) => ({ type: "edit", editedAction: { name, args: { cell } } });
  const first = [{ type: "respond", message: "By hand." }, { type: "approve" }];
  for (const decisions of [first, [...first, edit("wipe", 9)]])
    expect((await engineer.answer(asked, { decisions })).status).toBe(400);
  const task = await engineer.reply(asked, { resume: { decisions: [...first, edit("reset", 9)] } });
  expect(task.text).toBe("By hand.|reset 2|reset 9");
  expect(recordOf(task)).toEqual([
    [1, "refused", "engineer", "not-run"],
    [2, "approved", "engineer", "succeeded"],
    [9, "approved", "engineer", "succeeded"],
  ]);
});

test("approved calls run one at a time, wait for one that asks, and stop at a failure", async () => {
  const events = [];
  const work = async (cell) => {
    if (cell === 1) events.push(ask("Sure?"));
    await delay(cell === 1 ? 20 : 0);
    if (cell === 2) throw new Error("jammed");
    return events.push(cell);
  };
  const { content } = await talk(resetting([1, 2, 3], work), "yes", "yes", "yes", "sure");
  expect(events).toEqual(["sure", 1]);
  expect(content).toContain("reset was not run, because the approved call of reset before it failed.");
});

test("a call that a stop cut short is asked about again", async ({ rig }) => {
  let starts = 0;
  const work = () => ++starts > 1 || new Promise(() => {});
  const agent = await serve(rig, rig.place("sqlite"), resetting([1], work));
  const engineer = agent.as("engineer");
  const task = await engineer.reply(await engineer.send("go"), "yes", { blocking: false });
  await expect.poll(() => starts).toBe(1);
  await agent.restart();
  const again = await engineer.waitFor(task.id, "input-required");
  expect([again.statusText, starts]).toEqual([expect.stringContaining("may or may not have taken effect"), 1]);
  expect((await engineer.reply(again, "yes")).text).toBe("reset 1");
});

test("the record has the outcome of a middleware's last try", async ({ rig }) => {
  let tries = 0;
  const work = () => ++tries > 1 || Promise.reject(new Error("jammed"));
  const more = [toolRetryMiddleware({ initialDelayMs: 0 })];
  const engineer = (await serve(rig, MEMORY, resetting([1], work, { more }))).as("engineer");
  const task = await engineer.reply(await engineer.send("go"), "yes");
  expect([task.text, recordOf(task)]).toEqual(["reset 1", [[1, "approved", "engineer", "succeeded"]]]);
});

test("the middleware's yes does not stand in for a role's", async ({ rig }) => {
  const wrap = (tool) => requireApproval(tool, { by: "sre-lead" });
  const agent = await serve(
    rig,
    MEMORY,
    resetting([1], () => true, { wrap }),
  );
  const engineer = agent.as("engineer");
  const task = await agent.as("lead").reply(await engineer.reply(await engineer.send("go"), "yes"), "yes");
  expect(recordOf(task)).toEqual([
    [1, "approved", "engineer", "succeeded"],
    [1, "approved", "lead", "succeeded"],
  ]);
});

test("a refused call does not run when a deploy asks about another in its place", async ({ rig }) => {
  const ran = [];
  const askingAbout = (cell) => {
    const rule = { allowedDecisions: ["approve", "reject"], when: ({ toolCall }) => toolCall.args.cell === cell };
    return resetting([1, 2], (each) => ran.push(each), { rule });
  };
  const agent = await serve(rig, rig.place("sqlite"), askingAbout(1));
  const asked = await agent.as("engineer").send("go");
  await agent.restart(askingAbout(2));
  expect([(await agent.as("engineer").reply(asked, "no")).state, ran]).toEqual(["completed", []]);
});
