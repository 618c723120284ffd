import { ask, requireApproval } from "@bradk/core";
import { Agent, agentTools } from "@bradk/prebuilt";
import { ScriptedModel, startMockAgent } from "@bradk/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { PAGES } from "./pages.js";
import { AUTH, graphOf, powerAgent, serve } from "./rig.js";

const guarded = (options) => powerAgent((tool) => requireApproval(tool, options));

describe.each(PAGES)("%s", (_name, open) => {
  test("each call of a round is approved or refused, and shows once", async () => {
    const { graph, ran } = guarded();
    const page = open((await serve(graph)).url);
    await page.say("41 42 43");
    expect(page.question()).toMatchObject({
      can_answer: true,
      approval: { tool: "set_power", arguments: { dbm: 41 } },
    });
    for (const approved of [true, false, true]) {
      expect(ran).toEqual([]);
      await page.decide(approved);
    }
    expect(ran).toEqual([41, 43]);
    expect(page.calls()).toMatchObject([
      { input: { dbm: 41 }, outcome: "succeeded" },
      { input: { dbm: 42 }, outcome: "refused" },
      { input: { dbm: 43 }, outcome: "succeeded" },
    ]);
    expect([page.texts(), page.error()]).toEqual([["Done."], undefined]);
    expect(page.everything()).not.toContain("private");
  });

  test("an edit that does not fit is asked again, and one that fits runs", async () => {
    const { graph, ran } = guarded({ editable: true });
    const page = open((await serve(graph, { history: { content: true } })).url);
    await page.say("41");
    await page.decide(true, { dbm: 99 });
    expect(page.question().problem).toMatch(/do not fit set_power/);
    await page.decide(true, { dbm: 30 });
    expect(ran).toEqual([30]);
    expect(page.calls()).toEqual([
      { name: "set_power", input: { dbm: 30 }, outcome: "succeeded", output: "private result 30" },
    ]);
  });

  test("a call that is not editable does not run with an edit", async () => {
    const { graph, ran } = guarded();
    const page = open((await serve(graph)).url);
    await page.say("41");
    await page.decide(true, { dbm: 30 });
    expect([page.question().problem, ran]).toEqual([expect.stringContaining("cannot be changed"), []]);
  });

  test("the next message answers a question", async () => {
    const graph = graphOf(async () => `Cell ${await ask("Which cell?", { schema: z.number() })}.`);
    const page = open((await serve(graph)).url);
    await page.say("Go.");
    expect(page.question()).toMatchObject({ text: "Which cell?", response_schema: { type: "number" } });
    await page.say("7");
    expect(page.texts()).toEqual(["Which cell?", "Cell 7."]);
  });

  test("a question for a role is not the requester's to answer, who comes back for the result", async () => {
    const { graph, ran } = guarded({ by: "sre-lead" });
    const { url, call } = await serve(graph, { auth: AUTH });
    const page = open(url);
    await page.say("41");
    expect(page.question()).toMatchObject({ by: "sre-lead", can_answer: false });
    await page.comeBack();
    expect([page.error(), page.calls()]).toEqual([undefined, [{ name: "set_power", input: { dbm: 41 } }]]);

    const [{ task_id, question }] = (await call("/bradk/inbox", { as: "lead" })).json.items;
    expect(ran).toEqual([]);
    await call(`/bradk/tasks/${task_id}/answer`, { as: "lead", body: { question_id: question.id, resume: true } });
    await page.comeBack();
    expect([page.texts(), page.calls()]).toMatchObject([["Done."], [{ outcome: "succeeded" }]]);

    await page.say("42");
    await page.say("yes");
    expect([page.error(), ran]).toEqual([expect.stringContaining("for someone with the role"), [41]]);
  });

  test("a worker's approval is asked through its supervisor", async () => {
    const { graph, ran } = guarded();
    const worker = await serve(graph);
    const llm = new ScriptedModel(({ messages, tools }) =>
      messages.at(-1).role === "user" ? { toolCalls: [{ name: tools[0].name, args: { query: "41" } }] } : "Passed on.",
    );
    const settings = { "remote-agents": [{ name: "radio", url: worker.url }] };
    const page = open((await serve((config) => new Agent({ llm, tools: () => agentTools(config) }), settings)).url);
    await page.say("Go.");
    await page.decide(true);
    expect([ran, page.texts()]).toEqual([[41], ["Passed on."]]);
    expect(page.calls()).toMatchObject([{ outcome: "succeeded" }, { name: "set_power", outcome: "succeeded" }]);
  });

  test("a worker's call for a sign-in is shown, and the task goes on after it", async () => {
    const worker = await startMockAgent(({ taskId }) =>
      taskId ? "Welcome." : [{ state: "auth-required", text: "Sign in first." }],
    );
    onTestFinished(() => worker.close());
    const graph = (config) => graphOf(async () => (await config.remoteAgent("radio").call("Go.")).content);
    const page = open((await serve(graph, { "remote-agents": [{ name: "radio", url: worker.url }] })).url);
    await page.say("Go.");
    expect([page.summary().state, page.question().text]).toEqual(["auth-required", expect.stringContaining("Sign in")]);
    await page.say("Done.");
    expect(page.texts().at(-1)).toBe("Welcome.");
  });
});
