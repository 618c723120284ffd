import { Agent } from "@bradk/prebuilt";
import { ScriptedModel, startMockMcpServer } from "@bradk/testing";
import { AIMessage } from "@langchain/core/messages";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { describe } from "vitest";
import { oneNode, outcomes } from "./deployed.js";
import { eventually, serve, serveAbove } from "./organisation.js";
import { DURABLE, needs, test } from "./with-rig.js";

const TILT = { type: "object", properties: { tilt: { type: "integer", maximum: 15 } }, required: ["tilt"] };

/** A server whose `retilt` asks for a tilt, and adds what it then does to `done`. */
async function asking(rig, { annotations = {}, requestedSchema = TILT, afterAnswer = () => {}, ...options } = {}) {
  const done = [];
  const run = async ({ cell = "A" }, { elicit }) => {
    const { action, content } = await elicit({ message: `Which tilt for ${cell}?`, requestedSchema });
    done.push(`${cell} ${action} ${content?.tilt}`);
    await afterAnswer();
    return done.at(-1);
  };
  const mock = await startMockMcpServer({ retilt: { annotations, run } }, options);
  rig.defer(() => mock.close());
  return { mock, done, config: { mcpServers: [{ name: "net", url: mock.url }] } };
}

const looping = (llm) =>
  oneNode(({ query }, config) => new Agent({ llm, instructions: "Help.", tools: () => config.listTools() }).run(query));
const calling = () =>
  new ScriptedModel(({ messages }) =>
    messages.at(-1).role === "tool" ? messages.at(-1).text : { toolCalls: [{ name: "retilt" }] },
  );
const direct = (work) => oneNode(async (state, config) => work((await config.listTools())[0], state));

describe.concurrent.for(DURABLE)("on %s", (type) => {
  test(
    "an approved call asks, is answered after both sides restart, and acts once",
    needs(type),
    async ({ rig, expect }) => {
      const { mock, done, config } = await asking(rig, { annotations: { destructiveHint: true } });
      let agent = await serve(rig, rig.place(type), looping(calling()), config);
      const task = await agent.as("engineer").reply(await agent.as("engineer").send("Go."), "yes");
      expect([task.state, task.question.responseSchema]).toEqual(["input-required", TILT]);
      expect(task.statusText).toMatch(/"net" asks, for retilt: Which tilt for A\?.*called again from its start/s);
      await mock.restart();
      agent = await agent.restart(looping(calling()));
      const wrong = await agent.as("engineer").reply(task, "40");
      expect([wrong.state, wrong.statusText, mock.calls.length]).toEqual([
        "input-required",
        expect.stringContaining("does not fit"),
        1,
      ]);
      const end = await agent.as("engineer").reply(wrong, [{ data: { resume: { tilt: 4 } } }]);
      expect([end.text, done, outcomes(end)]).toEqual(["A accept 4", ["A accept 4"], ["retilt approved succeeded"]]);
      expect(new Set(mock.calls.map(({ meta }) => meta["bradk/idempotency-key"])).size).toBe(1);
    },
  );

  test("an answer is not used again after a stop in mid-call", needs(type), async ({ rig, expect }) => {
    const { done, config } = await asking(rig, { afterAnswer: () => done.length === 1 && new Promise(() => {}) });
    const first = await serve(
      rig,
      rig.place(type),
      direct((retilt) => retilt.invoke({})),
      config,
    );
    const task = await first.as("engineer").send("Go.");
    await first.as("engineer").reply(task, "4", { blocking: false });
    await eventually(() => expect(done).toHaveLength(1));
    const engineer = (await first.restart()).as("engineer");
    const again = await engineer.waitFor(task.id, "input-required");
    expect([again.statusText, done.length]).toEqual([expect.stringContaining("may or may not have taken effect"), 1]);
    expect((await engineer.reply(again, "5")).text).toBe("A accept 5");
  });
});

test.concurrent("a decline reaches the server, and a cancel or a no calls nothing", async ({ rig, expect }) => {
  const { mock, done, config } = await asking(rig);
  const engineer = (await serve(rig, rig.place("memory"), looping(calling()), config)).as("engineer");
  const reply = async (answer) => (await engineer.reply(await engineer.send("Go."), answer)).text;
  for (const answer of ["cancel", "No."])
    expect(await reply(answer)).toMatch(/user declined to answer "Which tilt for A\?"/);
  expect([mock.calls.length, done]).toEqual([2, []]);
  for (const answer of ["decline", '{"action":"decline"}']) expect(await reply(answer)).toBe("A decline undefined");
  expect(await reply('{"action":"accept","content":{"tilt":2}}')).toBe("A accept 2");
});

test.concurrent("a call that has its answer is not made again when a later one asks", async ({ rig, expect }) => {
  const { done, config } = await asking(rig);
  const tool_calls = ["B", "C"].map((cell) => ({ id: cell, name: "retilt", args: { cell } }));
  const graph = direct(async (retilt) => {
    await retilt.invoke({ cell: "A" });
    await new ToolNode([retilt]).invoke([new AIMessage({ content: "", tool_calls })]);
    return "Done.";
  });
  const engineer = (await serve(rig, rig.place("memory"), graph, config)).as("engineer");
  let task = await engineer.send("Go.");
  while (task.state === "input-required")
    task = await engineer.reply(task, `${"_ABC".indexOf(/for (\w)\?/.exec(task.statusText)[1])}`);
  expect([task.text, done.sort()]).toEqual(["Done.", ["A accept 1", "B accept 2", "C accept 3"]]);
});

test.concurrent.for(["http", "sse"])(
  "over %s, tasks at once get their own questions and give their own answers",
  async (transport, { rig, expect }) => {
    const { done, config } = await asking(rig, { transport });
    const graph = direct((retilt, { query }) => retilt.invoke({ cell: query }));
    const engineer = (await serve(rig, rig.place("memory"), graph, config)).as("engineer");
    const cells = ["A", "C", "C", "C"];
    const tasks = await Promise.all(cells.map((cell) => engineer.send(cell)));
    expect(tasks.map(({ statusText }) => /for (\w)\?/.exec(statusText)?.[1])).toEqual(cells);
    const ends = await Promise.all(tasks.map((task, tilt) => engineer.reply(task, `${tilt}`)));
    expect([ends.map(({ text }) => text), done.length]).toEqual([
      cells.map((cell, tilt) => `${cell} accept ${tilt}`),
      4,
    ]);
  },
);

test.concurrent("a question that names no call is not put to a task that only happens to be calling", async ({
  rig,
  expect,
}) => {
  let askLate;
  const mock = await startMockMcpServer(
    {
      work: async ({ query }, { elicit }) => {
        if (query === "first") askLate = () => elicit({ message: "For the first task.", requestedSchema: TILT });
        else await askLate().catch(() => {});
        return "Worked.";
      },
    },
    { transport: "sse" },
  );
  rig.defer(() => mock.close());
  const graph = direct((work, { query }) => work.invoke({ query }));
  const agent = await serve(rig, rig.place("memory"), graph, { mcpServers: [{ name: "net", url: mock.url }] });
  await agent.as("ops").send("first");
  expect(await agent.as("engineer").send("second")).toMatchObject({ state: "completed", text: "Worked." });
});

test.concurrent("a worker's question is answered or declined through a supervisor", async ({ rig, expect }) => {
  const { config } = await asking(rig);
  const place = rig.place("memory");
  const worker = await serve(rig, place, looping(calling()), config);
  const engineer = (await serveAbove(rig, place, worker)).as("engineer");
  const reply = async (answer) => (await engineer.reply(await engineer.send("Go."), answer)).text;
  expect([await reply("7"), await reply("decline")]).toEqual(["A accept 7", "A decline undefined"]);
});

test.concurrent("the model gets a server's instructions, and the caller what is for the user", async ({
  rig,
  expect,
}) => {
  const only = (who, block) => ({ ...block, annotations: { audience: [who] } });
  const content = [
    only("assistant", { type: "text", text: "Load is 0.9." }),
    only("assistant", { type: "image", data: "YQ==", mimeType: "image/gif" }),
    only("user", { type: "text", text: "Your code is 1234." }),
    only("user", { type: "image", data: "aGk=", mimeType: "image/png" }),
    only("user", { type: "resource", resource: { uri: "file:///tmp/kpi.csv", mimeType: "text/csv", text: "a,b" } }),
  ];
  const mock = await startMockMcpServer({ retilt: () => ({ content }) }, { instructions: "Tilts are in degrees." });
  rig.defer(() => mock.close());
  const llm = calling();
  const agent = await serve(rig, rig.place("memory"), looping(llm), { mcpServers: [{ name: "net", url: mock.url }] });
  const task = await agent.as("engineer").send("Go.");
  expect(task.state, task.statusText).toBe("completed");
  const seen = JSON.stringify(llm.requests.at(-1));
  expect(seen).toMatch(/Help\..*Tilts are in degrees\./);
  expect(seen).toMatch(/Load is 0\.9\..*retilt\.png\] goes to the user/);
  expect(seen).not.toMatch(/1234|a,b/);
  const files = task.raw.task.artifacts.flatMap(({ parts }) => parts).filter((part) => part.raw);
  expect(files.map(({ filename, raw }) => `${filename} ${atob(raw)}`)).toEqual([
    "retilt.txt Your code is 1234.",
    "retilt.png hi",
    "kpi.csv a,b",
  ]);
});

test.concurrent.for([
  { enum: ["Yes", "No"] },
  {
    oneOf: [
      { const: "Yes", title: "Yes" },
      { const: "No", title: "No" },
    ],
  },
])("a no is an answer where the form offers it: %j", async (choices, { rig, expect }) => {
  const requestedSchema = { type: "object", properties: { tilt: { type: "string", ...choices } } };
  const { config } = await asking(rig, { requestedSchema });
  const engineer = (await serve(rig, rig.place("memory"), looping(calling()), config)).as("engineer");
  expect((await engineer.reply(await engineer.send("Go."), "no")).text).toBe("A accept No");
});
