// Mastra: an Agent behind its Express adapter, and A2AAgent. Its model is the test's scripted one.
import { randomUUID } from "node:crypto";
import { A2AAgent } from "@mastra/core/a2a";
import { Agent } from "@mastra/core/agent";
import { Mastra } from "@mastra/core/mastra";
import { InMemoryStore } from "@mastra/core/storage";
import { createTool } from "@mastra/core/tools";
import { MastraServer } from "@mastra/express";
import { InMemoryTaskStore } from "@mastra/server/a2a/store";
import { z } from "zod";
import { serve } from "./serve.js";

const askName = createTool({
  id: "ask_name",
  description: "Asks the caller's name.",
  inputSchema: z.object({}),
  execute: async (_input, { agent }) => agent.resumeData ?? agent.suspend({ message: "Who are you?" }),
});

const theirs = new Agent({
  id: "theirs",
  name: "theirs",
  instructions: "Answer.",
  model: { id: "local/scripted", url: process.env.BASE_URL, apiKey: "scripted" },
  tools: { ask_name: askName },
});

async function call({ url, texts, protocolVersion, streams }) {
  const remote = new A2AAgent({ url, protocolVersion });
  const options = { runId: randomUUID() };
  const replies = [];
  let result;
  for (const text of texts) {
    const [start, resume] = streams ? ["stream", "resumeStream"] : ["generate", "resumeGenerate"];
    const output = await remote[result?.suspendPayload ? resume : start](text, options);
    result = streams ? await output.getResult() : output;
    replies.push([result.text || result.suspendPayload.task.status.message.parts[0].text]);
  }
  return replies;
}

const mastra = new Mastra({ agents: { theirs }, storage: new InMemoryStore() });
await serve((app) => new MastraServer({ app, mastra, taskStore: new InMemoryTaskStore() }).init(), call);
