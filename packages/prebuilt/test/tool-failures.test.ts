import { BradkError, requireApproval } from "@bradk/core";
import { ScriptedModel } from "@bradk/testing";
import { expect, it } from "vitest";
import { z } from "zod";
import { Agent } from "../src/index.js";
import { call, calls, collect, compileNode, counted, loopOf, stateOf } from "./rig.js";

const broken = () => counted("read", () => Promise.reject(new Error("db-7 is down")));
const NO = [{ kind: "data", data: { resume: false } }];

it("gives a graph each call's outcome, those before a pause included", async () => {
  const toTaskResult = ({ response, outcomes }) =>
    response ? { taskStatus: "completed", content: "", data: outcomes } : { taskStatus: "working", content: "" };
  const state = stateOf({ outcomes: z.array(z.custom()).default([]) }, { toTaskResult });
  const read = broken();
  const tools = [read, counted("list"), requireApproval(counted("fix"))];
  const script = [calls(call("read"), call("list")), call("fix"), call("fix", { force: true }), "Done."];
  const { runner } = await loopOf(script, { state, tools, toolOutcomesKey: "outcomes" });
  await runner.run("Go", { threadId: "a" });
  await runner.run(NO, { threadId: "a" });
  expect((await runner.run("yes", { threadId: "a" })).parts[0].data).toEqual([
    { tool: "read", outcome: "failed", error: "Error: read failed: db-7 is down" },
    { tool: "list", outcome: "succeeded" },
    { tool: "fix", outcome: "refused", error: expect.any(String) },
    { tool: "fix", outcome: "succeeded" },
  ]);
  expect(read.calls).toHaveLength(1);
});

it("fails a run whose tools all failed, and shows neither their errors nor the model's answer", async () => {
  const script = [call("read"), call("invented"), "All is well."];
  const { runner } = await loopOf(script, { tools: [broken()], failIfAllToolsFail: true });
  const { tokens, result } = await collect(runner.stream("Go"));
  expect(result).toMatchObject({ taskStatus: "failed", error: { code: "tool_error" } });
  expect(result.content).toContain("(read, invented failed)");
  expect(result.content).not.toContain("db-7");
  expect(tokens).toEqual([]);
});

it.each([
  ["no tool was called", []],
  ["one call succeeded", [call("read"), call("list")]],
  ["a person refused the only call", [call("fix")]],
])("completes when %s", async (_when, replies) => {
  const agent = new Agent({
    llm: new ScriptedModel([...replies, "Done."]),
    tools: [broken(), counted("list"), requireApproval(counted("fix"))],
    config: { failIfAllToolsFail: true },
    callbacks: { onQuestion: () => false },
  });
  expect(await agent.run("Go")).toBe("Done.");
});

it("lets a node catch it, and take the same way after a pause", async () => {
  const model = new ScriptedModel([call("read"), "All is well."]);
  const agent = new Agent({ llm: model, tools: [broken()], config: { failIfAllToolsFail: true } });
  const page = requireApproval(counted("page"));
  const node = async ({ query }) => ({
    response: await agent.run(query).catch((error) => BradkError.is(error, "tool_error") && page.invoke({})),
  });
  const runner = await compileNode(stateOf(), () => node);
  await runner.run("Go", { threadId: "a" });
  expect((await runner.run("yes", { threadId: "a" })).content).toBe("page done");
  expect(model.requests).toHaveLength(2);
});
