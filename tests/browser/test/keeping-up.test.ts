// The playground when things happen out of its sight: in another conversation, in another tab, or to the agent.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ask, currentRun } from "@bradk/core";
import { startMockAgent, startModelServer, TestClient } from "@bradk/testing";
import { START } from "@langchain/langgraph";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { agentThat, graphOf, guardedChange, served } from "./agents.js";
import { gate, kept, useBrowser } from "./rig.js";

const { playground, playgroundOn } = useBrowser();
const change = guardedChange(() => "Applied.");
const applyChange = () => change.invoke({ cell: "cell-2", tilt: 6 });

test("each draft stays with its own conversation", async () => {
  const schema = z.object({ title: z.string() });
  const start = agentThat((query) => (query === "Form" ? ask("Details?", { schema }).title : applyChange()));
  const { page, button, say } = await playgroundOn(start);
  const message = page.getByLabel("Message");
  const show = (name) => page.getByRole("button", { name: new RegExp(`^${name}`) }).click();
  await say("Form");
  await page.getByLabel("title").fill("Mast check");
  for (const name of ["First", "Second"]) {
    await button("New conversation").click();
    await say(name);
    await button("Approve").waitFor();
  }
  await message.fill("yes");
  await page.getByLabel("Reason for refusing").fill("Not today");
  const typed = async () => [await message.inputValue(), await page.getByRole("log").getByRole("textbox").inputValue()];
  await show("First");
  await expect.poll(typed).toEqual(["", ""]);
  await show("Form");
  await expect.poll(typed).toEqual(["", "Mast check"]);
  await show("Second");
  await expect.poll(typed).toEqual(["yes", "Not today"]);
});

test("a question that is answered elsewhere shows its outcome without a click, and a late approval is not shown as given", async () => {
  const { agent, page, chat, button, shows, say } = await playgroundOn(agentThat(applyChange));
  const other = new TestClient(agent.url);
  const refuse = async () =>
    other.reply((await other.list({ state: "input-required" }))[0], { resume: { approved: false } });
  await say("Change it");
  await button("Approve").waitFor();
  await refuse();
  await shows(/Refused.*Completed/s);

  await say("Again");
  await button("Approve").waitFor();
  await page.route("**/api/call", async (route) => {
    if (route.request().postDataJSON().resume) await refuse();
    await route.continue();
  });
  await button("Approve").click();
  await shows(/Again.*Refused.*Completed.*The agent did not confirm this reply/s);
  expect(await chat.locator(".verdict").allInnerTexts()).toEqual(["Refused", "Refused"]);
});

test("a question that expires says so without a click", async () => {
  const { panel, shows, say } = await playgroundOn(agentThat(applyChange, { limits: { "question-timeout": 1 } }));
  await say("Change it");
  await shows(/question_expired\s+Failed/);
  await shows(/question.*expired/s, panel);
});

test("a task that is canceled before it has an id is canceled once it has one", async () => {
  const start = agentThat(() => new Promise((resolve) => currentRun().signal.addEventListener("abort", resolve)));
  const { agent, page, button, shows, say } = await playgroundOn(start);
  const held = gate();
  await page.route("**/api/call", (route) => held.opened.then(() => route.continue()));
  await say("Go");
  await button("Cancel task").click();
  await shows("Canceling…");
  held.open();
  await shows("Canceled");
  expect((await new TestClient(agent.url).list()).map(({ state }) => state)).toEqual(["canceled"]);
});

test("a task that waits is listed first behind 52 others, older ones are paged, and an early one is scrolled to", async () => {
  const { agent, page, chat, button, shows } = await playgroundOn(
    agentThat((query) => (query === "Wait" ? ask("Go on?") : "Done.")),
  );
  const client = new TestClient(agent.url);
  await client.send("Wait");
  for (let turn = 1; turn <= 52; turn++)
    await client.send(`Turn ${turn}`, { contextId: turn <= 14 ? "long" : undefined });
  await page.reload();
  const titles = () => page.locator(".history .title").allInnerTexts();
  await expect.poll(titles).toHaveLength(51);
  expect((await titles()).slice(0, 2)).toEqual(["Wait", "Turn 52"]);
  await button("Show older tasks").click();
  await page.getByRole("button", { name: /^Turn 2 / }).click();
  await expect.poll(() => chat.getByText("Done.").count()).toBe(14);
  const top = async (text) => (await chat.getByText(text, { exact: true }).boundingBox()).y;
  expect([(await top("Turn 2")) > 0, (await top("Turn 2")) < 150, (await top("Turn 14")) > 940]).toEqual([
    true,
    true,
    true,
  ]);
  await page.getByRole("button", { name: /^Wait / }).click();
  await shows("Go on?");
});

test("the header follows an agent that shuts down, wants a token and comes back changed, and what was typed stays", async () => {
  const [started, finish] = [gate(), gate()];
  onTestFinished(() => finish.open("Done."));
  const { agent, port, page, panel, shows, say, screenshot } = await playgroundOn(
    agentThat(() => started.open() ?? finish.opened),
  );
  const header = page.getByRole("banner");
  const message = page.getByLabel("Message");
  const running = new TestClient(agent.url).send("Keep busy");
  await started.opened;
  let closing;
  // The agent begins to shut down while the message is on its way.
  await page.route("**/api/call", (route) => {
    closing ??= agent.close();
    return route.continue();
  });
  await say("Anyone there?");
  await shows("The agent did not confirm this message.");
  expect(await message.inputValue()).toBe("Anyone there?");
  await shows(/Not ready|Offline/, header);
  finish.open("Done.");
  await Promise.all([running, closing]);
  await shows("Offline", header);

  const guarded = await kept(
    agentThat(() => "No.", { auth: { tokens: { ops: "token-of-the-ops" } } })({ port, name: "Guarded" }),
  );
  await shows(/Guarded\s+Not authorized/, header);
  await shows(/401.*BRADK_TOKEN/, page.locator(".outage"));
  await screenshot("refused");
  await guarded.close();

  const graph = graphOf((builder) =>
    builder.addNode("greet", () => ({ answer: "Back again." })).addEdge(START, "greet"),
  );
  await kept(served(graph)({ port, name: "Greeter" }));
  await shows(/Greeter\s+Connected/, header);
  await shows("greet", panel);
  await message.press("Enter");
  await shows(/Anyone there\?\s+Back again/);
});

test("another kit's agent that answers 401 is not called connected", async () => {
  let refusing = true;
  const intercept = ({ operation }) => (refusing && operation !== "card" ? { status: 401 } : undefined);
  const { page, shows, say } = await playgroundOn((at) => startMockAgent(() => "Hello.", { ...at, intercept }));
  await say("Hi");
  await shows("Not authorized", page.getByRole("status"));
  refusing = false;
  await page.getByLabel("Message").press("Enter");
  await shows("Hello.");
  await shows("Connected", page.getByRole("status"));
});

test("at 400 px a crash shows its cause in whichever pane is open, and what was typed stays", {
  timeout: 240_000,
}, async () => {
  const folder = mkdtempSync(join(tmpdir(), "playground-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "agent.json"), JSON.stringify({ name: "Fragile", description: "Breaks." }));
  const { env } = await kept(startModelServer([]));
  const { page, button, shows, overflows, screenshot } = await playground([folder], {
    env,
    viewport: { width: 400, height: 720 },
  });
  await page.getByLabel("Message").fill("Half a thought");
  await button("Inspect").click();
  writeFileSync(join(folder, "agent.json"), "{");
  await page
    .getByRole("alert")
    .filter({ hasText: /agent\.json.*save a file/s })
    .waitFor({ timeout: 120_000 });
  await shows("Offline", page.getByRole("status"));
  expect(await overflows()).toBe(false);
  await screenshot("crash");
  await button("Chat").click();
  expect(await page.getByLabel("Message").inputValue()).toBe("Half a thought");
});
