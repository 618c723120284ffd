// The least that does the job: Fastify and plain HTTP, with no framework, checks, store, retries or usage.
import { randomUUID } from "node:crypto";
import { request } from "node:http";
import Fastify from "fastify";
import { INSTRUCTIONS, TOOL } from "../task.js";

const integer = { type: "integer" };
const parameters = { type: "object", properties: { how_many: integer, min_value: integer, max_value: integer } };
const tools = [{ type: "function", function: { name: TOOL.name, description: TOOL.description, parameters } }];
const headers = { "content-type": "application/json", authorization: `Bearer ${process.env.OPENAI_API_KEY}` };

function readStream(response, onToken, done) {
  const message = { role: "assistant", content: "" };
  let rest = "";
  response.on("end", () => done(message));
  response.on("data", (chunk) => {
    const events = (rest + chunk).split("\n\n");
    rest = events.pop();
    for (const event of events) {
      const { content, tool_calls: [call] = [] } = event.endsWith("}")
        ? JSON.parse(event.slice(6)).choices[0].delta
        : {};
      if (call?.id) message.tool_calls = [call];
      else if (call) message.tool_calls[0].function.arguments += call.function.arguments;
      if (!content) continue;
      message.content += content;
      onToken(content);
    }
  });
}

function readWhole(response, done) {
  let body = "";
  response.on("end", () => done(JSON.parse(body).choices[0].message));
  response.on("data", (chunk) => {
    body += chunk;
  });
}

function complete(messages, onToken) {
  return new Promise((resolve, reject) => {
    request(`${process.env.BASE_URL}/chat/completions`, { method: "POST", headers }, (response) => {
      response.setEncoding("utf8");
      if (onToken) readStream(response, onToken, resolve);
      else readWhole(response, resolve);
    })
      .on("error", reject)
      .end(JSON.stringify({ model: "scripted", messages, tools, stream: Boolean(onToken) }));
  });
}

async function answer(query, onToken) {
  const messages = [
    { role: "system", content: INSTRUCTIONS },
    { role: "user", content: query },
  ];
  for (;;) {
    const reply = await complete(messages, onToken);
    const call = reply.tool_calls?.[0];
    if (!call) return reply.content;
    const content = TOOL.draw(JSON.parse(call.function.arguments));
    messages.push(reply, { role: "tool", tool_call_id: call.id, content });
  }
}

const app = Fastify();
app.post("/", async ({ body: { id, method, params } }, reply) => {
  const [taskId, contextId] = [randomUUID(), randomUUID()];
  const query = params.message.parts[0].text;
  const artifactOf = (text) => ({ artifactId: "answer", parts: [{ text }] });
  const status = { state: "TASK_STATE_COMPLETED" };
  if (method === "SendMessage") {
    const task = { id: taskId, contextId, status, artifacts: [artifactOf(await answer(query))] };
    return { jsonrpc: "2.0", id, result: { task } };
  }
  const response = reply.hijack().raw.writeHead(200, { "content-type": "text/event-stream" });
  const send = (result) => response.write(`data: ${JSON.stringify({ jsonrpc: "2.0", id, result })}\n\n`);
  send({ task: { id: taskId, contextId, status: { state: "TASK_STATE_WORKING" } } });
  await answer(query, (text) =>
    send({ artifactUpdate: { taskId, contextId, artifact: artifactOf(text), append: true } }),
  );
  send({ statusUpdate: { taskId, contextId, status } });
  response.end();
});
await app.listen({ port: Number(process.env.PORT), host: "127.0.0.1" });
