import { HumanMessage } from "@langchain/core/messages";
import { describe, expect, it } from "vitest";
import { ScriptedModel } from "../src/index.js";
import { APIS, collect, PNG, start } from "./provider-rig.js";

async function ask(api: string, reply: object, stream: boolean, change = {}) {
  const server = await start([reply]);
  const { path, body } = APIS[api]("m");
  const url = server.url + (stream ? path.replace(":generate", ":streamGenerate") : path);
  const response = await fetch(url, { method: "POST", body: JSON.stringify({ ...body, stream, ...change }) });
  return { server, status: response.status, text: await response.text() };
}

const url = `data:image/png;base64,${PNG}`;
const withImage = (part: object) => [{ role: "user", content: [part] }];

describe.each([
  {
    api: "chat",
    endings: ['"finish_reason":"length"', '"content_filter"', '"refusal":"'],
    ping: ": keep-alive",
    image: { messages: withImage({ type: "image_url", image_url: { url } }) },
  },
  {
    api: "responses",
    endings: ['"reason":"max_output_tokens"', '"content_filter"', '"type":"refusal"'],
    ping: "event: keepalive",
    image: { input: withImage({ type: "input_image", image_url: url }) },
  },
  {
    api: "anthropic",
    endings: ['"stop_reason":"max_tokens"', '"stop_reason":"refusal"', '"stop_reason":"refusal"'],
    ping: "event: ping",
    image: { messages: withImage({ type: "image", source: { type: "base64", media_type: "image/png", data: PNG } }) },
  },
  {
    api: "google",
    endings: ['"MAX_TOKENS"', '"SAFETY"', '"PROHIBITED_CONTENT"'],
    ping: '"thought":true',
    image: { contents: [{ parts: [{ inlineData: { mimeType: "image/png", data: PNG } }] }] },
  },
  {
    api: "ollama",
    endings: ['"done_reason":"length"', '"filtered"', '"refusal"'],
    ping: '"thinking":""',
    image: { messages: [{ role: "user", images: [PNG] }] },
  },
])("the $api format", ({ api, endings, ping, image }) => {
  it.each([false, true])("gives reasoning and each ending, with stream %s", async (stream) => {
    for (const [index, ending] of ["length", "filtered", "refusal", "odd"].entries()) {
      const { text } = await ask(api, { text: "No", reasoning: "§", ending }, stream);
      expect(text).toContain(endings[index] ?? '"odd"');
      expect(text).toContain("§");
    }
  });

  it("pings before it answers", async () => {
    const { text } = await ask(api, { text: "Answer", pingMs: 30 }, true);
    expect(text.slice(0, text.indexOf("Answer")).split(ping)).toHaveLength(3);
  });

  it("fails inside a stream, and with the status when there is none", async () => {
    const reply = { text: "first second", error: { status: 503, message: "Overloaded", afterTokens: 1 } };
    const { server, status, text } = await ask(api, reply, true);
    expect([status, server.usage.totalTokens]).toEqual([200, 0]);
    expect(text).toMatch(/first.*Overloaded/s);
    expect(text).not.toContain("second");
    expect((await ask(api, reply, false)).status).toBe(503);
  });

  it("shows the script a file", async () => {
    const { server } = await ask(api, { text: "A dot" }, false, image);
    expect(server.requests[0].messages[0].files).toEqual([{ mediaType: "image/png", data: PNG }]);
  });
});

it.each([
  ["chat", '"cache_write_tokens":3'],
  ["responses", '"cache_write_tokens":3'],
  ["anthropic", '"input_tokens":5,"cache_read_input_tokens":2,"cache_creation_input_tokens":3'],
])("the %s format reports cache writes", async (api, expected) => {
  const usage = { inputTokens: 10, outputTokens: 1, cachedTokens: 2, cacheWriteTokens: 3 };
  expect((await ask(api, { text: "Yes", usage }, false)).text).toContain(expected);
});

it("a blocking reply takes as long as its tokens", async () => {
  const started = performance.now();
  await ask("chat", { text: "a b c d", tokenDelayMs: 20 }, false);
  expect(performance.now() - started).toBeGreaterThan(75);
});

describe("ScriptedModel", () => {
  it("gives the ending and the reasoning, whole or streamed", async () => {
    const model = new ScriptedModel(() => ({ text: "No", reasoning: "Hm", ending: "filtered" }));
    const expected = {
      response_metadata: { finish_reason: "content_filter" },
      additional_kwargs: { reasoning_content: "Hm" },
    };
    expect(await model.invoke("Go")).toMatchObject(expected);
    expect((await collect(await model.stream("Go"))).at(-1)).toMatchObject(expected);
  });

  it("fails after some tokens", async () => {
    const model = new ScriptedModel([{ text: "a b c", error: { status: 503, afterTokens: 2 } }]);
    const seen = [];
    const read = async () => {
      for await (const chunk of await model.stream("Go")) seen.push(chunk.text);
    };
    await expect(read()).rejects.toMatchObject({ status: 503 });
    expect(seen).toEqual(["a", " b"]);
  });

  it("shows the script a file", async () => {
    const model = new ScriptedModel(["A dot"]);
    const block = { type: "image", mimeType: "image/png", data: PNG, metadata: { filename: "dot.png" } };
    await model.invoke([new HumanMessage({ contentBlocks: [block] })]);
    expect(model.requests[0].messages[0].files).toEqual([{ mediaType: "image/png", data: PNG, filename: "dot.png" }]);
  });
});
