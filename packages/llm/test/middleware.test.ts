import { ask } from "@bradk/core";
import { ScriptedModel } from "@bradk/testing";
import { AIMessage } from "@langchain/core/messages";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { ChatModelClient, ChatModelClientConfig } from "../src/index.js";
import { roll, rolled, rolling, runnerOf, strict, watch } from "./rig.js";

const answering = (client) => async (query) => (await client.invoke(query)).text;
const redacting = {
  wrapModelCall: async (request, next) => new AIMessage((await next(request)).text.replace(/\d+/g, "#")),
};

describe("wrapModelCall", () => {
  it("runs in order, the call's outside the client's, and changes the request", async () => {
    const adding = (word) => ({
      wrapModelCall: (request, next) => next({ ...request, systemPrompt: `${request.systemPrompt} ${word}` }),
    });
    const chatModel = new ScriptedModel(["Hi", '{"n":1}']);
    const client = new ChatModelClient({
      chatModel,
      systemInstructions: "Be",
      middleware: [adding("and"), adding("kind")],
    });
    await client.invoke("Hello", { middleware: [adding("brief")] });
    await client.invokeStructured("Count", z.object({ n: z.number() }));
    expect(chatModel.requests.map(({ messages }) => messages[0].text)).toEqual([
      "Be brief and kind",
      expect.stringMatching(/ and kind$/),
    ]);
  });

  it.each([
    [undefined, "The PIN is #."],
    [true, "The PIN is 1234.The PIN is #."],
  ])("with liveTokens %s, a caller is sent %j and left with the guarded text", async (liveTokens, all) => {
    const client = new ChatModelClient({
      chatModel: new ScriptedModel(["The PIN is 1234."]),
      middleware: [{ ...redacting, liveTokens }],
    });
    const result = await watch((await runnerOf(answering(client))).stream("PIN?"));
    expect(result).toMatchObject({ all, live: "The PIN is #.", content: "The PIN is #." });
  });

  it("is recorded with the call, and does not run again after a pause", async () => {
    let runs = 0;
    const middleware = [{ wrapModelCall: () => new AIMessage(`Run ${++runs}`) }];
    const client = new ChatModelClient({ chatModel: new ScriptedModel([]), middleware });
    const runner = await runnerOf(async (query) => `${(await client.invoke(query)).text} ${ask("Name?")}`);
    await runner.run("Go", { threadId: "t" });
    expect(await runner.run("Ada", { threadId: "t" })).toMatchObject({
      content: "Run 1 Ada",
      usage: { total: { totalTokens: 0 } },
    });
  });

  it("that is misspelt, or returns nothing, is an error that shows the form", async () => {
    const chatModel = new ScriptedModel(["Hi"]);
    expect(() => new ChatModelClient({ chatModel, middleware: [{ wrapModel() {} }] })).toThrow("Write middleware: [{");
    const client = new ChatModelClient({ chatModel, middleware: [{ wrapModelCall() {} }] });
    await expect(client.invoke("Hi")).rejects.toThrow("Return what next(request) gave");
  });
});

describe("fallbacks", () => {
  async function pair(first, second, options = {}) {
    const main = await strict({ provider: "deepseek" }, first);
    const spare = await strict({ provider: "anthropic" }, second);
    const fallbacks = [{ provider: "anthropic", name: "claude-spare", baseUrl: spare.server.url, apiKey: "sk-spare" }];
    const chatModelConfig = ChatModelClientConfig.fromEnv({
      env: main.server.env,
      model: { maxRetries: 0, fallbacks },
    });
    return { main: main.server, spare: spare.server, client: new ChatModelClient({ chatModelConfig, ...options }) };
  }

  it("answer in place of a model that failed mid-stream, and are billed under their own name", async () => {
    const usage = { inputTokens: 7, outputTokens: 3 };
    const { main, spare, client } = await pair(
      [{ text: "Wrong start", error: { afterTokens: 1 } }],
      [{ text: "Right.", usage }],
    );
    const result = await watch((await runnerOf(answering(client))).stream("Hi"));
    expect(result).toMatchObject({ all: "WrongRight.", live: "Right.", content: "Right." });
    expect(result.usage.byModel).toMatchObject({
      "claude-spare": { totalTokens: 10 },
      [main.env.MODEL]: { totalTokens: 0 },
    });
    expect(JSON.stringify(spare.requests[0].headers)).not.toContain(main.env.DEEPSEEK_API_KEY);
  });

  it("take over in mid-turn and hand back, each getting only its own reasoning", async () => {
    const first = [{ reasoning: "Deep thought.", ...rolling(6) }, { error: { quota: true } }, "Done."];
    const { main, spare, client } = await pair(first, [{ reasoning: "Claude's thought.", ...rolling(20) }], {
      tools: [roll],
    });
    const conversation = await rolled(client);
    const second = await client.invoke(conversation);
    expect((await client.invoke([...conversation, second, await roll.invoke(second.tool_calls[0])])).text).toBe(
      "Done.",
    );
    expect(JSON.stringify(spare.requests[0].body)).not.toContain("Deep thought");
    expect(JSON.stringify(main.requests.at(-1).body)).toMatch(/^(?!.*(Claude's thought|signature)).*Deep thought/);
  });

  it.each(["refusal", "filtered", "length"])("are not asked after a %s", async (ending) => {
    const { spare, client } = await pair([{ text: "No.", ending }], ["Yes."]);
    await expect(client.invoke("Hi")).rejects.toThrow();
    expect(spare.requests).toEqual([]);
  });

  it("are not asked after a cancel, whatever its reason", async () => {
    const { main, spare, client } = await pair([{ error: { status: 401 } }, { hang: true }], ["Yes."]);
    const reason = await new ChatModelClient({ chatModelConfig: ChatModelClientConfig.fromEnv({ env: main.env }) })
      .invoke("Hi")
      .catch((error) => error);
    const cancel = new AbortController();
    const call = client.invoke("Hi", { signal: cancel.signal });
    await expect.poll(() => main.requests.length).toBe(2);
    cancel.abort(reason);
    await expect(call).rejects.toBe(reason);
    expect(spare.requests).toEqual([]);
  });

  it("are not asked once the budget is spent", async () => {
    const { spare, client } = await pair(
      () => ({ text: "Odd", ending: "odd", usage: { inputTokens: 90, outputTokens: 20 } }),
      ["Yes."],
    );
    const runner = await runnerOf(answering(client), { limits: { maxTokens: 100 } });
    expect((await runner.run("Hi")).error.code).toBe("budget_exceeded");
    expect(spare.requests).toEqual([]);
  });

  it("may be LangChain models, are tried in order, and give the last failure", async () => {
    const [chatModel, ...fallbacks] = [500, 429, 404].map((status) => new ScriptedModel(() => ({ error: { status } })));
    await expect(new ChatModelClient({ chatModel, fallbacks, maxRetries: 0 }).invoke("Hi")).rejects.toThrow("HTTP 404");
    expect(fallbacks.map(({ requests }) => requests.length)).toEqual([1, 1]);
  });
});
