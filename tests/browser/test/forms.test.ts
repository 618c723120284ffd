import { ask } from "@bradk/core";
import { expect, test } from "vitest";
import { z } from "zod";
import { agentThat } from "./agents.js";
import { useBrowser } from "./rig.js";

const { playgroundOn } = useBrowser();

test("a question's schema becomes a form, and a wrong answer is asked for again", async () => {
  const schema = z
    .object({
      title: z.string().describe("What to call the visit"),
      people: z.int().min(1).max(9),
      site: z.enum(["north", "south"]),
      urgent: z.boolean().default(false),
      tools: z.array(z.enum(["ladder", "meter"])),
      window: z.record(z.string(), z.number()),
      note: z.string().optional(),
    })
    .refine(({ people }) => people !== 7, "Seven do not fit in the van");
  const answers = [];
  const start = agentThat(() => {
    answers.push(ask("Tell me about the **visit**.", { schema }));
    answers.push(ask("Shall I book it?", { schema: z.boolean() }));
    return "Booked.";
  });
  const { page, button, shows, say, screenshot } = await playgroundOn(start, {
    viewport: { width: 1000, height: 860 },
  });
  const fill = async (people, window) => {
    await page.getByLabel("title").fill("Mast check");
    await page.getByLabel("people").fill(people);
    await page.getByLabel("south").check();
    await page.getByLabel("meter").check();
    await page.getByLabel("window").fill(window);
    await button("Send answer").click();
  };
  await say("Plan a visit");
  await fill("7", "{from");
  await shows(/window\s+This is not valid JSON/);
  await screenshot("form");
  await fill("7", '{"from": 9}');
  await shows("Seven do not fit in the van");
  // The rest of the form is still filled in.
  await page.getByLabel("people").fill("2");
  await page.keyboard.press("Enter");
  await shows("Shall I book it?");
  await page.getByLabel("No", { exact: true }).check();
  await button("Send answer").click();
  await shows("Booked.");
  expect(answers.slice(-2)).toEqual([
    { title: "Mast check", people: 2, site: "south", urgent: false, tools: ["meter"], window: { from: 9 } },
    false,
  ]);
});

test("a form sends what was emptied as empty, rounds nothing, and is not sent by a double click's second half", async () => {
  const first = z.object({
    notify: z.array(z.enum(["email", "sms"])).default(["email"]),
    note: z.string().default("Urgent"),
    count: z.number().default(3),
  });
  const answers = [];
  const start = agentThat(() => {
    answers[0] = ask("How?", { schema: first });
    answers[1] = ask("And the next?", { schema: first });
    return "Booked.";
  });
  const { page, button, shows, say } = await playgroundOn(start);
  await say("Plan");
  await page.getByLabel("email").uncheck();
  await page.getByLabel("note").clear();
  for (const [count, problem] of [
    ["", "Fill this in. Its default is 3."],
    ["9007199254740993123", "9007199254740993123 is too large"],
  ]) {
    await page.getByLabel("count").fill(count);
    await button("Send answer").click();
    await shows(problem);
  }
  await page.getByLabel("count").fill("4");
  await button("Send answer").click();
  await shows("And the next?");
  await button("Send answer").hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await page.getByLabel("sms").check({ timeout: 5000 });
  await button("Send answer").click();
  await shows("Booked.");
  expect(answers).toEqual([
    { notify: [], note: "", count: 4 },
    { notify: ["email", "sms"], note: "Urgent", count: 3 },
  ]);
});

test("each broken rule is shown beside its field, in plain words, and the first gets the focus", async () => {
  const schema = z.object({
    tools: z.array(z.enum(["ladder", "meter"])).min(1),
    mail: z.email(),
    cell: z.string().regex(/^cell-\d+$/),
    people: z.int(),
  });
  const start = agentThat(() => JSON.stringify(ask("Details?", { schema })));
  const { page, button, shows, say, screenshot } = await playgroundOn(start, { viewport: { width: 400, height: 560 } });
  await say("Plan");
  await page.getByLabel("mail").fill("nobody");
  await page.getByLabel("cell").fill("mast");
  await page.getByLabel("people").fill("1.5");
  await button("Send answer").click();
  const errors = () =>
    page
      .locator('[aria-invalid="true"]')
      .evaluateAll((all) =>
        all.map((one) => [
          one.closest(".field").firstElementChild.textContent.trim(),
          document.getElementById(one.getAttribute("aria-describedby")).textContent.trim(),
        ]),
      );
  await expect.poll(errors).toEqual([
    ["tools", "Give at least 1."],
    ["mail", "Enter an email address, such as name@example.com."],
    ["cell", "This must match the pattern ^cell-\\d+$"],
    ["people", "Enter a whole number."],
  ]);
  await screenshot("form-errors");
  await page.keyboard.press("Space");
  await page.getByLabel("mail").fill("ops@example.com");
  await page.getByLabel("cell").fill("cell-2");
  await page.getByLabel("people").fill("2");
  expect(await errors()).toEqual([]);
  await page.keyboard.press("Enter");
  await shows(/\{"tools":\["ladder"\].*"people":2\}\s+Completed/s);
});

test("an optional yes or no, nullable values, a list of text and a nested object are real fields", async () => {
  const schema = z.object({
    urgent: z.boolean().optional(),
    note: z.string().nullable(),
    site: z.enum(["north", "south"]).nullable(),
    tags: z.array(z.string()),
    window: z.object({ from: z.number(), to: z.number().optional() }),
    contact: z.object({ phone: z.string() }).optional(),
  });
  let answer;
  const start = agentThat(() => {
    answer = ask("Details?", { schema });
    return "Booked.";
  });
  const { page, chat, button, shows, say, screenshot } = await playgroundOn(start);
  await say("Plan");
  for (const [name, option] of [
    ["urgent", "Yes"],
    ["site", "north"],
  ]) {
    for (const choice of [option, "Not set"]) await page.getByRole("group", { name }).getByLabel(choice).check();
  }
  for (const [index, tag] of ["a", "b", "c"].entries()) {
    await button("Add to tags").click();
    await page.getByRole("textbox", { name: `tags ${index + 1}` }).fill(tag);
  }
  await button("Remove tags 2").click();
  await page.getByLabel("from").fill("9");
  expect(await chat.locator("textarea").count()).toBe(0);
  await screenshot("form-fields");
  await button("Send answer").click();
  await shows("Booked.");
  expect(answer).toEqual({ note: null, site: null, tags: ["a", "c"], window: { from: 9 } });
});
