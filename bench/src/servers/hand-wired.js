// What one writes without a kit: the A2A SDK's defaults on Express, LangChain's createAgent, and ChatOpenAI.
import { AgentCard, Artifact, TaskState } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { agentCardHandler, jsonRpcHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import { ChatOpenAI } from "@langchain/openai";
import express from "express";
import { createAgent, tool } from "langchain";
import { z } from "zod";
import { INSTRUCTIONS, TOOL } from "../task.js";

const agent = createAgent({
  model: new ChatOpenAI({ model: "scripted", configuration: { baseURL: process.env.BASE_URL } }),
  tools: [tool(TOOL.draw, { name: TOOL.name, description: TOOL.description, schema: TOOL.schema(z) })],
  systemPrompt: INSTRUCTIONS,
});

const card = AgentCard.fromJSON({
  name: "RNG Agent",
  version: "1.0.0",
  capabilities: { streaming: true },
  supportedInterfaces: [
    { url: `http://127.0.0.1:${process.env.PORT}`, protocolBinding: "JSONRPC", protocolVersion: "1.0" },
  ],
});

async function* tokens(input) {
  for await (const [message] of await agent.stream(input, { streamMode: "messages" })) {
    if (message.type === "ai" && message.content) yield message.content;
  }
}

async function* wholeAnswer(input) {
  yield (await agent.invoke(input)).messages.at(-1).content;
}

function handlerFor(answer) {
  const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), {
    async execute({ taskId, contextId, userMessage }, bus) {
      const status = (state) => ({ state, timestamp: new Date().toISOString() });
      const task = { id: taskId, contextId, artifacts: [], history: [userMessage] };
      bus.publish(AgentEvent.task({ ...task, status: status(TaskState.TASK_STATE_WORKING) }));
      let append = false;
      for await (const text of answer({ messages: [{ role: "user", content: userMessage.parts[0].content.value }] })) {
        const artifact = Artifact.fromJSON({ artifactId: "answer", parts: [{ text }] });
        bus.publish(AgentEvent.artifactUpdate({ taskId, contextId, artifact, append, lastChunk: false }));
        append = true;
      }
      bus.publish(AgentEvent.statusUpdate({ taskId, contextId, status: status(TaskState.TASK_STATE_COMPLETED) }));
      bus.finished();
    },
    async cancelTask() {},
  });
  return jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication });
}

express()
  .use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: async () => card }))
  // An executor is not told whether its caller streams, so the one that asks the model for no tokens has its own path.
  .use("/whole", handlerFor(wholeAnswer))
  .use("/", handlerFor(tokens))
  .listen(Number(process.env.PORT), "127.0.0.1");
