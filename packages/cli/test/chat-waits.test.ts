import { PassThrough } from "node:stream";
import { AgentGraph, AgentState, ask, sleep } from "@bradk/core";
import { TestClient } from "@bradk/testing";
import { END, START } from "@langchain/langgraph";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { inProcess, serve } from "./rig.js";

const State = AgentState.define(z.object({ query: z.string(), response: z.string().default("") }), {
  fromQuery: (query) => ({ query }),
  toTaskResult: ({ response }) => ({ taskStatus: response ? "completed" : "working", content: response }),
});

/** Takes each word of the message in turn: it asks the lead, asks its caller, or sleeps for that many milliseconds. */
class Graph extends AgentGraph {
  state = State;

  setup() {
    const act = (word, n) =>
      word === "lead" || word === "me" ? ask(`Question ${n}?`, word === "lead" ? { by: word } : {}) : sleep(+word);
    const work = async ({ query }) => {
      const answers = [];
      for (const [n, word] of query.split(" ").entries()) answers.push(await act(word, n + 1));
      return { response: `Done: ${answers.filter(Boolean).join(", ")}` };
    };
    this.graphBuilder.addNode("work", work).addEdge(START, "work").addEdge("work", END);
  }
}

async function start(limits = {}) {
  const auth = { tokens: { engineer: "engineer-token", lead: "lead-token" }, roles: { lead: ["lead"] } };
  const { url } = await serve({ auth, limits }, {}, { graph: new Graph() });
  const chat = (name, ...args) => inProcess(["chat", url, "-H", `Authorization: Bearer ${name}-token`, ...args]);
  const [engineer, lead] = ["engineer", "lead"].map((name) => new TestClient(url, { token: `${name}-token` }));
  const task = async () => (await engineer.list())[0];
  return { chat, lead, task };
}

/** Stands in for standard input, as a pipe or as a terminal. */
function input({ isTTY }) {
  const stdin = Object.assign(new PassThrough(), { isTTY });
  const spy = vi.spyOn(process, "stdin", "get").mockReturnValue(stdin);
  const before = Object.getOwnPropertyDescriptors(process.stderr);
  Object.assign(process.stderr, { isTTY, hasColors: () => false });
  onTestFinished(() => {
    spy.mockRestore();
    for (const name of ["isTTY", "hasColors"]) Reflect.deleteProperty(process.stderr, name);
    Object.defineProperties(process.stderr, before);
  });
  return stdin;
}

/** Waits until the command that runs in this process has written `text` to standard error. */
const shown = (text) =>
  vi.waitFor(() => expect(process.stderr.write.mock.calls.map(([each]) => each).join("")).toContain(text), 30_000);

describe("a question for a role", () => {
  it("ends one message as waiting, says whom it waits for, and spends no --answer on it", async () => {
    const { chat, task } = await start();
    const { code, stdout, stderr } = await chat("engineer", "lead", "--answer", "mine");
    expect({ code, stdout }).toEqual({ code: 3, stdout: "Question 1?\n" });
    expect(stderr).toContain(`Task ${(await task()).id} waits for someone else, with the role "lead"`);
    expect(stderr).not.toMatch(/chat again|refused/);
  });

  it("ends a piped script as waiting, and sends none of its other lines", async () => {
    const { chat } = await start();
    input({ isTTY: false }).end("me lead\nmine\nmine too\n");
    const { code, stdout, stderr } = await chat("engineer");
    expect({ code, stdout }).toEqual({ code: 3, stdout: "Question 1?\nQuestion 2?\n" });
    expect(stderr).not.toContain("refused");
  });

  it("is answered by a holder of the role, who is also given the next one", async () => {
    const { chat } = await start();
    const { taskId } = JSON.parse((await chat("engineer", "lead lead", "--json")).stdout);
    const done = await chat("lead", "one", "--task", taskId, "--answer", "two");
    expect(done).toMatchObject({ code: 0, stdout: "Done: one, two\n" });
  });

  it("is followed on a terminal, with no prompt until a question is the requester's own", async () => {
    const { chat, lead, task } = await start();
    const keys = input({ isTTY: true });
    keys.write("lead me\r");
    const run = chat("engineer");
    await shown('with the role "lead"');
    keys.write("stray\r");
    await lead.reply(await task(), "theirs", { blocking: false });
    await shown("Your answer: ");
    keys.end("mine\r");
    const { code, stdout, stderr } = await run;
    expect({ code, stdout }).toEqual({ code: 0, stdout: "Question 1?\nQuestion 2?\nDone: theirs, mine\n" });
    expect(stderr.match(/Your answer: /g)).toHaveLength(1);
  });

  it.each([
    ["Ctrl-C", "canceled", "\x03", 0],
    ["Ctrl-D", "input-required", "\x04", 3],
  ])("after %s on a terminal, its task is %s", async (_name, state, key, code) => {
    const { chat, task } = await start();
    const keys = input({ isTTY: true });
    keys.write("lead\r");
    const run = chat("engineer");
    await shown('with the role "lead"');
    keys.write(key);
    if (state === "canceled") await shown("The task was canceled").then(() => keys.end());
    expect([(await run).code, (await task()).state]).toEqual([code, state]);
  });
});

it("a task that sleeps says until when, and is not timed out", async () => {
  const { chat } = await start();
  const { code, stdout, stderr } = await chat("engineer", "2500", "--timeout", "2");
  expect({ code, stdout }).toEqual({ code: 0, stdout: "Done: \n" });
  expect(stderr).toMatch(/· Waiting until \d{4}-/);
});

describe("a refusal is shown in the agent's words", () => {
  it("for an answer from the wrong caller, which fails no task", async () => {
    const { chat, task } = await start();
    await chat("engineer", "lead");
    const { code, stderr } = await chat("engineer", "mine", "--task", (await task()).id);
    expect(stderr).toContain('refused that (not_allowed).\nThis question is for someone with the role "lead"');
    expect([code, (await task()).state]).toEqual([1, "input-required"]);
  });

  it("for a cancel by someone who may only answer", async () => {
    const { chat, task } = await start();
    await chat("engineer", "lead");
    const keys = input({ isTTY: true });
    const run = chat("lead", "--task", (await task()).id);
    await shown("Your answer: ");
    keys.write("\x03");
    await shown("Only the task's own caller, or an operator, may do that.");
    keys.end();
    await run;
    expect((await task()).state).toBe("input-required");
  });

  it("for a caller past its share, with when to come back", async () => {
    const { chat } = await start({ perCaller: { maxWaitingTasks: 1 } });
    await chat("engineer", "lead");
    const { code, stderr } = await chat("engineer", "lead");
    expect([code, stderr]).toEqual([2, expect.stringContaining("You have too many waiting tasks")]);
    expect(stderr).toContain("60 s");
  });
});
