import { startModelServer } from "@bradk/testing";
import { AIMessage, HumanMessage, SystemMessage, ToolMessage } from "@langchain/core/messages";
import { describe, expect, it, onTestFinished } from "vitest";
import { ChatModelClient, ChatModelClientConfig } from "../src/index.js";

const text = (text) => ({ type: "text", text });
const image = { type: "image", data: "AAAA", mimeType: "image/png" };
const file = (mimeType, bytes) => ({
  type: "file",
  data: Buffer.from(bytes).toString("base64"),
  mimeType,
  metadata: { filename: "kpi" },
});
const user = (...contentBlocks) => new HumanMessage({ contentBlocks });

/** The request that a provider gets for these messages. */
async function sent(provider, messages, systemInstructions?) {
  const server = await startModelServer(["Seen."]);
  onTestFinished(() => server.close());
  const chatModelConfig = new ChatModelClientConfig({ provider, model: "m", baseUrl: server.baseUrl });
  await new ChatModelClient({ chatModelConfig, systemInstructions }).invoke(messages);
  return server.requests[0];
}

describe.each(["openai", "anthropic", "ollama", "deepseek", "nvidia", "google"])("%s", (provider) => {
  it("gets a tool's content blocks in a form that it takes", async () => {
    const call = new AIMessage({ content: "", tool_calls: [{ id: "a", name: "look", args: {} }] });
    const result = new ToolMessage({ tool_call_id: "a", name: "look", content: [text("A chart:"), image] });
    const { messages, body } = await sent(provider, [new HumanMessage("Look"), call, result]);
    const isShown = provider === "anthropic";
    expect(messages.at(-1).text).toBe(isShown ? "A chart:" : "A chart:\n[image/png, not shown]");
    expect(JSON.stringify(body).includes("AAAA")).toBe(isShown);
    expect(result.content).toEqual([text("A chart:"), image]);
  });

  it("gets a text file as text", async () => {
    const { messages } = await sent(provider, [user(text("Sum it."), file("text/csv", "é,1"))]);
    expect(messages.map(({ text }) => text).join("")).toBe("Sum it.[File kpi]\né,1");
  });
});

it("gives Ollama an image, and says that it takes no other file", async () => {
  expect((await sent("ollama", [user(text("What is it?"), image)])).body.messages.at(-1).images).toEqual(["AAAA"]);
  await expect(sent("ollama", [user(file("application/pdf", "%PDF"))])).rejects.toMatchObject({
    code: "unsupported",
    message: expect.stringContaining("only text and images"),
  });
});

it("gives Google the history's system messages with the instructions", async () => {
  const { messages } = await sent("google", [new SystemMessage("Use metric."), new HumanMessage("Hi")], "Be brief.");
  expect(messages.map(({ text }) => text)).toEqual(["Be brief.\n\nUse metric.", "Hi"]);
});
