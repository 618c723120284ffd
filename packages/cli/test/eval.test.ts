import { existsSync, readFileSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { startMockAgent, startModelServer, TestClient } from "@bradk/testing";
import { describe, expect, it, onTestFinished } from "vitest";
import { bradk, card, folder, inProcess, kept, radioAgent } from "./rig.js";

const DEV = { env: { BRADK_DEV: "1" } };

async function evaluate(url, suite, ...flags) {
  const directory = folder({ "cases.yaml": Array.isArray(suite) ? { cases: suite } : suite });
  const junit = `${directory}/reports/junit.xml`;
  const result = await inProcess([
    "eval",
    `${directory}/cases.yaml`,
    ...(url ? ["--url", url] : []),
    "--junit",
    junit,
    ...flags,
  ]);
  return { ...result, junit: readFileSync(junit, "utf8") };
}

describe("bradk eval", () => {
  it("passes checks on text, state, tools, tokens and time, over turns and repeats", async () => {
    const { url, mcp } = await radioAgent(DEV);
    const read = {
      equals: "Result: 42 Mbit/s",
      contains: "MBIT",
      not_contains: ["error"],
      matches: "\\d+",
      "max-tokens": 30,
    };
    const turns = [
      { say: "apply", expect: { state: "input-required", contains: "apply", tools: { name: "apply", times: 0 } } },
      { answer: true, expect: { tools: [{ name: "apply", args: { cell: 7 }, times: 1 }], "max-tokens": 15 } },
      { say: "thanks", expect: { equals: "Message 5: thanks", "max-seconds": 100 } },
    ];
    const cases = [
      { name: "reads", say: "read", expect: { ...read, tools: "read" } },
      { name: "applies", repeat: 3, turns },
    ];
    const { code, stdout, stderr, junit } = await evaluate(url, cases, "--concurrency", "2");
    expect(stdout).toMatch(/pass +1\/1 +30 +[\d.]+ +reads\npass +3\/3 +45 +[\d.]+ +applies\n\n4 passed, 0 failed/);
    expect(stderr).toContain("[4/4] pass");
    expect(junit).toContain('tests="4" failures="0" errors="0"');
    expect([code, mcp.calls.length]).toEqual([0, 4]);
  });

  it("fails each kind of check when it does not hold, and says why", async () => {
    const { url } = await radioAgent(DEV);
    const wrong = [
      [{ equals: "Result" }, 'is not "Result". Got "Result: 42 Mbit/s"'],
      [{ contains: "43" }, 'lacks "43"'],
      [{ "not-contains": "42" }, 'has "42"'],
      [{ matches: "^42" }, "does not match /^42/"],
      [{ data: { cell: 7 } }, "No data part"],
      [{ state: "rejected" }, "is completed, not rejected"],
      [{ tools: "apply" }, 'Calls of apply: 0, not 1 or more. All calls: read({"cell":7})'],
      [{ tools: { name: "read", args: { cell: 8 } } }, 'read with {"cell":8}: 0'],
      [{ tools: { name: "read", times: 0 } }, "Calls of read: 1, not 0"],
      [{ agents: "Helper" }, "Calls of Helper: 0"],
      [{ "max-tokens": 29 }, "used 30 tokens, more than 29"],
      [{ "max-seconds": 0.00001 }, "more than 0.00001"],
    ];
    const cases = wrong.map(([expect], n) => ({ name: `<case ${n}> & \x1b`, say: "read", expect }));
    const { code, stdout, junit } = await evaluate(url, [...cases, { name: "no check", say: "break" }]);
    for (const [, reason] of wrong) expect(stdout).toContain(reason);
    expect(stdout).toContain("0 passed, 13 failed");
    expect(junit.match(/<failure /g)).toHaveLength(13);
    expect(junit).toContain('name="&#60;case 0&#62; &#38; \\u001b"');
    expect(code).toBe(1);
  });

  it("never passes a check that it cannot observe", async () => {
    const silent = await kept(startMockAgent(() => "helped"));
    const plain = await radioAgent();
    const team = await radioAgent({ ...DEV, config: { remoteAgents: [{ name: "helper", url: silent.url }] } });
    const never = { tools: { name: "apply", times: 0 } };
    for (const [url, say, check, reason] of [
      [plain.url, "read", never, "BRADK_DEV=1"],
      [team.url, "delegate", { ...never, agents: "Mock Agent" }, "tool calls of Mock Agent cannot be seen"],
      [team.url, "delegate", { "max-tokens": 1000 }, "Mock Agent reports no usage"],
      [silent.url, "hi", { "max-tokens": 1000 }, "The agent reports no usage"],
    ]) {
      const { code, stdout, junit } = await evaluate(url, [{ name: "case", say, expect: check }]);
      expect(stdout).toContain(reason);
      expect(junit).toContain('failures="0" errors="1"');
      expect(code).toBe(1);
    }
  });

  it("cancels the tasks that it leaves behind", async () => {
    const { url } = await radioAgent();
    await evaluate(url, [{ name: "asks", say: "apply", expect: { state: "input-required" } }]);
    const { stdout } = await evaluate(url, { timeout: 1.5, cases: [{ name: "hangs", say: "hang" }] });
    expect(stdout).toContain("no result after 1.5 s");
    expect((await new TestClient(url).list()).map(({ state }) => state)).toEqual(["canceled", "canceled"]);
  });

  it("waits for the task of an agent that does not stream and answers before it is done", async () => {
    const { url } = await kept(startMockAgent(() => "fine", { streaming: false }));
    expect((await evaluate(url, [{ name: "a", say: "hi", expect: { equals: "fine" } }])).code).toBe(0);
  });

  it("takes the end of a stream after its artifact for the answer, as the old Python kit means it", async () => {
    const { url } = await kept(startMockAgent(() => [{ state: "working" }, { artifact: "fine" }]));
    expect((await evaluate(url, [{ name: "a", say: "hi", expect: { equals: "fine" } }])).code).toBe(0);
  });

  it("does not take a stream that ends after a middle chunk for an answer", async () => {
    const chunks = [
      { artifact: "fi", id: "a" },
      { artifact: "ne", id: "a", append: true, lastChunk: false },
    ];
    const { url } = await kept(startMockAgent(() => [{ state: "working" }, ...chunks]));
    expect((await evaluate(url, [{ name: "a", say: "hi", expect: { equals: "fine" } }])).code).not.toBe(0);
  });

  it("runs against an agent that offers only HTTP+JSON", async () => {
    const { url } = await kept(startMockAgent(() => "fine", { binding: "HTTP+JSON" }));
    expect((await evaluate(url, [{ name: "a", say: "hi", expect: { equals: "fine" } }])).code).toBe(0);
  });

  it("does not take a refused request for a failed task", async () => {
    const { url } = await kept(startMockAgent(() => [{ error: { code: -32603, message: "No such cell" } }]));
    const { stdout } = await evaluate(url, [{ name: "a", say: "hi", expect: { state: "failed" } }]);
    expect(stdout).toContain("error: The request failed: No such cell");
  });

  it("finds the agent where chat does: at the path that its card names, or from the card's own address", async () => {
    const { url } = await kept(startMockAgent(() => "fine", { path: "/a2a" }));
    for (const path of ["/", "/.well-known/agent-card.json"]) {
      const { code } = await evaluate(new URL(path, url).href, [{ name: "a", say: "hi", expect: { equals: "fine" } }]);
      expect(code).toBe(0);
    }
  });

  it("refuses an address with a password, which its reports would otherwise quote", async () => {
    const { url } = await kept(startMockAgent(() => "fine"));
    const run = evaluate(url.replace("//", "//me:hunter2@"), [{ name: "a", say: "hi" }]);
    await expect(run).rejects.toThrow(/^(?!.*hunter2).*no password/);
  });

  it.each(["src/main.ts", "src/main.mjs", "main.js"])("never judges a no-code agent in place of %s", async (entry) => {
    const directory = folder({ "agent.json": card, [entry]: "", "cases.yaml": { cases: [{ name: "a", say: "hi" }] } });
    await expect(inProcess(["eval", `${directory}/cases.yaml`])).rejects.toThrow(/This agent has code/);
  });

  it.each([
    [
      "cases:\n  - name: a\n    say: hi\n    expect:\n      contain: x\n",
      /cases\.yaml:5: cases\[0\]\.expect has the unknown key "contain"/,
    ],
    ["cases:\n  - { name: a, say: hi, expect: { matches: '(' } }", /matches\[0\] is not usable/],
    ["cases:\n  - { name: a, say: hi, expect: { contains: 1.50 } }", /must be text\. Put it in quotes/],
    ["cases:\n  - { name: a, turns: [{ say: hi }], expect: {} }", /either say and expect, or turns/],
    ["cases: []", /cases must not be empty/],
    ["", /cases is missing/],
    ["cases: [", /not valid YAML/],
    ["start: echo no luck; exit 1\ncases: [{ name: a, say: hi }]", /did not start\. It printed:\nno luck/],
  ])("refuses %j", async (text, message) => {
    await expect(evaluate(undefined, text)).rejects.toThrow(message);
  });

  it("gives up on an agent that never gets ready, also after a garbage collection", async () => {
    setFlagsFromString("--expose-gc");
    const collecting = setInterval(runInNewContext("() => gc()"), 300);
    // Not a spy, whose record of results would keep the signal alive.
    const { timeout } = AbortSignal;
    AbortSignal.timeout = () => timeout.call(AbortSignal, 1000);
    onTestFinished(() => {
      AbortSignal.timeout = timeout;
      clearInterval(collecting);
    });
    const suite = { start: 'node -e "setTimeout(() => {}, 20000)"', cases: [{ name: "a", say: "hi" }] };
    await expect(evaluate(undefined, suite)).rejects.toThrow("did not get ready");
  });

  it("starts the folder's agent in dev mode, and exits non-zero on a wrong answer", async () => {
    const model = await kept(startModelServer(() => "Kyoto"));
    const expectation = { contains: "Tokyo", tools: { name: "search", times: 0 } };
    const cwd = folder({
      "agent.json": card,
      "cases.yaml": { cases: [{ name: "capital", say: "Japan?", expect: expectation }] },
    });
    const { code, stdout } = await bradk(["eval"], { cwd, env: model.env }).done;
    expect(stdout).toContain('capital\n  fail: The text lacks "Tokyo". Got "Kyoto".\n\n0 passed, 1 failed');
    expect([code, existsSync(`${cwd}/data`)]).toEqual([1, false]);
  });
});
