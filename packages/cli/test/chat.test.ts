import { connectA2A } from "@bradk/a2a-client";
import { startMockAgent, startMockMcpServer, startModelServer, TestClient } from "@bradk/testing";
import { describe, expect, it } from "vitest";
import { Conversation } from "../src/conversation.js";
import { bradk, freePort, inProcess, kept, radioAgent, serve } from "./rig.js";

const chat = (...args) => inProcess(["chat", ...args]);

describe("one message", () => {
  it("puts only the answer on standard output, and progress and usage beside it", async () => {
    const { url } = await radioAgent();
    const { code, stdout, stderr } = await chat(url.replace("http://", ""), "read");
    expect({ code, stdout }).toEqual({ code: 0, stdout: "Result: 42 Mbit/s\n" });
    expect(stderr).toContain("· Calling read…");
    expect(stderr).toContain("Usage: 30 tokens (20 in, 10 out)");
  });

  it("says that a cost is partial, and what has no price", async () => {
    const cost_unpriced = { models: ["large"], agents: ["Legacy"] };
    const metadata = { usage_total: { total_tokens: 9 }, cost_total: 0.5, cost_partial: true, cost_unpriced };
    const { url } = await kept(startMockAgent(() => [{ state: "completed", text: "Done.", metadata }]));
    expect((await chat(url, "go")).stderr).toContain("cost 0.5 (partial: no price for large, Legacy)");
    const line = JSON.parse((await chat(url, "go", "--json")).stdout);
    expect(line).toMatchObject({ cost: 0.5, costPartial: true, costUnpriced: cost_unpriced });
  });

  it("leaves a question waiting, and answers it by its ids and no others", async () => {
    const { url, mcp } = await radioAgent();
    const asked = await chat(url, "apply", "--json");
    const { taskId, question } = JSON.parse(asked.stdout);
    expect(asked.code).toBe(3);
    expect(question.approval).toEqual({ tool: "apply", arguments: { cell: 7 } });

    expect((await chat(url, "yes", "--task", taskId, "--question", "another")).code).not.toBe(0);
    expect(mcp.calls).toHaveLength(0);
    const done = await chat(url, "yes", "--json", "--task", taskId, "--question", question.id);
    expect(JSON.parse(done.stdout)).toMatchObject({
      state: "completed",
      text: "Result: applied",
      usage: { totalTokens: 30 },
    });
    expect([done.code, mcp.calls.length]).toEqual([0, 1]);
  });

  it("takes no empty id, as an unset shell variable gives, for leave to answer whatever is asked", async () => {
    const { url, mcp } = await radioAgent();
    const { taskId, contextId } = JSON.parse((await chat(url, "apply", "--json")).stdout);
    for (const flags of [
      ["--task", taskId, "--question", ""],
      ["--context", contextId, "--task", ""],
      ["--context", " "],
    ]) {
      const stderr = expect.stringContaining(`${flags.at(-2)} is empty`);
      expect(await chat(url, "yes", ...flags)).toMatchObject({ code: 2, stderr });
    }
    expect(mcp.calls).toEqual([]);
  });

  it.each([
    ["yes", 1],
    ["no", 0],
  ])("with --answer %s, the tool runs %i times", async (answer, calls) => {
    const { url, mcp } = await radioAgent();
    expect((await chat(url, "apply", "--answer", answer, "--answer", "unused")).code).toBe(0);
    expect(mcp.calls).toHaveLength(calls);
  });

  it("tells a failed task from an agent that cannot be used", async () => {
    const { url } = await radioAgent({ config: { auth: { tokens: { alice: "alice-token" } } } });
    const failed = await chat(url, "break", "-H", "Authorization: Bearer alice-token");
    expect(failed).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("failed (model_error)") });
    expect(await chat(url, "hi")).toMatchObject({ code: 2, stderr: expect.stringContaining("HTTP 401") });
    const down = await chat(`127.0.0.1:${await freePort()}`, "hi", "--json");
    expect([down.code, JSON.parse(down.stdout).error.code]).toEqual([2, "dependency_unreachable"]);
  });

  it.each([{ version: "0.3" }, { binding: "HTTP+JSON" }, { streaming: false }])(
    "talks to an agent with %o",
    async (options) => {
      const { url } = await kept(startMockAgent(({ text }) => `Got ${text}`, options));
      expect(await chat(url, "it")).toMatchObject({ code: 0, stdout: "Got it\n" });
    },
  );

  it.each(["completed", "failed", "input-required"])(
    "lets no control character through when the task is %s",
    async (state) => {
      const nasty = "a\x1b]0;title\x07b\x9b2Jc\rd\be\u202ef";
      const parts = [{ text: nasty }, { data: { [nasty]: nasty } }, { url: nasty, filename: nasty }];
      const interrupt = { id: nasty, response_schema: { title: nasty } };
      const usage = { input_tokens: 1, output_tokens: 1, total_tokens: 2, inference_time: 0 };
      const metadata = { error: { code: nasty }, usage_total: usage, usage_by_agent: { [nasty]: usage, b: null } };
      const steps = [
        { state: "working", text: nasty },
        { artifact: parts },
        { state, text: nasty, metadata, messageMetadata: { interrupt } },
      ];
      const { url } = await kept(startMockAgent(() => steps, { name: nasty }));
      const [plain, json] = [await chat(url, "hi"), await chat(url, "hi", "--json")];
      expect(plain.stdout + plain.stderr).toContain("a\\u001b]0;title\\u0007b\\u009b2Jcd\\u0008e\\u202ef");
      expect([plain.stdout, plain.stderr, json.stdout, json.stderr].join("")).not.toMatch(/(?!\n)[\p{Cc}\u202e]/u);
      expect(JSON.parse(json.stdout).text).toBe(nasty);
    },
  );
});

describe("a conversation over pipes", () => {
  it("keeps one context, takes the line after a question as its answer, and reports a failure on the way", async () => {
    const { url, mcp } = await radioAgent();
    const run = bradk(["chat", url]);
    run.child.stdin.write("one\n\ntwo\r\napply\n");
    await run.prints(/apply with arguments \{"cell":7\}/);
    expect(mcp.calls).toHaveLength(0);
    run.child.stdin.end("maybe\nyes\nbreak\nread");
    const { code, stdout } = await run.done;
    expect(stdout).toMatch(
      /^Message 1: one\nMessage 3: two\n.*neither an approval.*\nResult: applied\nResult: 42 Mbit\/s\n$/s,
    );
    expect([code, mcp.calls.map(({ name }) => name)]).toEqual([1, ["apply", "read"]]);
  });

  it("takes a long script without a warning from Node", async () => {
    const { url } = await kept(startMockAgent(() => "fine"));
    const run = bradk(["chat", url]);
    run.child.stdin.end("go\n".repeat(12));
    expect(await run.done).toEqual({ code: 0, stdout: "fine\n".repeat(12), stderr: "" });
  });

  it("shows the question that is open now, when someone else has answered the one that it showed", async () => {
    const mcp = await kept(startMockMcpServer({ apply: () => "applied" }));
    const applyTo = (cell) => ({ toolCalls: [{ name: "apply", args: { cell } }] });
    const model = await kept(startModelServer([applyTo(1), applyTo(2), "Done."]));
    const { url } = await serve({ mcpServers: [{ name: "net", url: mcp.url, requireApproval: true }] }, model.env);
    const run = bradk(["chat", url]);
    run.child.stdin.write("go\n");
    await run.prints(/\{"cell":1\}/);
    const other = new TestClient(url);
    await other.reply((await other.list())[0], "yes");

    run.child.stdin.end("yes\n");
    expect(await run.done).toMatchObject({ code: 3, stdout: expect.stringContaining('{"cell":2}') });
    expect(mcp.calls).toHaveLength(1);
  });

  it("stops, with no stack trace, when nothing reads its answers any more", async () => {
    const { url } = await radioAgent();
    const run = bradk(["chat", url]);
    run.child.stdout.destroy();
    run.child.stdin.write("one\n");
    expect(await run.done).toMatchObject({ code: 130, stderr: expect.not.stringContaining("EPIPE") });
  });

  it.each([
    ["a running task", "hang", /Thinking/],
    ["a task that waits", "apply", /with arguments/],
  ])("cancels %s on SIGINT", async (_what, message, shown) => {
    const { url } = await radioAgent();
    const run = bradk(["chat", url]);
    run.child.stdin.write(`${message}\n`);
    await run.prints(shown);
    run.child.kill("SIGINT");
    expect(await run.done).toMatchObject({ code: 130, stderr: expect.stringContaining("The task was canceled") });
    expect((await new TestClient(url).list()).map(({ state }) => state)).toEqual(["canceled"]);
  });
});

// Only on a terminal does the command go on after an error, so this drives its conversation directly.
it("a reply that is typed again after a lost connection still names its question", async () => {
  let drop = false;
  const asks = [{ state: "input-required", text: "Sure?", messageMetadata: { interrupt: { id: "first" } } }];
  const script = ({ text }) => (text === "go" ? asks : "Done.");
  const mock = await kept(startMockAgent(script, { intercept: () => (drop ? "drop" : undefined) }));
  const conversation = new Conversation(await connectA2A(mock.url));
  const say = (text) => conversation.send(text, () => {}, new AbortController().signal);
  await say("go");
  drop = true;
  await expect(say("yes")).rejects.toThrow("may have arrived");
  drop = false;
  await say("yes");
  expect(mock.messages.at(-1).metadata).toMatchObject({ interrupt: { id: "first" } });
});
