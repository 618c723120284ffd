import { Agent } from "@bradk/prebuilt";
import { startModelServer } from "@bradk/testing";
import { Annotation, END, START, StateGraph } from "@langchain/langgraph";
import { expect, test } from "vitest";
import { agentThat, graphOf, guardedChange, served } from "./agents.js";
import { gate, kept, useBrowser } from "./rig.js";

const { playgroundOn } = useBrowser();
const llmAt = ({ baseUrl }, model = "scripted") => ({ provider: "openai", model, baseUrl, apiKey: "none" });

test("a node's row has its input and its update, and a failed one's the cause, file and line", async () => {
  const start = agentThat((query) => {
    if (query === "Break") throw new Error("The mast fell over.");
    return "Planned.";
  });
  const { shows, say, openRow } = await playgroundOn(start);
  await say("Plan it");
  await shows("Completed");
  await shows(/Input.*"query": "Plan it".*Update.*"answer": "Planned."/s, await openRow("work"));
  await say("Break");
  await shows(/The mast fell over.*trace\.test\.ts:\d+/s, await openRow(/work\s*failed/));
});

test("a call that breaks its schema, names no tool, waits or is refused has a row, as has its question", async () => {
  const calls = [
    ["apply_change", { cell: 7 }],
    ["wipe", { all: true }],
    ["apply_change", { cell: "cell-2", tilt: 6 }],
  ];
  const model = await kept(
    startModelServer([...calls.map(([name, args]) => ({ toolCalls: [{ name, args }] })), "Left as it was."]),
  );
  const agent = new Agent({ llm: llmAt(model), tools: [guardedChange(() => "Applied.")] });
  const { page, button, shows, say, openRow, screenshot } = await playgroundOn(served(agent));
  await say("Fix it");
  const waiting = await openRow(/tool\s*apply_change\s*waiting/);
  await shows(/Reason.*approval.*Arguments.*"tilt": 6/s, waiting);
  await page.getByLabel("Reason for refusing").fill("Not today");
  await button("Refuse").click();
  await shows("Left as it was.");
  await shows(/Reason.*Not today.*Arguments.*"tilt": 6/s, page.locator(".span.refused[data-kind=tool]"));
  await shows(/Reason.*cell.*Arguments.*"cell": 7/s, await openRow(/apply_change\s*failed/));
  await shows(/Reason.*wipe.*Arguments.*"all": true/s, await openRow("wipe"));
  await shows(/Question.*Approve apply_change.*Answer.*Not today/s, await openRow("question"));
  await screenshot("calls");
});

test("a worker's calls are in the timeline, which is whole after a reload at an approval", async () => {
  const change = guardedChange(() => "Applied.");
  const worker = await kept(agentThat(() => change.invoke({ cell: "cell-2", tilt: 6 }))({ port: 0, name: "Tuner" }));
  const graph = graphOf((builder, config) =>
    builder
      .addNode("delegate", async ({ query }) => ({ answer: (await config.remoteAgent("tuner").call(query)).content }))
      .addEdge(START, "delegate"),
  );
  const { page, panel, button, shows, say } = await playgroundOn(
    served(graph, { "remote-agents": [{ name: "tuner", url: worker.url }] }),
  );
  const whole = /delegate\s+waiting.*Tuner.*get ready.*work.*apply_change\s+waiting/s;
  await say("Fix it");
  await shows(whole, panel);
  await page.reload();
  await shows(whole, panel);
  await button("Approve").click();
  await shows(/delegate\s+\d.*get ready.*apply_change\s+\d/s, panel);
});

test("a model call that a cancel cuts short is stopped, and a subgraph's node does not mark its namesake", async () => {
  const [asked, never] = [gate(), gate()];
  const model = await kept(startModelServer(() => asked.open() ?? never.opened));
  const inner = new StateGraph(Annotation.Root({ query: Annotation() }))
    .addNode("report", () => new Agent({ llm: llmAt(model) }).run("Write it"))
    .addEdge(START, "report")
    .compile();
  const graph = graphOf((builder) =>
    builder
      .addNode("research", ({ query }) => inner.invoke({ query }))
      .addNode("report", () => ({ answer: "Done." }))
      .addEdge(START, "research")
      .addEdge("research", "report"),
  );
  const { page, panel, button, shows, say } = await playgroundOn(served(graph));
  const marks = () => page.locator(".node title").allTextContents();
  await say("Go");
  await asked.opened;
  await shows(/report\s+running.*model.*running/s, panel);
  expect(await marks()).toEqual(["research: running", "report: idle"]);
  await button("Cancel task").click();
  await shows(/model\s+\S+\s+stopped/, panel);
  expect(await panel.innerText()).not.toMatch(/failed/i);
  expect(await marks()).toEqual(["research: stopped", "report: idle"]);
  never.open("Too late.");
});

test("a node's edge to itself starts and ends on it, and names in any script each get their own box", async () => {
  const graph = graphOf((builder) =>
    builder
      .addNode("解析", () => ({}))
      .addNode("回答", () => ({ answer: "好" }))
      .addEdge(START, "解析")
      .addConditionalEdges("解析", () => "done", { again: "解析", done: "回答" })
      .addEdge("回答", END),
  );
  const { page, screenshot } = await playgroundOn(served(graph));
  const drawing = await page.locator(".graph svg").evaluate((svg) => {
    const nodes = [...svg.querySelectorAll(".node")].map((node) => [
      node.lastChild.textContent,
      node.querySelector("rect").getBBox(),
    ]);
    const nodesAt = ({ x, y }) =>
      nodes
        .filter(([, box]) => x > box.x - 1 && x < box.x + box.width + 1 && y > box.y - 1 && y < box.y + box.height + 1)
        .map(([name]) => name);
    return [...svg.querySelectorAll(".edge path")].map(
      (path) => `${nodesAt(path.getPointAtLength(0))} > ${nodesAt(path.getPointAtLength(path.getTotalLength()))}`,
    );
  });
  await screenshot("loop");
  expect(drawing.sort()).toEqual(["start > 解析", "回答 > end", "解析 > 回答", "解析 > 解析"]);
});

test("the bill's figures are whole at any width, and a cost that leaves a model out says so, in the chat and on the task", async () => {
  const usage = { inputTokens: 6400, outputTokens: 21 };
  const model = await kept(startModelServer(() => ({ text: "Done.", usage })));
  const start = agentThat(
    async (query) => {
      await new Agent({ llm: llmAt(model, "small") }).run(query);
      return new Agent({ llm: llmAt(model, "large") }).run(query);
    },
    { prices: { small: { input: 1.2125, output: 0 } } },
  );
  const { page, button, shows, say, overflows, screenshot } = await playgroundOn(start);
  const broken = () =>
    page.locator(".usage :is(dd, td)").evaluateAll((all) =>
      all
        .filter((one) => {
          const range = document.createRange();
          range.selectNodeContents(one);
          return range.getClientRects().length !== 1 || one.scrollWidth > one.clientWidth;
        })
        .map((one) => one.textContent),
    );
  async function checkBill() {
    for (const width of [1280, 1100, 800, 400]) {
      await page.setViewportSize({ width, height: 800 });
      if (await button("Inspect").first().isVisible()) await button("Inspect").first().click();
      await shows(
        /12,842.*Partial cost\s+0\.00776\s+The cost is partial: there is no price for large/s,
        page.locator(".usage"),
      );
      expect([await broken(), await overflows()]).toEqual([[], false]);
    }
  }
  await say("Go");
  await shows("Completed");
  await page.getByRole("tab", { name: "Usage" }).click();
  await checkBill();
  await screenshot("narrow-usage");
  await page.goto(page.url().replace("#/chat", "#/tasks"));
  await page.getByRole("region", { name: "Bill" }).waitFor();
  await checkBill();
});
