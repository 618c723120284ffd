import { Ollama } from "ollama";
import { expect, it } from "vitest";
import { collect, expectRefusal, post, ROLLS, SCHEMA, start, words } from "./provider-rig.js";

const provider = "ollama";
const user = (content: unknown = "Hi") => ({ role: "user", content });

it("thinks, calls and takes the results through Ollama's SDK", async () => {
  const server = await start([ROLLS, "All done."], { provider });
  const client = new Ollama({ host: server.baseUrl });
  const request = {
    model: server.env.MODEL,
    tools: [{ type: "function", function: { name: "roll", parameters: SCHEMA } }],
  };
  const { message } = await client.chat({ ...request, messages: [user()] });
  const result = { role: "tool", tool_name: "roll", content: "4" };
  const chunks = await collect(
    await client.chat({ ...request, messages: [user(), message, result, result], stream: true }),
  );
  expect(chunks.map((chunk) => chunk.message.content).join("")).toBe("All done.");
  expect(server.requests[1].messages[1]).toMatchObject({ reasoning: expect.any(String), toolCalls: ROLLS.toolCalls });
});

const long = [{ role: "system", content: "Be brief." }, user(words(3000)), user(words(2000))];

it.each([
  ["the oldest messages past 4,096 tokens", {}, undefined, [2, 2000]],
  ["nothing that fits num_ctx", { num_ctx: 8192 }, undefined, [2, 3000, 2000]],
  ["the last message too, at the model's limit", { num_ctx: 8192 }, 1000, [2, 998]],
])("cuts %s", async (_what, options, contextWindow, kept) => {
  const server = await start(["Fine."], { provider, contextWindow });
  const reply = await (await post(server, "ollama", { messages: long, options })).json();
  expect(server.requests[0].messages.map(({ text }) => text.trim().split(" ").length)).toEqual(kept);
  expect(reply.prompt_eval_count).toBe(kept.reduce((sum, count) => sum + count));
  expect(server.refusals).toEqual([]);
});

it.each([
  ["longer than the context length", { messages: long, truncate: false }, 400],
  ["content of type string", { messages: [user([{ type: "text", text: "Hi" }])] }, 400],
  [
    "arguments",
    { messages: [{ role: "assistant", tool_calls: [{ function: { name: "roll", arguments: "{}" } }] }] },
    400,
  ],
  ["illegal base64", { messages: [{ ...user(), images: ["data:image/png;base64,AA=="] }] }, 400],
  ["unknown format", { messages: [{ ...user(), images: [btoa("%PDF-1.7")] }] }, 500],
  ["invalid think value", { think: "minimal" }, 400],
  ["does not support thinking", { model: "llama3.2", think: true }, 400],
  ["invalid format", { format: "yaml" }, 500],
])("refuses: %s", (reason, change, status) => expectRefusal({ provider }, "ollama", reason, change, status));
