import { AgentGraph, AgentState, currentRun } from "@bradk/core";
import { END, START } from "@langchain/langgraph";
import { expect, test } from "vitest";
import { z } from "zod";
import { agentThat, served } from "./agents.js";
import { useBrowser } from "./rig.js";

const { playgroundOn } = useBrowser();

const incident = z.object({
  summary: z.string().describe("What was seen"),
  severity: z.enum(["minor", "major"]),
  site: z.object({ name: z.string(), region: z.string().optional() }),
  cells: z.array(z.object({ id: z.string().refine((id) => id !== "c0", "No such cell"), load: z.number().max(1) })),
  approved: z.boolean().optional(),
  extra: z.record(z.string(), z.unknown()).optional(),
});

/** An agent whose answer is only data. `taken` gets each value that reaches its graph. */
function triage(taken) {
  class Triage extends AgentGraph {
    state = AgentState.define(z.object({ incident }), {
      inputSchema: incident,
      outputSchema: z.object({
        cause: z.string(),
        confidence: z.number(),
        steps: z.array(z.object({ cell: z.string(), action: z.string() })),
      }),
      fromQuery: (_query, { data }) => ({ incident: data }),
      toTaskResult: ({ incident: { summary, cells } }) => ({
        taskStatus: "completed",
        content: "",
        data: { cause: summary, confidence: 0.8, steps: cells.map(({ id }) => ({ cell: id, action: "Tilt it down" })) },
      }),
    });
    setup() {
      this.graphBuilder
        .addNode("work", ({ incident }) => void taken.push(incident))
        .addEdge(START, "work")
        .addEdge("work", END);
    }
  }
  return served(new Triage());
}

test("an input schema becomes a form that the keyboard can fill at 400 px, and a rejection shows beside its field", async () => {
  const taken = [];
  const viewport = { width: 400, height: 800 };
  const { page, chat, region, button, shows, overflows, screenshot } = await playgroundOn(triage(taken), { viewport });
  const form = region("Data to send");
  const { keyboard } = page;
  const press = async (...keys) => {
    for (const key of keys) await keyboard.press(key);
  };
  const isFocused = (locator) =>
    expect.poll(() => locator.evaluate((one) => one === document.activeElement)).toBe(true);
  const summary = `<img src=x onerror=alert(1)> **${"long".repeat(30)}**`;
  await screenshot("typed-empty");

  await button("Send data").press("Enter");
  await shows(/summary\s+Fill this in/, form);
  await isFocused(form.getByLabel("summary"));
  await keyboard.insertText(summary);
  await press("Tab", "ArrowDown", "Tab", "N", "Tab", "Tab", "Enter", "Enter", "Enter");
  // The first item goes, so that the form's positions are no longer the value's.
  await button("Remove cells 1").press("Enter");
  for (const [index, id] of ["c7", "c0"].entries()) {
    await form.getByLabel("id", { exact: true }).nth(index).fill(id);
    await form.getByLabel("load").nth(index).fill("0.9");
  }
  await press("Enter");

  const wrong = form.getByLabel("id", { exact: true }).nth(1);
  await shows("cells.1.id: No such cell", chat);
  await isFocused(wrong);
  expect(await form.locator('[aria-invalid="true"]').count()).toBe(1);
  await shows(/id\s+No such cell/, form);
  expect([taken, await overflows()]).toEqual([[], false]);
  await screenshot("typed-rejected");

  await wrong.fill("c8");
  await expect.poll(() => form.innerText()).not.toContain("No such cell");
  await press("Enter");
  await shows(/confidence\s+0\.8\s+steps\s+cell\s+c7\s+action\s+Tilt it down/, chat);
  const cells = ["c7", "c8"].map((id) => ({ id, load: 0.9 }));
  expect(taken).toEqual([{ summary, severity: "major", site: { name: "N" }, cells }]);
  expect([await form.count(), await overflows()]).toEqual([0, false]);
  await isFocused(page.getByLabel("Message"));
  expect(await chat.innerText()).not.toContain("region");
  await screenshot("typed-answer");

  await page.reload();
  await shows(/severity\s+major[\s\S]+confidence/, chat);
  expect(await chat.innerText()).toContain(summary);
});

test("the value goes between the form and JSON, and its answer shows on the task's own page", async () => {
  const taken = [];
  const { page, chat, region, button, shows, screenshot } = await playgroundOn(triage(taken));
  const form = region("Data to send");
  await form.getByLabel("summary").fill("Drops");
  await screenshot("typed-wide");
  await button("Edit as JSON").click();
  const box = form.getByRole("textbox");
  expect(JSON.parse(await box.inputValue())).toMatchObject({ summary: "Drops" });
  await box.fill('{"summary": "Drops", "severity": "grave"}');
  await button("Send data").click();
  await shows(/severity: .*; site: is missing/, form);

  const value = {
    summary: "Drops",
    severity: "minor",
    site: { name: "N" },
    cells: [],
    approved: true,
    extra: { a: [1] },
  };
  await box.fill(JSON.stringify(value));
  await button("Use the form").click();
  expect(await form.getByLabel("minor").isChecked()).toBe(true);
  await button("Send data").click();
  await shows(/cause\s+Drops/, chat);
  expect(taken).toEqual([value]);
  await screenshot("typed-wide-answer");

  await page.getByRole("link", { name: "Open the task" }).click();
  await shows(/cause\s+Drops\s+confidence\s+0\.8\s+steps\s+\[\]/, region("Answer"));
  await region("Answer").getByText("JSON").click();
  expect(JSON.parse(await region("Answer").locator("pre").innerText())).toEqual({
    cause: "Drops",
    confidence: 0.8,
    steps: [],
  });
});

test("an agent with no schema is sent JSON beside the text", async () => {
  const start = agentThat(
    () => `Got ${JSON.stringify(currentRun().input.parts.map(({ text, data }) => text ?? data))}`,
  );
  const { page, chat, region, button, shows } = await playgroundOn(start);
  expect(await region("Data to send").count()).toBe(0);
  await page.getByLabel("Message").fill("Look");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await expect.poll(() => button("Data").getAttribute("aria-expanded")).toBe("true");
  await page.keyboard.insertText('{"approved": true');
  await button("Send data").click();
  await shows("This is not valid JSON.");
  await page.keyboard.insertText("}");
  await button("Send data").click();
  await shows('Got ["Look",{"approved":true}]', chat);
  expect(await chat.locator(".verdict").count()).toBe(0);
});
