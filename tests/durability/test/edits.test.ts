import { Agent } from "@bradk/prebuilt";
import { ScriptedModel } from "@bradk/testing";
import { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { describe } from "vitest";
import { serve, setTilt, tilting } from "./organisation.js";
import { test } from "./with-rig.js";

const MEMORY = { type: "memory" };
const EDITABLE = { by: "sre-lead", editable: true };
const edit = (args) => ({ approved: true, arguments: args });

/** Calls the tool, and then answers with what it was told. */
const model = () =>
  new ScriptedModel(({ messages }) =>
    messages.at(-1).role === "tool" ? messages.at(-1).text : { toolCalls: [{ name: "set_tilt", args: { tilt: 4 } }] },
  );

const LOOPS = {
  "bradk's loop": (tools) => new Agent({ llm: model(), tools }),
  "a ToolNode": (tools) =>
    new StateGraph(MessagesAnnotation)
      .addNode("model", async ({ messages }) => ({ messages: [await model().bindTools(tools).invoke(messages)] }))
      .addNode("tools", new ToolNode(tools))
      .addEdge(START, "model")
      .addConditionalEdges("model", toolsCondition)
      .addEdge("tools", "model"),
};

describe.concurrent.for(Object.keys(LOOPS))("in %s", (loop) => {
  test("a bad edit leaves the question open; a good one runs, is recorded, and the model is told", async ({
    rig,
    expect,
  }) => {
    const ran = [];
    const agent = await serve(rig, MEMORY, LOOPS[loop]([setTilt(ran, EDITABLE)]));
    const [engineer, lead] = [agent.as("engineer"), agent.as("lead")];
    const task = await engineer.send("go");
    expect((await lead.inbox())[0].question.approval).toMatchObject({ editable: true, schema: { required: ["tilt"] } });
    const bad = [
      [edit({ tilt: 99 }), 'at "tilt"'],
      [edit({ tilt: 1, nite: "x" }), 'at "nite"'],
      [edit({ tilt: 13 }), "tilt: is not allowed"],
      [edit([1]), "neither an approval nor a refusal"],
      [{ approved: true, args: { tilt: 1 } }, "neither an approval nor a refusal"],
    ];
    for (const [resume, problem] of bad) {
      expect(await lead.answer(task, resume)).toMatchObject({
        status: 400,
        error: { message: expect.stringContaining(problem) },
      });
      const open = await lead.reply(task, { resume });
      expect([open.question.id, open.metadata.approvals, open.statusText]).toEqual([
        task.question.id,
        undefined,
        expect.stringContaining(problem),
      ]);
    }
    const done = await lead.reply(task, { resume: edit({ tilt: 2 }) });
    expect(done.text).toBe(
      'The approver changed the arguments, so the call ran with {"tilt":2} in place of yours.\n\ntilt is 2',
    );
    expect(ran).toMatchObject([{ args: { tilt: 2, note: "" }, approver: "lead" }]);
    expect(done.metadata.approvals).toMatchObject([
      { arguments: { tilt: 2 }, proposed_arguments: { tilt: 4 }, by: "lead", outcome: "succeeded" },
    ]);
  });

  test("an edit is refused unless it is allowed, and the model sees a refusal's reason", async ({ rig, expect }) => {
    const ran = [];
    const agent = await serve(rig, MEMORY, LOOPS[loop]([setTilt(ran)]));
    const task = await agent.as("engineer").send("go");
    expect((await agent.as("lead").answer(task, edit({ tilt: 2 }))).error.message).toContain("cannot be changed");
    const done = await agent.as("lead").reply(task, { resume: { approved: false, reason: "Not before midnight" } });
    expect([done.text, ran]).toEqual([expect.stringContaining("(Not before midnight)"), []]);
  });
});

test("code that calls the tool gets its result as it is", async ({ rig, expect }) => {
  const agent = await serve(rig, MEMORY, tilting([], EDITABLE));
  const task = await agent.as("engineer").send("go");
  expect((await agent.as("lead").reply(task, { resume: edit({ tilt: 2 }) })).text).toBe("tilt is 2");
});
