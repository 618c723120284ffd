// A Google ADK agent behind toA2a(). GOOGLE_GEMINI_BASE_URL points its Gemini client at the scripted model.
import { FunctionTool, Gemini, LlmAgent, toA2a } from "@google/adk";
import { z } from "zod";
import { INSTRUCTIONS, TOOL } from "../task.js";

const port = Number(process.env.PORT);
const draw = new FunctionTool({
  name: TOOL.name,
  description: TOOL.description,
  parameters: TOOL.schema(z),
  execute: TOOL.draw,
});

const agent = new LlmAgent({
  name: "rng_agent",
  model: new Gemini({ model: "gemini-2.5-flash", apiKey: "scripted-model" }),
  instruction: INSTRUCTIONS,
  tools: [draw],
});

const app = await toA2a(agent, { host: "127.0.0.1", port, allowUnauthenticated: true });
app.listen(port, "127.0.0.1");
