import { requireApproval } from "@bradk/core";
import { ChatModelClient } from "@bradk/llm";
import { ScriptedModel } from "@bradk/testing";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { Agent, ReActLoop } from "../src/index.js";
import { call, collect, compileNode, configOf, counted, loopOf, stateOf } from "./rig.js";

const Alarm = z.object({ cell: z.string(), since: z.int().default(5) });
const Report = z.object({ severity: z.enum(["low", "high"]), note: z.string().optional() });
const HIGH = { severity: "high" };

function agentOf(script, options = {}) {
  const model = new ScriptedModel(script);
  return { model, agent: new Agent({ llm: model, outputSchema: Report, ...options }) };
}
const lastText = (model) => model.requests.at(-1).messages.at(-1).text;

describe("a typed Agent", () => {
  it("takes a value, calls its tools and returns a value, with no call to spare", async () => {
    const [seen, read] = [[], counted("read")];
    const callbacks = { onToken: (text) => seen.push(text), onToolCall: ({ name }) => seen.push(name) };
    const { model, agent } = agentOf([call("read"), { data: HIGH }], { inputSchema: Alarm, tools: [read], callbacks });
    expect(await agent.run({ cell: "north", stray: 1 })).toEqual(HIGH);
    expect(model.requests).toHaveLength(2);
    expect(model.requests[0].messages.at(-1).text).toBe('{"cell":"north","since":5}');
    expect(seen).toEqual(["read"]);
    expect([agent.inputSchema, agent.outputSchema]).toEqual([Alarm, Report]);
  });

  it("refuses bad input by field before any model call", async () => {
    const { model, agent } = agentOf([], { inputSchema: Alarm });
    const message = expect.stringMatching(/cell: is missing; since: /);
    await expect(agent.run({ since: "now" })).rejects.toMatchObject({ code: "invalid_input", message });
    const result = await (await agent.compile({ config: configOf() })).run([{ kind: "data", data: { since: "now" } }]);
    expect(result).toMatchObject({ taskStatus: "rejected", content: message });
    expect(model.requests).toEqual([]);
  });

  it("refuses a schema that cannot be used when it is made", () => {
    expect(() => new Agent({ outputSchema: { severity: z.string() } })).toThrow(/Agent: outputSchema must be a zod/);
  });

  it("answers a caller with one data part, and streams no JSON", async () => {
    const { model, agent } = agentOf([JSON.stringify(HIGH)], { inputSchema: Alarm });
    const parts = [
      { kind: "text", text: "Hurry." },
      { kind: "data", data: { cell: "north" } },
    ];
    const { tokens, result } = await collect((await agent.compile({ config: configOf() })).stream(parts));
    expect(tokens).toEqual([]);
    expect(result).toMatchObject({ taskStatus: "completed", content: "", parts: [{ kind: "data", data: HIGH }] });
    expect(lastText(model)).toBe('{"cell":"north","since":5}\nHurry.');
  });

  it("sends a wrong answer back with its fields named, twice at most", async () => {
    const repaired = agentOf([{ data: { severity: "bad" } }, "It is high.", { data: HIGH }]);
    expect(await repaired.agent.run("Go")).toEqual(HIGH);
    expect(repaired.model.requests[1].messages.at(-1).text).toMatch(/does not fit.*severity: /);
    expect(lastText(repaired.model)).toContain("not one JSON object");

    const { model, agent } = agentOf(() => ({ data: {} }));
    const message = expect.stringContaining("severity: is missing");
    await expect(agent.run("Go")).rejects.toMatchObject({ code: "model_output", message });
    expect(model.requests).toHaveLength(3);
  });

  const Tree = z.array(z.lazy(() => Tree));
  it.each([
    ["an object in a fence", Report, '```json\n{"severity":"high"}\n```', HIGH],
    ["a list", z.array(z.int()), { data: [1, 2] }, [1, 2]],
    ["a list without its wrapper", z.array(z.int()), "[1, 2]", [1, 2]],
    ["a list of itself", Tree, { data: [[[]]] }, [[[]]]],
    ["null", Report.nullable(), { data: null }, null],
    ["false", z.boolean(), { data: false }, false],
    ["a bare word", z.enum(["low", "high"]), "high", "high"],
    ["code as a string", z.string(), "```sh\nls\n```", "```sh\nls\n```"],
    ["digits as a string", z.string(), "42", "42"],
    ["a JSON Schema's value", { type: "object", required: ["n"] }, { data: { n: 1 } }, { n: 1 }],
  ])("returns %s", async (_what, outputSchema, reply, value) => {
    expect(await agentOf([reply], { outputSchema }).agent.run("Go")).toEqual(value);
  });

  it("takes neither broken JSON for a string, nor one of two answers", async () => {
    const broken = agentOf([call("respond", '{"value": "hal'), { data: "whole" }], { outputSchema: z.string() });
    expect(await broken.agent.run("Go")).toBe("whole");
    const twice = { ...call("respond", { severity: "low" }), data: HIGH };
    expect(await agentOf([twice, { data: { ...HIGH, note: "Sure." } }]).agent.run("Go")).toHaveProperty("note");
  });

  it("does not take a tool call that is written as text for an answer with no fields", async () => {
    const { agent } = agentOf(['{"name":"read","arguments":{}}', { data: HIGH }], { outputSchema: Report.partial() });
    expect(await agent.run("Go")).toEqual(HIGH);
  });

  it.each([['{"id": 9007199254740993123}'], [call("respond", '{"id": 9007199254740993123}')]])(
    "never rounds a large integer",
    async (reply) => {
      const { model, agent } = agentOf([reply, { data: { id: 1 } }], { outputSchema: z.object({ id: z.number() }) });
      expect(await agent.run("Go")).toEqual({ id: 1 });
      expect(lastText(model)).toContain("too large for a number");
    },
  );

  it("drops an answer that was written before the results of the calls beside it", async () => {
    const read = counted("read");
    const { model, agent } = agentOf([{ ...call("read"), data: { severity: "low" } }, { data: HIGH }], {
      tools: [read],
    });
    expect(await agent.run("Go")).toEqual(HIGH);
    expect(read.calls).toHaveLength(1);
    expect(model.requests[1].messages.at(-2).toolCalls).toMatchObject([{ name: "read" }]);
  });

  it("can still answer at the limit on tool calls", async () => {
    const read = counted("read");
    const script = [call("read"), { ...call("read"), data: HIGH }];
    const { model, agent } = agentOf(script, { tools: [read], config: { maxToolCalls: 1 } });
    expect(await agent.run("Go")).toEqual(HIGH);
    expect(model.requests[1].tools).toMatchObject([{ name: "respond" }]);
    expect(read.calls).toHaveLength(1);
  });

  it("leaves the name respond to a tool that has it", async () => {
    const respond = counted("respond");
    expect(await agentOf([call("respond"), { data: HIGH }], { tools: [respond] }).agent.run("Go")).toEqual(HIGH);
    expect(respond.calls).toHaveLength(1);
  });

  it("ends on a returnDirect tool only when its result fits", async () => {
    const tools = [counted("echo", (args) => args, undefined, { returnDirect: true })];
    const { model, agent } = agentOf([call("echo", { severity: 3 }), call("echo", HIGH)], { tools });
    expect(await agent.run("Go")).toEqual(HIGH);
    expect(model.requests).toHaveLength(2);
  });

  it("shows middleware the schema, and checks what middleware returns", async () => {
    const seen = [];
    const wrapModelCall = async (request, next) => {
      const reply = await next(request);
      if (seen.push([request.outputSchema.required, reply.text]) === 1) reply.content = "{}";
      return reply;
    };
    const { agent } = agentOf(() => ({ data: HIGH }), { middleware: [{ wrapModelCall }] });
    expect(await agent.run("Go")).toEqual(HIGH);
    expect(seen).toEqual(Array(2).fill([["severity"], JSON.stringify(HIGH)]));
  });

  it("repeats no call after a pause, even when a refused answer would fit by then", async () => {
    let isStrict = true;
    const outputSchema = Report.refine(({ note }) => !isStrict || note);
    const onQuestion = () => {
      isStrict = false;
      return true;
    };
    const fix = counted("fix");
    const script = [{ data: HIGH }, call("fix"), { data: { severity: "low", note: "Fixed." } }];
    const { model, agent } = agentOf(script, {
      outputSchema,
      tools: [requireApproval(fix)],
      callbacks: { onQuestion },
    });
    expect(await agent.run("Go")).toEqual({ severity: "low", note: "Fixed." });
    expect([model.requests.length, fix.calls.length]).toEqual([3, 1]);
  });

  it("returns its value inside a node, and stays out of that task's live answer", async () => {
    const { agent } = agentOf([JSON.stringify(HIGH)], { inputSchema: Alarm });
    const node = async ({ query }) => ({ response: (await agent.run({ cell: query })).severity });
    const { tokens, result } = await collect((await compileNode(stateOf(), () => node)).stream("north"));
    expect(result.content).toBe("high");
    expect(tokens.join("")).not.toContain("{");
  });
});

describe("a typed ReActLoop", () => {
  const state = stateOf(
    { alarm: z.unknown(), report: Report.optional() },
    {
      fromQuery: (query) => ({ query, alarm: JSON.parse(query) }),
      toTaskResult: ({ report }) => ({ taskStatus: report ? "completed" : "working", content: report?.severity ?? "" }),
    },
  );
  const options = { state, inputSchema: Alarm, outputSchema: Report, inputKey: "alarm", outputKey: "report" };

  it("reads a value from one field and writes one to another", async () => {
    const { model, runner } = await loopOf([JSON.stringify(HIGH)], options);
    const { tokens, result } = await collect(runner.stream('{"cell":"north"}'));
    expect([result.content, lastText(model)]).toEqual(["high", '{"cell":"north","since":5}']);
    expect(tokens.join("")).not.toContain("{");
  });

  it("rejects a field that does not fit before any model call", async () => {
    const { model, runner } = await loopOf([], options);
    const content = expect.stringContaining("cell: ");
    expect(await runner.run('{"cell":1}')).toMatchObject({ taskStatus: "rejected", content });
    expect(model.requests).toEqual([]);
  });

  it("refuses a text field for an object, for callers without types", () => {
    const chatModelClient = new ChatModelClient({ chatModel: new ScriptedModel([]) });
    expect(() => new ReActLoop({ ...options, chatModelClient, outputKey: "response" })).toThrow(
      /cannot hold an object/,
    );
  });
});
