// A Mastra agent behind Mastra's Express adapter, which serves A2A at /api/a2a/<agent>.
import { Agent } from "@mastra/core/agent";
import { Mastra } from "@mastra/core/mastra";
import { createTool } from "@mastra/core/tools";
import { MastraServer } from "@mastra/express";
import { InMemoryTaskStore } from "@mastra/server/a2a/store";
import express from "express";
import { z } from "zod";
import { INSTRUCTIONS, TOOL } from "../task.js";

const draw = createTool({
  id: TOOL.name,
  description: TOOL.description,
  inputSchema: TOOL.schema(z),
  execute: async (input) => TOOL.draw(input),
});

const rng = new Agent({
  id: "rng",
  name: "RNG Agent",
  instructions: INSTRUCTIONS,
  model: { id: "local/scripted", url: process.env.BASE_URL, apiKey: process.env.OPENAI_API_KEY },
  tools: { [TOOL.name]: draw },
});

const app = express().use(express.json());
await new MastraServer({ app, mastra: new Mastra({ agents: { rng } }), taskStore: new InMemoryTaskStore() }).init();
app.listen(Number(process.env.PORT), "127.0.0.1");
