import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { AgentApplication } from "@bradk/a2a-server";
import { ask } from "@bradk/core";
import { startModelServer, TestClient } from "@bradk/testing";
import Fastify from "fastify";
import { expect, onTestFinished, test } from "vitest";
import { agentThat, graphThat, guardedChange } from "./agents.js";
import { freePort, kept, startProgram, useBrowser } from "./rig.js";

const { visit } = useBrowser();
const NARROW_AND_DARK = { viewport: { width: 400, height: 800 }, colorScheme: "dark" };

async function signedIn(url, name, options) {
  const tab = await visit(url, options);
  await tab.page.getByLabel("Token").fill(`token-of-the-${name}`);
  await tab.page.keyboard.press("Enter");
  await tab.button("Sign out").waitFor();
  return tab;
}

/** Presses Tab until `target` has the focus. */
async function tabTo(page, target) {
  await target.waitFor();
  for (let presses = 0; !(await target.evaluate((one) => one === document.activeElement)); presses++) {
    expect(presses).toBeLessThan(40);
    await page.keyboard.press("Tab");
  }
}

async function startTeam(FOLDER, ports, env) {
  const members = ["Supervisor", "Planner", "Tuner"].map((NAME, index) => {
    const WORKER_URL = ports[index + 1] ? `http://127.0.0.1:${ports[index + 1]}` : "";
    const own = { NAME, FOLDER, WORKER_URL, HOST: "127.0.0.1", PORT: `${ports[index]}` };
    return startProgram([join(import.meta.dirname, "team-member.ts")], { ...env, ...own });
  });
  const crash = () => Promise.all(members.map((member) => member.crash()));
  onTestFinished(crash);
  await Promise.all(members.map(({ printed }) => printed(/(serving A2A)/)));
  for (const port of ports)
    await expect.poll(async () => (await fetch(`http://127.0.0.1:${port}/readyz`)).ok).toBe(true);
  return crash;
}

test("a task fails two hops down; after a restart an operator retries it, a lead edits its change, and a stranger sees nothing", {
  timeout: 240_000,
}, async () => {
  const folder = mkdtempSync(join(tmpdir(), "console-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const lines = (file) =>
    existsSync(join(folder, file)) ? readFileSync(join(folder, file), "utf8").trim().split("\n") : [];
  const model = await kept(
    startModelServer(({ messages }) =>
      messages.at(-1).role === "tool"
        ? messages.at(-1).text.split("\n").at(-1)
        : { toolCalls: [{ name: "apply_change", args: { cell: "cell-2", tilt: 9 } }] },
    ),
  );
  const env = { MODEL: "openai:scripted", BASE_URL: model.baseUrl };
  const ports = await Promise.all([freePort(), freePort(), freePort()]);
  const url = `http://127.0.0.1:${ports[0]}`;
  const crash = await startTeam(folder, ports, env);
  const failed = await new TestClient(url, { token: "token-of-the-engineer" }).send("Fix the slow cell-2");
  expect(failed.state).toBe("failed");
  expect(failed.text).not.toContain("inventory");
  await crash();
  writeFileSync(join(folder, "inventory"), "");
  await startTeam(folder, ports, env);

  const ops = await signedIn(`${url}/bradk/console`, "ops");
  await ops.page.getByLabel("State").selectOption("Failed");
  await ops.page.getByRole("link", { name: /Fix the slow cell-2.*Failed.*engineer/ }).click();
  expect(ops.page.url()).toBe(`${url}/bradk/console#/tasks/${failed.id}?state=failed`);
  await ops.shows(
    /inventory database refused.*check inventory of Supervisor → Planner → Tuner/s,
    ops.region("Failure"),
  );
  await ops.screenshot("console-failure");
  await ops.page.getByText("Stack").click();
  await ops.shows(/team-member\.ts:\d+/, ops.region("Failure"));
  await ops.button("Retry from the failure").click();
  await ops.shows(/Needs an answer.*Retry of.*apply_change.*someone with the role sre-lead/s);
  expect(await ops.button("Approve").count()).toBe(0);
  const retried = ops.page.url();

  const stranger = await signedIn(retried.replace(/\?.*/, ""), "stranger");
  await stranger.shows("There is no such task");
  await stranger.shows("No tasks yet.", stranger.page.getByRole("navigation", { name: "Tasks" }));
  await stranger.page.goto(`${url}/bradk/console#/inbox/${failed.id}`);
  await stranger.shows(/Nothing is waiting for you.*There is no such task/s, stranger.page.locator("body"));
  expect(await stranger.page.content()).not.toMatch(/cell-2|engineer|inventory/);

  // By keyboard alone, on a phone's width.
  const lead = await signedIn(`${url}/bradk/console`, "lead", NARROW_AND_DARK);
  const press = async (target) => {
    await tabTo(lead.page, target);
    await lead.page.keyboard.press("Enter");
  };
  await press(lead.page.getByRole("link", { name: "Inbox 1" }));
  await press(lead.page.getByRole("link", { name: /apply_change.*engineer/ }));
  await press(lead.button("Edit"));
  await tabTo(lead.page, lead.page.getByLabel("tilt"));
  await lead.page.keyboard.type("60\n");
  await lead.shows("Enter 10 or less.");
  await lead.screenshot("console-edit");
  expect([lines("changes"), await lead.overflows()]).toEqual([[], false]);
  await lead.page.keyboard.press("End");
  await lead.page.keyboard.press("Backspace");
  await lead.page.keyboard.press("Enter");
  await lead.shows(/Completed.*tilt of cell-2 is now 6/s);
  expect(await lead.overflows()).toBe(false);

  await ops.shows(/edited and approved by lead.*Ran.*"tilt": 6.*Proposed.*"tilt": 9/s, ops.region("Approvals"));
  await ops.shows(/Planner.*Tuner.*model.*apply_change/s, ops.region("Timeline"));
  await ops.shows(/Cost\s+0\.\d+.*Tuner\s+[1-9]/s, ops.region("Bill"));
  await ops.page.getByLabel("State").selectOption("Any state");
  await ops.page.getByRole("link", { name: /Fix the slow cell-2.*Completed/ }).waitFor();
  await ops.screenshot("console");
  expect([lines("changes"), lines("measurements")]).toEqual([['{"cell":"cell-2","tilt":6}'], ['"cell-2"']]);
  await ops.page.getByRole("link", { name: failed.id.slice(0, 8) }).click();
  await ops.shows(/Failed.*Retried as/s);
  expect(await ops.button("Retry from the failure").count()).toBe(0);
  expect([...ops.requests, ...lead.requests].filter((address) => address.includes("token-of"))).toEqual([]);
});

test("a wrong token is refused, and a good one stays with its tab until it signs out", async () => {
  const config = { console: true, auth: { tokens: { ops: "token-of-the-ops" } } };
  const agent = await kept(agentThat(() => "Done.", config)({ port: 0, name: "Planner" }));
  const { page, button, shows, screenshot } = await visit(`${agent.url}/bradk/console/`);
  await page.getByLabel("Token").fill("wrong");
  await button("Sign in").click();
  await shows("does not accept that token");
  await screenshot("console-sign-in");
  await page.getByLabel("Token").fill("token-of-the-ops");
  await button("Sign in").click();
  await button("Sign out").waitFor();
  await page.reload();
  await shows("No tasks yet.", page.locator("body"));
  expect(await page.context().storageState()).toEqual({ cookies: [], origins: [] });
  await button("Sign out").click();
  await button("Sign in").waitFor();
  expect(await page.evaluate(() => JSON.stringify(sessionStorage))).not.toContain("token-of");
});

test("under a prefix and behind a hook: filters, paging, an answer, a refusal and a cancel, with users' text as text", async () => {
  const tag = '<img src=x onerror="alert(1)">';
  const change = guardedChange(() => "Applied.");
  const work = (query) =>
    query === tag
      ? change.invoke({ cell: tag, tilt: 1 })
      : query.startsWith("Ask")
        ? `It is ${ask("Which colour?")}.`
        : "Done.";
  const application = new AgentApplication({
    graph: graphThat(work),
    card: { name: tag, description: "" },
    config: { console: true, history: { content: true } },
    env: { LOG_LEVEL: "silent" },
    authenticate: ({ headers }) => headers["x-user"] && { name: headers["x-user"], roles: ["operator"] },
  });
  const app = await kept(Fastify({ forceCloseConnections: true }));
  await app.register(application.plugin(), { prefix: "/agents/planner" });
  const url = `${await app.listen({ port: 0, host: "127.0.0.1" })}/agents/planner`;
  const clientOf = (name) => new TestClient(url, { headers: { "x-user": name } });
  const [guarded, asking, abandoned] = [
    await clientOf("ops").send(tag),
    await clientOf("ops").send("Ask"),
    await clientOf("engineer").send("Ask again"),
  ];
  for (let count = 1; count <= 25; count++) await clientOf("batch").send(`Job ${count}`);
  const policy = (await fetch(`${url}/bradk/console`)).headers.get("content-security-policy");
  expect([policy, (await fetch(`${url}/bradk/tasks`)).status]).toEqual([
    expect.stringMatching(/^default-src 'none'(?!.*unsafe)/),
    401,
  ]);

  const { page, button, shows, region, openRow } = await visit(`${url}/bradk/console`, {
    extraHTTPHeaders: { "x-user": "ops" },
  });
  const titles = () => page.locator(".rows .title").allInnerTexts();
  await expect.poll(titles).toHaveLength(25);
  await button("Next").click();
  await expect.poll(titles).toEqual(["Ask again", "Ask", tag]);
  await page.getByLabel("Caller").fill("engineer");
  await page.keyboard.press("Enter");
  await expect.poll(titles).toEqual(["Ask again"]);
  await page.getByRole("link", { name: "Ask again" }).click();
  await button("Cancel task").dblclick();
  await button("Keep it").waitFor();
  expect((await clientOf("engineer").get(abandoned.id)).state).toBe("input-required");
  await button("Yes, cancel it").click();
  await shows("Canceled");
  expect((await clientOf("engineer").get(abandoned.id)).state).toBe("canceled");

  await page.goto(`${url}/bradk/console#/inbox/${asking.id}`);
  await page.getByRole("textbox", { name: "Answer" }).fill("green");
  await button("Send answer").click();
  await shows("It is green.", region("Answer"));

  const contested = await clientOf("ops").send("Ask both");
  await page.goto(`${url}/bradk/console#/inbox/${contested.id}`);
  await page.getByRole("textbox", { name: "Answer" }).fill("red");
  await page.route(
    "**/answer",
    (route) =>
      clientOf("ops")
        .reply(contested, "blue")
        .then(() => route.continue()),
    { times: 1 },
  );
  await button("Send answer").click();
  await shows("It is blue.", region("Answer"));
  await shows(/answered|ended|completed/, page.getByRole("alert"));

  await page.getByRole("link", { name: "apply_change" }).click();
  await page.getByLabel("Reason for refusing").fill(tag);
  await button("Refuse").click();
  await shows(/refused by ops.*Did not run.*“<img src=x/s, region("Approvals"));
  expect(page.url()).toContain(guarded.id);
  await shows("onerror", await openRow("get ready"));
  expect(await page.locator("[style], [onerror], main img").count()).toBe(0);
});
