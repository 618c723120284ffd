import { dirname, join } from "node:path";
import { requireApproval } from "@bradk/core";
import { Agent } from "@bradk/prebuilt";
import { withCassette } from "@bradk/testing";
import { ChatAnthropic } from "@langchain/anthropic";
import { ChatOpenAI } from "@langchain/openai";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { calling, counted, modelServer, refusalsOf, requestsOf, SERVERS, scratchDatabase, serve } from "./rig.js";

const Report = z.object({
  severity: z.enum(["low", "high"]),
  summary: z.string().min(3).describe("One sentence."),
  cells: z.array(z.object({ id: z.int().min(1), url: z.url().nullable() })).max(5),
  action: z.discriminatedUnion("kind", [z.object({ kind: z.literal("none") }), z.object({ kind: z.literal("page") })]),
});
const REPORT = { severity: "high", summary: "Overloaded.", cells: [{ id: 1, url: null }], action: { kind: "page" } };

const NATIVE_BESIDE_TOOLS = /^(OpenAI|azure|anthropic|google)/;
const meansOf = ({ responseFormat, tools }) =>
  [responseFormat && "native", tools.some(({ name }) => name === "respond") && "tool"].filter(Boolean).join();

function configFor({ env, baseUrl }) {
  return { provider: env.MODEL_PROVIDER, model: env.MODEL, baseUrl, apiKey: "sk-scripted-model" };
}
const read = () => counted("read", () => "Load 97%.");

describe.each(Object.entries(SERVERS))("%s", (name, server) => {
  it("ends a tool loop in a typed answer, through a repair, a restart and a second turn", async () => {
    const wrong = { data: { ...REPORT, summary: "" } };
    const script = [calling(["read", "a"]), wrong, calling(["fix", "a"]), { data: REPORT }, { data: REPORT }];
    const model = await modelServer(script, server);
    const tools = [read(), requireApproval(counted("fix", () => "Fixed."))];
    const settings = { persistence: scratchDatabase() };
    const start = () => serve(new Agent({ tools, outputSchema: Report }), model.env, settings);

    const before = await start();
    const asked = await before.client.send("Check a.");
    await before.close();
    const { client } = await start();
    const done = await client.send("yes", { taskId: asked.id, contextId: asked.contextId });
    const next = await client.send("And now?", { contextId: asked.contextId });

    expect([done, next]).toMatchObject(Array(2).fill({ state: "completed", data: [REPORT] }));
    expect(refusalsOf(model)).toEqual([]);
    expect(requestsOf(model).map(meansOf)).toEqual(Array(5).fill(NATIVE_BESIDE_TOOLS.test(name) ? "native" : "tool"));
    expect(model.requests.at(-1).messages.at(-2)).toMatchObject({ role: "assistant", text: JSON.stringify(REPORT) });
  });

  it("answers with no tools, and at the limit on tool calls", async () => {
    const model = await modelServer([{ data: [1] }, calling(["read", "a"]), { data: [2] }], server);
    const options = { llm: configFor(model), outputSchema: z.array(z.int()) };
    expect(await new Agent(options).run("Go")).toEqual([1]);
    expect(await new Agent({ ...options, tools: [read()], config: { maxToolCalls: 1 } }).run("Go")).toEqual([2]);
    expect(meansOf(requestsOf(model)[0])).toBe(name === "deepseek" ? "tool" : "native");
    expect(refusalsOf(model)).toEqual([]);
  });

  it("goes on after an answer that came beside another call", async () => {
    const early = { toolCalls: [{ name: "respond", args: {} }, ...calling(["read", "a"]).toolCalls] };
    const beside = ({ responseFormat }) => (responseFormat ? { ...calling(["read", "a"]), data: {} } : early);
    const script = (request) => (request.messages.at(-1).role === "tool" ? { data: REPORT } : beside(request));
    const model = await modelServer(script, server);
    expect(await new Agent({ llm: configFor(model), tools: [read()], outputSchema: Report }).run("Go")).toEqual(REPORT);
  });
});

async function requestsFor(server, outputSchema, data) {
  const model = await modelServer(() => ({ data }), server);
  const agent = new Agent({ llm: configFor(model), tools: [read()], outputSchema });
  for (const _turn of [1, 2]) expect(await agent.run("Go")).toEqual(data);
  return model.requests;
}

const Optional = z.object({ note: z.string().optional() });
const Counts = z.object({ counts: z.record(z.string(), z.int()) });
const Tree = z.object({ children: z.array(z.lazy(() => Tree)) });

it.each([
  ["a closed schema", true, Report, REPORT],
  ["a recursive one", true, Tree, { children: [] }],
  ["an optional field", false, Optional, {}],
  ["a record", false, Counts, { counts: { a: 1 } }],
  ["a tuple", false, z.tuple([z.int(), z.string()]), [1, "a"]],
  ["a field of any type", false, z.object({ any: z.unknown() }), { any: [1] }],
])("OpenAI is asked for %s with strict: %s", async (_what, strict, schema, data) => {
  const requests = await requestsFor({ provider: "openai" }, schema, data);
  expect(requests.map(({ body }) => body.text.format.strict)).toEqual([strict, strict]);
});

it("Anthropic reads the bounds that it cannot enforce in the descriptions", async () => {
  const [{ responseFormat }] = await requestsFor({ provider: "anthropic" }, Report, REPORT);
  expect(responseFormat.schema.properties.summary.description).toBe("One sentence. (minLength: 3)");
});

it.each([
  ["Claude, with an optional field", { provider: "anthropic" }, Optional, {}, "native native"],
  ["Claude, with a record", { provider: "anthropic" }, Counts, { counts: { a: 1 } }, "tool tool"],
  ["Claude, with a recursive schema", { provider: "anthropic" }, Tree, { children: [] }, "native tool tool"],
  ["an older Claude", { provider: "anthropic", model: "claude-sonnet-4" }, Optional, {}, "native tool tool"],
  ["an older GPT", { provider: "openai", model: "gpt-4-turbo" }, Optional, {}, "native tool tool"],
  ["another model behind Claude's API", { provider: "anthropic", model: "local" }, Optional, {}, "tool tool"],
  ["Gemini 2", { provider: "google", model: "gemini-2.5-flash" }, Optional, {}, "tool tool"],
])("%s is refused at most once", async (_who, server, schema, data, means) => {
  expect((await requestsFor(server, schema, data)).map(meansOf).join(" ")).toBe(means);
});

it("a fallback answers by its own means", async () => {
  const first = await modelServer([calling(["read", "a"]), { error: { status: 503 } }], { provider: "anthropic" });
  const second = await modelServer([{ data: REPORT }], { provider: "ollama" });
  const llm = { ...configFor(first), maxRetries: 0, fallbacks: [configFor(second)] };
  expect(await new Agent({ llm, tools: [read()], outputSchema: Report }).run("Go")).toEqual(REPORT);
  expect([...first.requests, ...second.requests].map(meansOf)).toEqual(["native", "native", "tool"]);
});

it.each([
  [
    "ChatAnthropic",
    "anthropic",
    ({ baseUrl, env }) => new ChatAnthropic({ model: env.MODEL, apiKey: "k", anthropicApiUrl: baseUrl }),
  ],
  [
    "ChatOpenAI",
    "openai",
    ({ baseUrl }) =>
      new ChatOpenAI({
        model: "gpt-4.1-mini",
        apiKey: "k",
        configuration: { baseURL: baseUrl },
        useResponsesApi: true,
        outputVersion: "v1",
      }),
  ],
])("LangChain's %s answers by the tool", async (_name, provider, llmFor) => {
  const model = await modelServer([{ ...calling(["read", "a"]), data: {} }, { data: {} }, { data: REPORT }], {
    provider,
  });
  expect(await new Agent({ llm: llmFor(model), tools: [read()], outputSchema: Report }).run("Go")).toEqual(REPORT);
  expect(model.requests.map(meansOf)).toEqual(["tool", "tool", "tool"]);
});

it("a cassette replays a typed answer, and not for another schema", async () => {
  const model = await modelServer([{ data: {} }], { provider: "anthropic" });
  const file = join(dirname(scratchDatabase().url), "typed.yaml");
  const run = (outputSchema, record) =>
    withCassette(
      file,
      async (cassette) => {
        const llm = { ...configFor(model), baseUrl: await cassette.proxy("model", model.baseUrl), maxRetries: 0 };
        expect(await new Agent({ llm, outputSchema }).run("Go")).toEqual({});
      },
      { record },
    );
  await run(Optional, true);
  await run(Optional, false);
  await expect(run(z.object({ other: z.string().optional() }), false)).rejects.toThrow(/other/);
  expect(model.requests).toHaveLength(1);
});
