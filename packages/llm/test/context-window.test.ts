import { ScriptedModel } from "@bradk/testing";
import { AIMessage, HumanMessage, SystemMessage, ToolMessage } from "@langchain/core/messages";
import { describe, expect, it } from "vitest";
import { ChatModelClient } from "../src/index.js";
import { delta, handWritten, runnerOf, strict } from "./rig.js";

const words = (count, word = "word") => `${word} `.repeat(count).trim();
const round = (id, ...sizes) => [
  new AIMessage({ content: "", tool_calls: sizes.map((_, n) => ({ id: `${id}${n}`, name: "roll", args: {} })) }),
  ...sizes.map((size, n) => new ToolMessage(words(size), `${id}${n}`)),
];
const turn = (id, said, result) => [
  new HumanMessage(`${id} ${words(said, "say")}`),
  ...round(id, result),
  new AIMessage("Done."),
];
const size = ({ messages }) => messages.reduce((sum, { text }) => sum + text.split(/\s+/).length, 0);

/** The request that a model with this window gets. The scripted model refuses a call that is apart from its result. */
async function fitted(contextWindow, messages) {
  const chatModel = new ScriptedModel(["Fine."]);
  const before = JSON.stringify(messages);
  const client = new ChatModelClient({ chatModel, contextWindow, systemInstructions: "Be brief." });
  const { contextTrimmed, content } = await (await runnerOf(async () => (await client.invoke(messages)).text)).run(
    "Go",
  );
  expect([content, JSON.stringify(messages)]).toEqual(["Fine.", before]);
  expect(size(chatModel.requests[0])).toBeLessThan(contextWindow);
  return { contextTrimmed, texts: chatModel.requests[0].messages.map(({ text }) => text) };
}

describe("with a configured window", () => {
  it("a request that fits is sent whole", async () => {
    const { contextTrimmed, texts } = await fitted(4000, [...turn("a", 10, 900), new HumanMessage("Next")]);
    expect([contextTrimmed, texts[3]]).toEqual([undefined, words(900)]);
  });

  it("old results are shortened first, the oldest first", async () => {
    const history = ["a", "b", "c", "d"].flatMap((id) => turn(id, 10, 900));
    const { contextTrimmed, texts } = await fitted(4000, [...history, new HumanMessage("Next")]);
    expect(contextTrimmed).toEqual({ droppedMessages: 0, shortenedResults: 2 });
    expect([3, 7, 11, 15].map((at) => texts[at].includes("left out"))).toEqual([true, true, false, false]);
  });

  it("then the oldest turns go, and the model is told", async () => {
    const history = ["a", "b", "c", "d"].flatMap((id) => turn(id, 900, 5));
    const { contextTrimmed, texts } = await fitted(4000, [
      new SystemMessage("Use metric."),
      ...history,
      new HumanMessage("Next"),
    ]);
    expect(contextTrimmed.droppedMessages).toBe(8);
    expect(texts.slice(0, 3)).toEqual(["Be brief.", "Use metric.", expect.stringMatching(/^\[.*left out.*\]\s+c say/)]);
    expect(texts.at(-1)).toBe("Next");
  });

  it("one result larger than the window is cut with a note, and costs neither its neighbours nor the history", async () => {
    const { contextTrimmed, texts } = await fitted(4000, [
      ...turn("a", 50, 50),
      new HumanMessage("Next"),
      ...round("b", 200_000, 100),
    ]);
    expect(contextTrimmed).toEqual({ droppedMessages: 0, shortenedResults: 1 });
    expect(texts.at(-2)).toMatch(/^(word ){2000}.*\n\[This result was cut.* 999999 characters/);
    expect(texts.at(-1)).toBe(words(100));
  });

  it.each(["x", " ", "measurement "])("a result made of %j is cut to four characters a token", async (piece) => {
    const [call] = round("a", 1);
    const { texts } = await fitted(1000, [new HumanMessage("Go"), call, new ToolMessage(piece.repeat(9000), "a0")]);
    expect(texts.at(-1).length).toBeLessThan(3200);
  });

  it("a long turn gives up its own early rounds, and never its message", async () => {
    const rounds = Array.from({ length: 60 }, (_, n) => round(`r${n}_`, 300, 300)).flat();
    const { contextTrimmed, texts } = await fitted(2000, [new HumanMessage("The task"), ...rounds]);
    expect(contextTrimmed.droppedMessages).toBeGreaterThan(0);
    expect([texts[1].endsWith("The task"), texts.at(-1)]).toEqual([true, words(300)]);
  });

  it("most calls in a row start alike, so that the provider's cache is hit", async () => {
    const history = Array.from({ length: 120 }, (_, n) => turn(`t${n}`, 20, 5));
    const starts = [];
    for (let turns = 100; turns < 120; turns++) {
      starts.push((await fitted(4000, [...history.slice(0, turns).flat(), new HumanMessage("Next")])).texts[1]);
    }
    expect(new Set(starts).size).toBeLessThanOrEqual(4);
  });

  it("a message that cannot fit fails before the model is called", async () => {
    const chatModel = new ScriptedModel([]);
    const call = new ChatModelClient({ chatModel, contextWindow: 1000 }).invoke(words(1200));
    await expect(call).rejects.toMatchObject({
      code: "context_overflow",
      message: expect.stringContaining("Shorten it"),
    });
    expect(chatModel.requests).toEqual([]);
  });
});

describe("with no window configured", () => {
  const history = ["a", "b", "c", "d", "e", "f"].flatMap((id) => turn(id, 500, 5));

  it.each([
    "This model's maximum context length is 2000 tokens. However, your messages resulted in 3,100 tokens.",
    "This model's maximum context length is 3000 tokens. However, you requested 4100 tokens (3100 in the messages, 1000 in the completion).",
    "This model's maximum context length is 2000 tokens. However, your request has 3100 input tokens.",
    "prompt is too long: 3100 tokens > 2000 maximum",
    "input length and `max_tokens` exceed context limit: 3100 + 1000 > 3000",
    "The input token count (3100) exceeds the maximum number of tokens allowed (2000).",
    "request (3100 tokens) exceeds the available context size (2000 tokens), try increasing it",
    "Prompt contains 3100 tokens and 0 draft tokens, too large for model with 2000 maximum context length",
    "This model's maximum prompt length is 2000 but the request contains 3100 tokens.",
    "Input tokens exceed the configured limit of 2000 tokens. Your messages resulted in 3100 tokens.",
    "prompt token count of 3100 exceeds the limit of 2000",
    "The decoder prompt (length 3100) is longer than the maximum model length of 2000.",
    "The input (3100 tokens) is longer than the model's context length (2000 tokens).",
    "The request exceeds the model's context window of 2000 tokens",
  ])("one refusal teaches it: %s", async (message) => {
    const fits = ({ messages }) => size({ messages: messages.map(({ content }) => ({ text: content })) }) <= 2000;
    const { client, requests } = await handWritten((body) =>
      fits(body) ? [200, delta({ content: "Fine." }, "stop")] : [400, { error: { message } }],
    );
    await client.batch(["Next", "Next"], { history, concurrency: 1 });
    expect(requests.map(({ body }) => fits(body))).toEqual([false, true, true]);
    expect(requests[2].body.messages.length).toBeGreaterThan(8);
  });

  it.each([
    [400, "Your input exceeds the context window of this model."],
    [400, "the input length exceeds the context length"],
    [400, "Context window exceeded"],
    [400, "Too many tokens"],
    [400, "Your request exceeded model token limit"],
    [400, "Please reduce the length of the messages or completion."],
    [400, "The number of tokens to keep from the initial prompt is greater than the context length"],
    [422, "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 1500"],
    [413, "Request Entity Too Large"],
  ])("a refusal with no figures is met by sending less: %i %s", async (status, message) => {
    const answer = (body) =>
      JSON.stringify(body).length < 4000
        ? [200, delta({ content: "Fine." }, "stop")]
        : [status, { error: { message } }];
    expect((await (await handWritten(answer)).client.invoke("Next", { history })).text).toBe("Fine.");
  });

  it.each([
    [429, "Too many tokens, please wait before trying again."],
    [500, "context deadline exceeded"],
    [400, "max_tokens exceeds the model's output token limit"],
  ])("another fault in like words cuts nothing: %i %s", async (status, message) => {
    const { client, requests } = await handWritten(() => [status, { error: { message } }]);
    await expect(client.invoke("Next", { history })).rejects.toMatchObject({ code: "model_error" });
    expect(requests).toHaveLength(1);
  });

  it("a message that cannot fit fails clearly, and the next conversation is not cut for it", async () => {
    const { server, client } = await strict({ provider: "llama.cpp", contextWindow: 4000 }, ["Fine."]);
    await expect(client.invoke(words(5000), { history })).rejects.toMatchObject({ code: "context_overflow" });
    await client.invoke("Next", { history });
    expect(server.requests.at(-1).messages).toHaveLength(history.length + 1);
  });

  it.each([
    [3072, "Fine."],
    [3190, "model_truncated"],
  ])("a reply that is cut off at %i tokens in all gives %s", async (total, outcome) => {
    const cut = { text: "Half", ending: "length", usage: { inputTokens: 3050, outputTokens: total - 3050 } };
    const { client } = await strict({ provider: "llama.cpp" }, [cut, "Fine."]);
    expect(
      await client.invoke("Next", { history }).then(
        ({ text }) => text,
        ({ code }) => code,
      ),
    ).toBe(outcome);
  });
});
