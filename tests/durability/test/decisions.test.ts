import { ask, requireApproval, step } from "@bradk/core";
import { ChatModelClient } from "@bradk/llm";
import { Agent } from "@bradk/prebuilt";
import { ScriptedModel, startMockAgent } from "@bradk/testing";
import { AIMessage } from "@langchain/core/messages";
import { RunnableLambda } from "@langchain/core/runnables";
import { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { describe, expect } from "vitest";
import { z } from "zod";
import { deployer, logging, oneNode, outcomes } from "./deployed.js";
import { test } from "./with-rig.js";

/** Graphs that call each of the tools once, with the cell "a". */
const CALLERS = {
  "an Agent": (tools) => {
    const toolCalls = tools.map(({ name }) => ({ name, args: { cell: "a" } }));
    return new Agent({
      tools,
      llm: new ScriptedModel(({ messages }) => (messages.at(-1).role === "tool" ? "Done" : { toolCalls })),
    });
  },
  "a ToolNode": (tools) => {
    const tool_calls = tools.map(({ name }) => ({ id: name, name, args: { cell: "a" } }));
    return new StateGraph(MessagesAnnotation)
      .addNode("plan", () => ({ messages: [new AIMessage({ content: "", tool_calls })] }))
      .addNode("tools", new ToolNode(tools))
      .addEdge(START, "plan")
      .addEdge("plan", "tools");
  },
  "a node's own code": (tools) =>
    oneNode(async () => {
      for (const each of tools) await each.invoke({ cell: "a" });
      return "Done";
    }),
};
const GUARDS = { removed: (each) => each, "no longer true": (each) => requireApproval(each, { when: () => false }) };

describe.for(Object.keys(CALLERS))("in %s", (caller) => {
  for (const [change, guard] of Object.entries(GUARDS)) {
    test.for([
      ["no", "yes", ["restart a"]],
      ["yes", "no", ["drain a"]],
    ])(
      `with the guards ${change} during the second question, %s and %s run only %j`,
      async ([first, second, ran], { rig }) => {
        const log = [];
        const tools = ["drain", "restart"].map((name) => logging(name, log));
        const deploy = deployer(rig, rig.place("sqlite"));
        const client = await deploy(CALLERS[caller](tools.map((each) => requireApproval(each))));
        const waiting = await client.reply(await client.send("go"), first);
        const done = await (await deploy(CALLERS[caller](tools.map(guard)))).reply(waiting, second);
        expect([done.state, log]).toEqual(["completed", ran]);
        expect(outcomes(done).toSorted()).toEqual(
          ["drain", "restart"].map((name) =>
            ran[0].startsWith(name) ? `${name} approved succeeded` : `${name} refused not-run`,
          ),
        );
      },
    );
  }

  test("a call that its guard let through is not asked about later", async ({ rig }) => {
    let strict = false;
    const tools = [requireApproval(logging("read", []), { when: () => strict }), requireApproval(logging("apply", []))];
    const client = await deployer(rig, rig.place("memory"))(CALLERS[caller](tools));
    const waiting = await client.send("go");
    strict = true;
    expect(outcomes(await client.reply(waiting, "yes"))).toEqual(["apply approved succeeded"]);
    expect((await client.get(waiting.id)).state).toBe("completed");
  });
});

test("code that would run an approved tool unguarded, with other arguments, leaves the task waiting", async ({
  rig,
}) => {
  const log = [];
  const apply = logging("apply", log);
  const deploy = deployer(rig, rig.place("sqlite"));
  const waiting = await (await deploy(oneNode(() => requireApproval(apply).invoke({ cell: "a" })))).send("go");
  const stuck = await (await deploy(oneNode(() => apply.invoke({ cell: "b" })))).reply(waiting, "yes");
  expect([stuck.state, stuck.statusText, log]).toEqual([
    "input-required",
    expect.stringContaining("other arguments"),
    [],
  ]);
});

test.for([
  ["in a step", (log) => step("charge", () => `${log.push("charged")}`)],
  ["in a tool", (log) => logging("charge", log).invoke({})],
  ["by answering", () => "Charged"],
  ["that has more words", () => "Charged", "No, thanks"],
])("code that no longer asks cannot override a no %s", async ([, charge, no = "no"], { rig }) => {
  const log = [];
  const deploy = deployer(rig, rig.place("sqlite"));
  const waiting = await (await deploy(oneNode(() => (ask("Charge?") === "yes" ? charge(log) : "Declined")))).send("go");
  const stuck = await (await deploy(oneNode(() => charge(log)))).reply(waiting, no);
  expect([stuck.state, stuck.statusText, log]).toEqual([
    "input-required",
    expect.stringContaining("no longer asks"),
    [],
  ]);
});

test("a runnable that was made a tool keeps its verdict when its guard is gone", async ({ rig }) => {
  const log = [];
  const apply = RunnableLambda.from(() => `${log.push("apply")}`).asTool({ name: "apply", schema: z.object({}) });
  const deploy = deployer(rig, rig.place("sqlite"));
  const waiting = await (await deploy(oneNode(() => requireApproval(apply).invoke({})))).send("go");
  const done = await (await deploy(oneNode(() => apply.invoke({})))).reply(waiting, "no");
  expect([outcomes(done), log]).toEqual([["apply refused not-run"], []]);
});

describe("a draft that was approved is the one that is sent", () => {
  const DRAFTERS = {
    "the instructions": (chatModel, edit) => () =>
      new ChatModelClient({ chatModel, systemInstructions: `Write${edit}` }).invoke("Hi"),
    "the message": (chatModel, edit) => () => new ChatModelClient({ chatModel }).invoke(`Write${edit}`),
    "a plain LangChain model's prompt": (chatModel, edit) => () => chatModel.invoke(`Write${edit}`),
    "an Agent's instructions": (llm, edit) => async () => ({
      text: await new Agent({ llm, instructions: `Write${edit}` }).run("Hi"),
    }),
    "the messages of a batch": (chatModel, edit) => async () => {
      const replies = await new ChatModelClient({ chatModel }).batch([`Write${edit}`, "Unchanged", `More${edit}`]);
      return { text: replies.map(({ text }) => text).join() };
    },
  };

  test.for(Object.keys(DRAFTERS))("when %s changed in between", async (what, { rig }) => {
    let drafts = 0;
    const model = new ScriptedModel(() => `Draft ${++drafts}`);
    const graph = (edit) =>
      oneNode(async () => {
        const { text } = await DRAFTERS[what](model, edit)();
        ask(`Send ${text}?`);
        return `${text}, then ${(await new ChatModelClient({ chatModel: model }).invoke("Thank them")).text}`;
      });
    const deploy = deployer(rig, rig.place("sqlite"));
    const waiting = await (await deploy(graph(""))).send("go");
    const before = drafts;
    const done = await (await deploy(graph(" briefly"))).reply(waiting, "yes");
    expect(done.text).toBe(`${waiting.statusText.slice("Send ".length, -1)}, then Draft ${before + 1}`);
  });

  test("also after a finished step that had asked something", async ({ rig }) => {
    const client = new ChatModelClient({ chatModel: new ScriptedModel(({ messages }) => `About ${messages[0].text}`) });
    const graph = (prompt) =>
      oneNode(async () => {
        await step("topic", () => ask("Topic?"));
        const { text } = await client.invoke(prompt);
        return ask("Send?") && text;
      });
    const deploy = deployer(rig, rig.place("sqlite"));
    const first = await deploy(graph("this"));
    const waiting = await first.reply(await first.send("go"), "cells");
    expect((await (await deploy(graph("that"))).reply(waiting, "yes")).text).toBe("About this");
  });

  test("and a call that comes after the question never takes the place of one that is gone", async ({ rig }) => {
    const client = new ChatModelClient({ chatModel: new ScriptedModel(({ messages }) => `About ${messages[0].text}`) });
    const deploy = deployer(rig, rig.place("sqlite"));
    const waiting = await (await deploy(oneNode(async () => (await client.invoke("before")) && ask("Go?")))).send("go");
    const done = await (await deploy(oneNode(async () => ask("Go?") && (await client.invoke("after")).text))).reply(
      waiting,
      "yes",
    );
    expect(done.text).toBe("About after");
  });
});

test("a worker is not asked twice when the message to it has changed in between", async ({ rig }) => {
  await using worker = await startMockAgent(({ text }) => `Did ${text}`);
  const deploy = deployer(rig, rig.place("sqlite"), { remoteAgents: [{ name: "worker", url: worker.url }] });
  const graph = (message) =>
    oneNode(async (_state, config) => `${(await config.remoteAgent("worker").call(message)).content} ${ask("Fine?")}`);
  const waiting = await (await deploy(graph("this"))).send("go");
  expect((await (await deploy(graph("this, please"))).reply(waiting, "yes")).text).toBe("Did this yes");
});
