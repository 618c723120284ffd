import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ask, currentRun } from "@bradk/core";
import { startMockAgent, startModelServer, TestClient } from "@bradk/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { agentThat } from "./agents.js";
import { gate, kept, useBrowser } from "./rig.js";

const { playground, playgroundOn } = useBrowser();
vi.setConfig({ testTimeout: 240_000 });

test("on the network team: an approval applies a change once, a refusal does not, and past tasks come back", async () => {
  const DATA_DIR = mkdtempSync(join(tmpdir(), "playground-"));
  onTestFinished(() => rmSync(DATA_DIR, { recursive: true }));
  // With every token given, no .env is written into the checkout.
  const tokens = Object.fromEntries(
    ["ENGINEER", "LEAD", "OPS", "SUPERVISOR"].map((name) => [`${name}_TOKEN`, `token-of-${name}`]),
  );
  // The real environment beats a developer's .env, so a blank MODEL keeps the team on its rules.
  const env = {
    ...tokens,
    BRADK_DATA_DIR: DATA_DIR,
    WATCH_CRON: "0 0 29 2 *",
    MONITORING_PORT: "0",
    TUNING_PORT: "0",
    NETWORK_PORT: "0",
    CELLS: "5",
    MODEL: "",
  };
  const { page, chat, button, shows, say, printed, openRow, screenshot } = await playground(["apps/network-team"], {
    env,
  });
  const network = await printed(/serving MCP at ([\w.:/]+)/);
  const changes = async () => (await fetch(new URL("/changes", network))).json();
  const panel = page.getByRole("tabpanel");
  await screenshot("welcome");

  await button("How is the network doing?").click();
  await chat.getByRole("row", { name: "cell-2 slow" }).waitFor();
  await shows("Completed");
  await say("Fix the slow cell-2");
  await shows(
    /apply_change.*"cell": "cell-2".*"setting": "tilt"/s,
    page.getByRole("region", { name: "Approval needed" }),
  );
  await shows(/Monitoring Agent.*RulesModel.*call_tuning_agent\s+waiting.*Tuning Agent.*apply_change/s, panel);
  expect(await page.locator(".node.waiting text").textContent()).toBe("act");
  expect(await changes()).toEqual([]);
  await shows(/waiting for [\d.]+ m?s\s+Input.*Fix cell-2/s, await openRow("Tuning Agent"));
  await openRow("Tuning Agent");
  await page.mouse.move(0, 0);
  await screenshot("playground");

  await button("Approve").dblclick();
  await shows(/Approved.*from 52 to 127 Mbps.*Completed/s);
  expect(await changes()).toEqual([{ cell: "cell-2", setting: "tilt", value: 6 }]);
  await chat
    .getByText(/\d+ updates/)
    .last()
    .click();
  await shows("Tuning Agent: Calling apply_change…");
  await button("Switch between light and dark").click();
  await screenshot("dark");

  await page.getByRole("tab", { name: "Trace" }).focus();
  await page.keyboard.press("ArrowRight");
  await shows(
    /Network Supervisor.*Monitoring Agent.*Tuning Agent/s,
    page.getByRole("table", { name: "Usage by agent" }),
  );
  await screenshot("usage");
  await page.keyboard.press("ArrowRight");
  await panel.locator("summary").last().click();
  await shows("TASK_STATE_COMPLETED", panel);
  await screenshot("events");
  await page.getByRole("tab", { name: "Events" }).press("End");
  await shows('"id": "look-after-network"', panel);

  await button("New conversation").click();
  await say("Fix cell-4");
  await button("Refuse").waitFor();
  await page.reload();
  await page.getByRole("button", { name: /Fix cell-4.*Needs an answer/ }).click();
  await page.getByLabel("Reason for refusing").fill("Not today");
  await button("Refuse").press("Enter");
  await shows(/Refused: Not today.*cell-4 is as it was/s);
  expect(await changes()).toHaveLength(1);
  await page.getByRole("button", { name: /Fix the slow cell-2/ }).click();
  await shows(/How is the network doing.*Approve apply_change.*Approved.*from 52 to 127 Mbps/s);
});

test("on the RNG agent, in a narrow window: each pane is in reach, and nothing overflows", async () => {
  const model = await kept(
    startModelServer([
      { toolCalls: [{ name: "random_number_generator", args: {} }] },
      `You rolled **4**. ${"x".repeat(200)}`,
    ]),
  );
  const options = { env: model.env, viewport: { width: 380, height: 720 }, colorScheme: "dark" };
  const { page, chat, button, shows, overflows, screenshot } = await playground(["apps/rng-agent"], options);
  const background = () => page.locator("body").evaluate((body) => getComputedStyle(body).backgroundColor);
  await button("Roll two dice").click();
  await shows(/You rolled 4.*Completed\s+\d+ tokens/s);
  expect(await overflows()).toBe(false);
  await screenshot("narrow-chat");
  await chat.getByRole("button", { name: "Inspect" }).click();
  await shows(/generation.*translation.*Timeline.*model/s, page.getByRole("tabpanel"));
  expect(await chat.isVisible()).toBe(false);
  await screenshot("narrow-trace");
  await button("History").click();
  await shows("Roll two dice", page.getByRole("navigation", { name: "History" }));

  const dark = await background();
  await button("Switch between light and dark").click();
  await page.reload();
  expect([dark, await background()]).toEqual(["rgb(19, 22, 25)", "rgb(255, 255, 255)"]);
});

test("Markdown streams while the running node is lit, and Cancel reaches the node, after a reload too", async () => {
  const more = gate();
  const signals = [];
  const start = agentThat(async () => {
    const run = currentRun();
    signals.push(run.signal);
    const answer = run.openAnswer();
    answer.write("So far **so");
    await more.opened;
    answer.write(" good**");
    return new Promise((_, reject) => run.signal.addEventListener("abort", () => reject(run.signal.reason)));
  });
  const { agent, page, chat, button, shows, say, screenshot } = await playgroundOn(start);
  await say("First");
  await shows("So far **so");
  more.open();
  await shows("so good", chat.locator("strong"));
  await expect.poll(() => page.locator(".node.running text").allTextContents()).toEqual(["work"]);
  expect(await page.locator(".node.succeeded text").allTextContents()).toEqual(["get ready"]);
  expect(await page.locator(".edge.conditional text").allTextContents()).toEqual(["go", "skip"]);
  const barOf = async (state) => (await page.locator(`.span.${state} .track rect`).boundingBox()).width;
  await expect.poll(async () => (await barOf("running")) / (await barOf("succeeded"))).toBeGreaterThan(2);
  await screenshot("running");
  await page.keyboard.press("Escape");
  await shows("Canceled");
  await expect.poll(() => signals[0].aborted).toBe(true);
  await shows(/work\s+stopped/, page.getByRole("tabpanel"));
  await screenshot("canceled");

  await say("Second");
  await expect.poll(() => signals.length).toBe(2);
  await page.reload();
  await page.getByRole("button", { name: /Second.*Working/ }).click();
  await button("Cancel task").click();
  await expect.poll(() => signals[1].aborted).toBe(true);
  await shows(/Second.*Canceled/s);
  expect((await new TestClient(agent.url).list()).map(({ state }) => state)).toEqual(["canceled", "canceled"]);
});

test("a question is in view when the chat is shown again, or the window shrinks", async () => {
  const read = gate();
  const start = agentThat(async () => {
    await read.opened;
    return ask(`${"A line.\n\n".repeat(40)}Go on?`, { schema: z.boolean() });
  });
  const { page, button, shows, say } = await playgroundOn(start, {
    viewport: { width: 380, height: 720 },
  });
  const hiddenBelow = () =>
    page.locator(".scroller").evaluate((one) => one.scrollHeight - one.scrollTop - one.clientHeight);
  await say("Start");
  await button("History").click();
  read.open();
  await shows("Waiting for you", page.getByRole("navigation", { name: "History" }));
  await button("Chat").click();
  await expect.poll(hiddenBelow).toBeLessThan(2);
  await page.setViewportSize({ width: 380, height: 500 });
  await expect.poll(hiddenBelow).toBeLessThan(2);
});

test.each([true, false])("the old Python kit's task ends at its answer (streaming: %s)", async (streaming) => {
  const metadata = { usage: { input_tokens: 3, output_tokens: 4, total_tokens: 7, inference_time: 1 } };
  const script = ({ text }) => [{ state: "working", text: "Thinking", metadata }, { artifact: `Got ${text}.` }];
  const { shows, say } = await playgroundOn((at) => startMockAgent(script, { ...at, version: "0.3", streaming }));
  await say("one");
  await shows(/Got one\.\s+Completed/);
  await say("two");
  await shows(/Got two\.\s+Completed/);
});

test("hostile text in a card, a status, a question or an answer stays text, and loads nothing", async () => {
  const bystander = await kept(startMockAgent(() => ""));
  const tag = `<img src="${bystander.url}/tag.png" onerror="alert(1)">`;
  const markdown = [
    `${tag} <script>alert(2)</script> <iframe src="${bystander.url}"></iframe> <svg onload="alert(3)">`,
    `<style>body { background: url(${bystander.url}/style.png) }</style><form><button>Approve</button></form>`,
    `![pixel ${tag}](${bystander.url}/pixel.png) [script](javascript:alert(4)) [data](data:text/html,hi)`,
    `[own](/api/agent) [fine](${bystander.url}/page)`,
    `\`\`\`"><img src=x>\n${tag}\n\`\`\``,
  ].join("\n\n");
  const interrupt = { id: "q1", approval: { tool: tag, arguments: { path: "safe\u202etxt.exe", tag } } };
  const files = [{ url: "javascript:alert(5)", filename: tag }, { data: { tag } }];
  const agent = await kept(
    startMockAgent(
      ({ taskId }) =>
        taskId
          ? [{ artifact: markdown }, { artifact: files, id: "files" }, { state: "failed", text: tag }]
          : [
              { state: "working", text: tag, metadata: { activity: 7, usage_total: "lots" } },
              { state: "input-required", text: markdown, messageMetadata: { interrupt } },
            ],
      {
        name: tag,
        card: {
          description: tag,
          iconUrl: `${bystander.url}/icon.png`,
          skills: [{ id: "s", name: tag, examples: [tag] }],
        },
      },
    ),
  );
  const { page, chat, button, shows, screenshot } = await playground(["--url", agent.url]);
  await button(tag).click();
  await shows("safe\\u202etxt.exe");
  await button("Approve").click();
  await shows("Failed");
  expect(agent.messages[1].metadata).toEqual({ interrupt: { id: "q1" } });
  await shows("<script>alert(2)</script>");
  await screenshot("hostile");

  expect(
    await page
      .locator("body :is(script, iframe, style, [onerror], [onload], [style], img:not([src$='/icon.svg']))")
      .count(),
  ).toBe(0);
  expect(await chat.locator(".markdown :is(form, button, svg)").count()).toBe(0);
  const links = await chat.locator("a[href]").evaluateAll((all) => all.map(({ href }) => href));
  expect(links).toContain(`${bystander.url}/pixel.png`);
  expect(links.filter((href) => !href.startsWith(bystander.url))).toEqual([]);
  expect(bystander.requests).toEqual([]);
});

test.each([
  { version: "0.3", path: "/rpc" },
  { version: "0.3", streaming: false },
  { version: "1.0", binding: "HTTP+JSON" },
])("another kit's agent, %j, can be talked to", async (options) => {
  const usage = { input_tokens: 3, output_tokens: 4 };
  const script = ({ text, taskId }) => {
    if (text === "Hello") return [{ message: "Just a *message*." }];
    if (text === "Break")
      return [{ error: { code: -32603, message: "It broke" } }, { state: "failed", text: "It broke" }];
    if (!taskId)
      return [
        { state: "working", text: "Thinking" },
        { state: "input-required", text: "Which colour?" },
      ];
    return [
      { state: "working" },
      { close: "clean" },
      { wait: 100 },
      { artifact: `It is ${text}.` },
      { state: "completed", metadata: { usage } },
    ];
  };
  const { agent, page, chat, shows, say } = await playgroundOn((at) => startMockAgent(script, { ...at, ...options }));
  await shows("does not show its graph", page.getByRole("tabpanel"));
  await say("Paint it");
  await shows(/Which colour.*Waiting for you/s);
  await say("green");
  await shows(/It is green\..*Completed\s+7 tokens/s);
  expect(await chat.getByText("Which colour?").count()).toBe(1);
  await say("Hello");
  await shows("Just a message.");
  expect(new Set(agent.messages.map(({ contextId }) => contextId)).size).toBe(1);
  await say("Break");
  await shows("It broke");
});
