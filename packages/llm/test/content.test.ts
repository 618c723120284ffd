import { startModelServer } from "@bradk/testing";
import { AIMessage, HumanMessage, SystemMessage, ToolMessage } from "@langchain/core/messages";
import { describe, expect, it, onTestFinished } from "vitest";
import { ChatModelClient, ChatModelClientConfig } from "../src/index.js";
import { strict } from "./rig.js";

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
    expect(messages.map(({ text }) => text).join("")).toMatch(/^Sum it\.\n?\[File kpi\]\né,1$/);
  });
});

it("gives Ollama an image, and says that it takes no other file", async () => {
  expect((await sent("ollama", [user(text("What is it?"), image)])).body.messages.at(-1).images).toEqual(["AAAA"]);
  await expect(sent("ollama", [user(file("application/pdf", "%PDF"))])).rejects.toMatchObject({
    code: "unsupported",
    message: expect.stringContaining("kpi (application/pdf)"),
  });
});

it("gives Google the history's system messages with the instructions", async () => {
  const { messages } = await sent("google", [new SystemMessage("Use metric."), new HumanMessage("Hi")], "Be brief.");
  expect(messages.map(({ text }) => text)).toEqual(["Be brief.\n\nUse metric.", "Hi"]);
});

const SAMPLES = {
  "image/png": "\x89PNG\r\n\x1a\n",
  "image/gif": "GIF89a",
  "image/tiff": "II*\0",
  "application/pdf": "%PDF-1.7",
  "audio/wav": "RIFF\0\0\0\0WAVE",
  "audio/flac": "fLaC",
  "video/mp4": "\0\0\0\x18ftypmp42",
  "application/vnd.ms-excel": "\xd0\xcf\x11\xe0",
};
const sample = (mediaType) => file(mediaType, Buffer.from(SAMPLES[mediaType], "latin1"));

it.each([
  [{ provider: "openai" }, "png gif pdf"],
  [{ provider: "openai", model: "gpt-4.1-mini" }, "png gif pdf wav"],
  [{ provider: "anthropic" }, "png gif pdf"],
  [{ provider: "google" }, "png pdf wav flac mp4"],
  [{ provider: "ollama" }, "png"],
  [{ provider: "deepseek" }, ""],
  [{ provider: "llama.cpp" }, "png gif wav"],
])("%j gets %j as they are, and any other file is refused by name", async (options, taken) => {
  const { server, client } = await strict(options, () => "Seen.");
  const arrived = [];
  for (const mediaType of Object.keys(SAMPLES)) {
    const outcome = await client.invoke(user(text("Look."), sample(mediaType))).catch((error) => error);
    if (outcome.text) {
      expect(server.requests.at(-1).messages.at(-1).files).toMatchObject([{ mediaType, data: sample(mediaType).data }]);
      arrived.push(mediaType.split("/")[1]);
    } else
      expect(outcome).toMatchObject({ code: "unsupported", message: expect.stringContaining(`kpi (${mediaType})`) });
  }
  expect(arrived.join(" ")).toBe(taken);
});

it.each(["deepseek", "llama.cpp"])(
  "a file from an earlier turn that %s cannot take is named in its place",
  async (provider) => {
    const { server, client } = await strict({ provider }, ["Fine."]);
    await client.invoke("And now?", { history: [user(sample("application/pdf")), new AIMessage("Read.")] });
    expect(server.requests.at(-1).messages[0].text).toBe("[kpi (application/pdf), not shown]");
  },
);

it.each([
  ["text/csv; charset=windows-1252", Buffer.from("Müller", "latin1")],
  ['TEXT/CSV;charset="ISO-8859-1"', Buffer.from("Müller", "latin1")],
  ["text/csv", Buffer.from("\ufeffMüller")],
  ["text/csv", Buffer.from("\ufeffMüller", "utf16le")],
  ["application/json; charset=utf-16le", Buffer.from("Müller", "utf16le")],
])("a text file that is %s is read in its own encoding (%#)", async (mediaType, bytes) => {
  expect((await sent("openai", [user(file(mediaType, bytes))])).messages[0].text).toBe("[File kpi]\nMüller");
});

it.each(["text/csv", "text/csv; charset=klingon"])(
  "a file that is not the %s it claims is refused, not garbled",
  async (type) => {
    await expect(sent("openai", [user(file(type, Buffer.from("Müller", "latin1")))])).rejects.toMatchObject({
      code: "unsupported",
      message: expect.stringMatching(/kpi.*Save it as UTF-8/),
    });
  },
);
