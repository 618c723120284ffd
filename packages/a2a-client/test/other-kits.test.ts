import { type MockAgentOptions, type MockAgentStep, startMockAgent } from "@bradk/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { connectA2A } from "../src/index.js";

const HI = { parts: [{ kind: "text", text: "hi" }] };
const DONE = { state: "completed" } as const;

async function serve(steps: MockAgentStep[], options?: MockAgentOptions) {
  const mock = await startMockAgent(() => steps, options);
  onTestFinished(mock.close);
  return mock;
}

async function last(updates) {
  let update;
  for await (update of updates);
  return update;
}
const ending = async (url: string, message = HI) => last((await connectA2A(url)).send(message));

/** A worker whose every response is this task. Like a real one, it keeps to `historyLength`. */
function withTask(state: string, { parts, artifacts = [], history = [] }) {
  const message = (parts, role = "ROLE_AGENT") => parts && { messageId: "m", role, parts };
  return serve([], {
    intercept({ operation, params }) {
      if (operation === "card") return undefined;
      const length = params.historyLength ?? params.configuration?.historyLength ?? history.length;
      const task = {
        id: "t",
        status: { state: `TASK_STATE_${state}`, message: message(parts) },
        artifacts: artifacts.map((parts, index) => ({ artifactId: `a${index}`, parts })),
        history: history.slice(history.length - length).map(([role, text]) => message([{ text }], `ROLE_${role}`)),
      };
      const result = operation === "get" ? task : { task };
      return { status: 200, body: JSON.stringify({ jsonrpc: "2.0", id: 1, result }) };
    },
  });
}

describe("an answer", () => {
  const thought = { text: "Let me think", metadata: { adk_thought: true } };
  const call = { data: { id: "1", name: "draw" }, metadata: { adk_type: "function_call" } };

  test.each([true, false])("has no thoughts or tool calls, even live (streaming: %s)", async (streaming) => {
    const steps = [{ artifact: [call], id: "call" }, { artifact: [thought, { text: "It is 7." }] }, DONE];
    const updates = [];
    const agent = await connectA2A((await serve(steps, { streaming })).url);
    for await (const update of agent.send(HI, { live: true })) updates.push(update);
    expect(updates.at(-1).text).toBe("It is 7.");
    expect(JSON.stringify(updates)).not.toMatch(/think|draw/);
  });

  test.each([
    [["Cell 7 is down", "Cell 8 is up"], true, "Cell 7 is down\nCell 8 is up"],
    [["It is ", "7."], true, "It is 7."],
    [["Cell 7 is down.", "Cell 8 is up."], false, "Cell 7 is down.\nCell 8 is up."],
    [["In the U.", "S.", " it is 3.", "1", "4"], false, "In the U.S. it is 3.14"],
  ])("joins the parts %j (streaming: %s)", async (texts, streaming, text) => {
    const mock = await serve([{ artifact: texts.map((text) => ({ text })) }, DONE], { streaming });
    expect((await ending(mock.url)).text).toBe(text);
  });

  test.each([
    ["text beside a file", { artifacts: [[{ raw: "aGk=" }]], parts: [thought, { text: "It is 7." }] }, "It is 7.", 1],
    ["more text", { artifacts: [[{ text: "a,b" }]], parts: [{ text: "Two." }, { data: {} }] }, "a,b\nTwo.", 1],
    ["a repeat", { artifacts: [[{ text: "7" }, { data: {} }]], parts: [{ text: "7" }, { data: {} }] }, "7", 1],
    ["a sign-off", { artifacts: [[{ text: "{}" }]], parts: [{ text: "Task completed." }] }, "{}", 0],
    ["an artifact of thoughts", { artifacts: [[thought]], parts: [{ text: "Done" }] }, "Done", 0],
    [
      "only history",
      {
        history: [
          ["USER", "hi"],
          ["AGENT", "Looking"],
          ["AGENT", "It is 7."],
        ],
      },
      "It is 7.",
      0,
    ],
    [
      "an earlier turn's history",
      {
        history: [
          ["AGENT", "Which?"],
          ["USER", "hi"],
        ],
      },
      "",
      0,
    ],
  ])("is read from a task with %s", async (_name, task, text, partCount) => {
    const end = await ending((await withTask("COMPLETED", task)).url);
    expect([end.state, end.text, end.parts?.length ?? 0]).toEqual(["completed", text, partCount]);
  });

  test("may be a message in the stream of its task", async () => {
    const mock = await serve([{ state: "working" }, { message: "It is 7." }, DONE]);
    expect((await ending(mock.url)).text).toBe("It is 7.");
  });
});

describe("a question", () => {
  const data = { cells: [7, 8] };
  const open = (id, name, args) => ({ data: { id, name, args }, metadata: { adk_type: "function_call" } });
  const confirm = (id) => open(id, "adk_request_confirmation", { originalFunctionCall: { name: "tilt", args: data } });

  test.each([
    [{ parts: [{ data }] }, '{"cells":[7,8]}'],
    [{ parts: [{ text: "Which?" }, { data }] }, 'Which?\n{"cells":[7,8]}'],
    [{ parts: [open("1", "pick", data)] }, 'pick {"cells":[7,8]}'],
    [{ parts: [open("1", "adk_request_input", { message: "Which?", payload: null })] }, "Which?"],
    [{ history: [["AGENT", "Which?"]] }, "Which?"],
  ])("asked as %j has a text", async (task, text) => {
    expect(await ending((await withTask("INPUT_REQUIRED", task)).url)).toMatchObject({ state: "input-required", text });
  });

  test.each([
    [{ kind: "text", text: "yes" }, true],
    [{ kind: "data", data: { resume: { approved: true } } }, true],
    [{ kind: "text", text: "yes, but only cell 7" }, false],
    [{ kind: "data", data: { resume: { approved: true, arguments: { cells: [7] } } } }, false],
  ])("of ADK's confirmations is answered by %j, from any connection", async (part, confirmed) => {
    const { question, text } = await ending((await withTask("INPUT_REQUIRED", { parts: ["1", "2"].map(confirm) })).url);
    expect(text).toBe('May tilt run with {"cells":[7,8]}?\nMay tilt run with {"cells":[7,8]}?');
    const mock = await withTask("COMPLETED", { parts: [{ text: "OK" }] });
    await ending(mock.url, { parts: [part], replyTo: { taskId: "t", questionId: question.id } });
    expect(mock.requests[1].params.message.parts).toMatchObject(
      ["1", "2"].map((id) => ({ data: { id, response: { confirmed } }, metadata: { adk_type: "function_response" } })),
    );
  });
});

describe("a card that names the wrong version", () => {
  const steps = [{ artifact: "7" }, DONE];

  test.each([
    ["0.3", { version: "0.3", card: { protocolVersion: "1.0" } }],
    ["0.3", { version: "0.3", card: { protocolVersion: "1.0" }, streaming: false }],
    ["1.0", { card: { supportedInterfaces: [], url: "/" } }],
  ] as const)("costs one request, and the server's %s is used (%j)", async (version, options) => {
    const mock = await serve(steps, options);
    const agent = await connectA2A(mock.url);
    for (const _turn of [1, 2]) expect(await last(agent.send(HI))).toMatchObject({ state: "completed", text: "7" });
    expect([agent.protocolVersion, mock.messages.length]).toEqual([version, 2]);
    expect(mock.requests.slice(1).filter(({ headers }) => headers["a2a-version"] !== version)).toHaveLength(1);
  });

  test("is not assumed of a server that only lacks the streaming method", async () => {
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, error: { code: -32601, message: "No" } });
    const intercept = ({ operation }) =>
      operation === "stream" ? { status: 200, body } : operation.includes("/") ? { status: 400 } : undefined;
    const agent = await connectA2A((await serve(steps, { intercept })).url);
    expect([(await last(agent.send(HI))).text, agent.protocolVersion]).toEqual(["7", "1.0"]);
  });
});

describe("a worker behind /agents/inner", () => {
  async function behind(path: string, named: string, intercept?: MockAgentOptions["intercept"]) {
    const mock = await serve([{ artifact: "7" }, DONE], {
      version: "0.3",
      path,
      cardPath: "/agents/inner/.well-known/agent-card.json",
      card: { url: named },
      intercept: (request) => (request.operation ? intercept?.(request) : { status: 404, body: "Not found" }),
    });
    const agent = await connectA2A(`${mock.url}/agents/inner`, { headers: { authorization: "Bearer secret" } });
    return { agent, paths: () => mock.requests.slice(1).map(({ path }) => path) };
  }

  test.each([
    ["/a2a", ["/agents/inner/a2a"]],
    ["a2a", ["/agents/inner/a2a"]],
    ["/inner/a2a", ["/agents/inner/a2a"]],
    ["/agents/inner/a2a", ["/agents/inner/a2a"]],
    ["/", ["/agents/inner"]],
    ["/a2a", ["/agents/inner/a2a", "/a2a"]],
  ])("whose card names %s is tried at %j", async (named, tried) => {
    const { agent, paths } = await behind(tried.at(-1), named);
    for (const _turn of [1, 2]) expect((await last(agent.send(HI))).text).toBe("7");
    expect(paths()).toEqual([...tried, tried.at(-1)]);
  });

  test("gets the credential, and the origin that its card names gets nothing", async () => {
    const other = await serve([]);
    const { agent } = await behind("/agents/inner/a2a", `${other.url}/a2a`);
    expect([(await last(agent.send(HI))).text, other.requests]).toEqual(["7", []]);
  });

  test("is not looked for elsewhere once it has answered, or refused the caller", async () => {
    let status;
    const intercept = ({ operation }) => (status && operation !== "card" ? { status } : undefined);
    const { agent, paths } = await behind("/agents/inner/a2a", "/a2a", intercept);
    status = 401;
    await expect(last(agent.send(HI))).rejects.toMatchObject({ code: "unauthorized" });
    status = undefined;
    await last(agent.send(HI));
    status = 404;
    await expect(last(agent.send(HI))).rejects.toThrow("did not answer in A2A");
    expect(paths()).not.toContain("/a2a");
  });
});

test.each([
  [
    {},
    [
      { raw: "AP8=", mediaType: "image/png", filename: "a.png" },
      { url: "s3://b/c", mediaType: "text/csv", filename: "c" },
    ],
  ],
  [
    { version: "0.3" },
    [
      { kind: "file", file: { bytes: "AP8=", mimeType: "image/png", name: "a.png" } },
      { kind: "file", file: { uri: "s3://b/c", mimeType: "text/csv", name: "c" } },
    ],
  ],
] as const)("files keep their bytes, URLs, names and types both ways (%j)", async (options, wire) => {
  const parts = [
    { kind: "file", bytes: "AP8=", mediaType: "image/png", filename: "a.png" },
    { kind: "file", url: "s3://b/c", mediaType: "text/csv", filename: "c" },
  ];
  const mock = await serve([{ artifact: [...wire] }, DONE], options);
  expect((await ending(mock.url, { parts })).parts).toEqual(parts);
  expect(mock.messages[0]?.parts).toEqual(wire);
});
