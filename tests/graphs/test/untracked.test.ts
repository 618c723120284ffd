import { ask, fromLangGraph } from "@bradk/core";
import { ScriptedModel } from "@bradk/testing";
import { AIMessage, ToolMessage } from "@langchain/core/messages";
import { Command, MessagesValue, Send, START, StateGraph, StateSchema, UntrackedValue } from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { createAgent, toolStrategy } from "langchain";
import { expect } from "vitest";
import { z } from "zod";
import { cellTool, DURABLE, everythingIn, needs, runnerOf, serve, test, thread } from "./rig.js";

test.for(DURABLE)("an untracked value is nowhere in %s, however it travels", async (type, { rig, skip }) => {
  skip(needs(type).skip);
  const seen = [];
  const renew = cellTool("renew", (_args, { toolCall }) => {
    const messages = [new ToolMessage({ content: "renewed", tool_call_id: toolCall.id })];
    return new Command({ update: { session: "hush-tool", messages } });
  });
  const inner = new StateGraph(new StateSchema({ messages: MessagesValue, own: new UntrackedValue() }))
    .addNode("inside", () => ({ own: "hush-inner" }))
    .addEdge(START, "inside");
  const call = new AIMessage({ content: "", tool_calls: [{ id: "1", name: "renew", args: { cell: 1 } }] });
  const graph = new StateGraph(new StateSchema({ messages: MessagesValue, session: new UntrackedValue() }))
    .addNode("first", ({ session }) => seen.push(session) && { session: "hush-node", messages: [call] })
    .addNode("inner", inner.compile())
    .addNode("tools", new ToolNode([renew]))
    .addNode("fan", (state) => new Command({ goto: new Send("last", state) }), { ends: ["last"] })
    .addNode("last", ({ session }) => {
      seen.push(session);
      return { session: "hush-last", messages: [new AIMessage(ask("Go on?"))] };
    })
    .addEdge(START, "first")
    .addEdge("first", "inner")
    .addEdge("inner", "tools")
    .addEdge("tools", "fan");
  const served = fromLangGraph(graph, {
    input: (query) => ({ messages: [query], session: { token: "hush-input", close() {} } }),
    output: ({ messages, session }) => `${messages.at(-1).text} ${session.length}`,
  });
  const place = rig.place(type);
  const engineer = (await serve(rig, place, served, { checkpoints: true, history: { content: true } })).as("engineer");
  const asked = await engineer.send("go");
  const whileOpen = await everythingIn(rig, place);
  expect((await engineer.reply(asked, "yes")).text).toBe("yes 9");
  expect(seen).toEqual([expect.objectContaining({ token: "hush-input" }), "hush-tool", undefined]);
  for (const stored of [whileOpen, await everythingIn(rig, place), JSON.stringify(await engineer.timeline(asked))]) {
    expect(stored).toContain("renewed");
    expect(stored.match(/.{0,80}hush-\w+/g)).toBeNull();
  }
});

test("an agent's structured response that a graph sends on lasts over a pause", async () => {
  const model = new ScriptedModel(({ tools }) => ({ toolCalls: [{ name: tools[0].name, args: { cell: 7 } }] }));
  const agent = createAgent({ model, responseFormat: toolStrategy(z.object({ cell: z.int() })) });
  const graph = new StateGraph(new StateSchema({ messages: MessagesValue }))
    .addNode("find", async (state) => new Command({ goto: new Send("say", await agent.invoke(state)) }), {
      ends: ["say"],
    })
    .addNode("say", ({ structuredResponse }) => ({
      messages: [new AIMessage(`${ask("Go on?")} ${structuredResponse.cell}`)],
    }))
    .addEdge(START, "find");
  const runner = await runnerOf(graph);
  await runner.run("go", thread);
  expect((await runner.run("yes", thread)).content).toBe("yes 7");
});
