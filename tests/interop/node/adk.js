// Google ADK for JavaScript: an LlmAgent behind toA2a(), and RemoteA2AAgent.
import {
  BaseLlm,
  FunctionTool,
  InMemoryRunner,
  LlmAgent,
  LongRunningFunctionTool,
  RemoteA2AAgent,
  toA2a,
} from "@google/adk";
import { ORIGIN, PORT, reversed, serve } from "./serve.js";

function replyTo(parts) {
  const picture = parts.find((part) => part.inlineData)?.inlineData;
  if (picture) return [{ text: "Here it is." }, { inlineData: { ...picture, data: reversed(picture.data) } }];
  const [{ text, functionResponse }] = parts;
  if (text === "greet") return [{ functionCall: { name: "ask", args: { message: "Who are you?" } } }];
  if (!functionResponse) return [{ functionCall: { name: "draw", args: {} } }];
  const { result } = functionResponse.response;
  if (functionResponse.name !== "draw") return [{ text: `Hello, ${result}` }];
  return [{ text: "The tool has answered.", thought: true }, { text: `It is ${result}.` }];
}

class ScriptedLlm extends BaseLlm {
  async *generateContentAsync({ contents }) {
    yield { content: { role: "model", parts: replyTo(contents.at(-1).parts) } };
  }
}

const draw = new FunctionTool({ name: "draw", description: "Draws a number.", execute: () => ({ result: 7 }) });
const ask = new LongRunningFunctionTool({ name: "ask", description: "Asks the caller.", execute: () => undefined });
const agent = new LlmAgent({
  name: "theirs",
  model: new ScriptedLlm({ model: "scripted" }),
  tools: [draw, ask],
});

async function call({ url, texts }) {
  const runner = new InMemoryRunner({ agent: new RemoteA2AAgent({ name: "ours", agentCard: url }) });
  const { id: sessionId, userId } = await runner.sessionService.createSession({ appName: runner.appName, userId: "u" });
  const replies = [];
  for (const text of texts) {
    const said = [];
    for await (const event of runner.runAsync({ userId, sessionId, newMessage: { role: "user", parts: [{ text }] } })) {
      if (!event.partial) said.push(event.errorMessage ?? event.content.parts.map((part) => part.text).join(""));
    }
    replies.push(said);
  }
  return replies;
}

async function addWorker(app) {
  await toA2a(agent, { app, host: "127.0.0.1", port: PORT, allowUnauthenticated: true });
  // It speaks 0.3, and these cards say 1.0.
  for (const [protocolBinding, path] of [
    ["JSONRPC", "/jsonrpc"],
    ["HTTP+JSON", "/rest"],
  ]) {
    const supportedInterfaces = [{ url: ORIGIN + path, protocolBinding, protocolVersion: "1.0" }];
    const card = { name: "theirs", capabilities: { streaming: true }, supportedInterfaces };
    app.get(`/new${path}-card/.well-known/agent-card.json`, (_request, response) => response.json(card));
  }
}

await serve(addWorker, call);
