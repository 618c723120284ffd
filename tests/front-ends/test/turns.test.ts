import { currentRun, sleep, waitFor } from "@bradk/core";
import { Agent } from "@bradk/prebuilt";
import { ScriptedModel } from "@bradk/testing";
import { describe, expect, test } from "vitest";
import { PAGES } from "./pages.js";
import { AUTH, graphOf, latch, powerAgent, serve } from "./rig.js";

describe.each(PAGES)("%s", (_name, open) => {
  test("the answer comes live, with the task's bill", async () => {
    const usage = { inputTokens: 7, outputTokens: 3 };
    const { url, a2a } = await serve(
      new Agent({ llm: new ScriptedModel([{ text: "All is well.", usage, tokenDelayMs: 60 }]) }),
    );
    const page = open(url);
    const said = page.say("How is it?");
    await expect.poll(() => page.texts()[0], { interval: 2 }).toMatch(/^All( is)? ?$/);
    await said;
    expect(page.texts()).toEqual(["All is well."]);
    expect(page.summary()).toMatchObject({ state: "completed", usage_total: { input_tokens: 7, output_tokens: 3 } });
    expect((await a2a.get(page.summary().task_id)).text).toBe("All is well.");
  });

  test.for([
    ["starts afresh", ["Wrong words", "Right"], "Right words.", ["Right words."]],
    ["is not the result", ["Wrong words"], "Right.", ["Right."]],
    ["repeats itself", ["Right words", "Right"], "Right words.", ["Right words."]],
    ["fails", ["Wrong words"], { taskStatus: "failed", content: "No luck." }, []],
  ])("a draft that %s leaves only the answer", async ([, drafts, result, texts]) => {
    const seen = latch();
    const graph = graphOf(async () => {
      for (const text of drafts) {
        const writer = currentRun().openAnswer();
        writer.write(text);
        writer.close();
        await seen.opened;
      }
      return result;
    });
    const page = open((await serve(graph)).url);
    const said = page.say("Go.");
    await expect.poll(page.texts).toEqual([drafts[0]]);
    seen.open();
    await said;
    expect(page.texts()).toEqual(texts);
  });

  test("a tool call shows as it runs, by name and outcome alone", async () => {
    const held = latch();
    const { graph } = powerAgent(undefined, async ({ dbm }) => {
      await held.opened;
      if (dbm === 42) throw new Error("private cause");
      return "private result";
    });
    const page = open((await serve(graph)).url);
    const said = page.say("41 42");
    await expect.poll(page.calls).toEqual(Array(2).fill({ name: "set_power", input: {} }));
    held.open();
    await said;
    expect(page.calls().map(({ outcome }) => outcome)).toEqual(["succeeded", "failed"]);
    expect(page.statuses()).toContainEqual({ text: "Calling set_power…" });
    expect(page.everything()).not.toMatch(/private|dbm/);
  });

  test("with history.content it has its arguments and result, but never the cause of a failure", async () => {
    const { graph } = powerAgent(undefined, ({ dbm }) => (dbm === 41 ? "set" : Promise.reject(new Error("private"))));
    const page = open((await serve(graph, { history: { content: true } })).url);
    await page.say("41 42");
    expect(page.calls()).toEqual([
      { name: "set_power", input: { dbm: 41 }, outcome: "succeeded", output: "set" },
      { name: "set_power", input: { dbm: 42 }, outcome: "failed", output: "The call failed." },
    ]);
    expect(page.everything()).not.toContain("private");
  });

  test("a failure is an error, without what was thrown", async () => {
    const page = open((await serve(graphOf(() => Promise.reject(new Error("private"))))).url);
    await page.say("Go.");
    expect(page.error()).toMatch(/internal error/i);
    expect(page.summary().state).toBe("failed");
    expect(page.everything()).not.toContain("private");
  });

  test("a thread is one caller's conversation, and a resent message counts once", async () => {
    const llm = new ScriptedModel(({ messages }) =>
      messages.flatMap(({ role, text }) => (role === "user" ? text : [])).join(),
    );
    const { url } = await serve(new Agent({ llm }), { auth: AUTH, checkpoints: true });
    const [first, again, other, elsewhere] = [{}, {}, { as: "ops" }, { thread: "u" }].map((options) =>
      open(url, { thread: "t", ...options }),
    );
    await Promise.all([first.say("a", "1"), again.say("a", "1")]);
    await first.say("b", "2");
    await other.say("c", "2");
    await elsewhere.say("b", "2");
    expect([first, again, other, elsewhere].map((page) => page.texts())).toEqual([["a", "a,b"], ["a"], ["c"], ["b"]]);
    expect(llm.requests).toHaveLength(4);
  });

  /** A task that works until it is canceled or let go. */
  async function busy(extra = {}) {
    const held = latch();
    const graph = graphOf(async () => {
      currentRun().openAnswer().write("Half");
      currentRun().signal.addEventListener("abort", held.open);
      await held.opened;
      return "Half and half.";
    });
    const served = await serve(graph);
    const page = open(served.url, { extra });
    const said = page.say("Go.");
    await expect.poll(page.texts).toEqual(["Half"]);
    return { ...served, page, said, held };
  }

  test("Stop cancels the task", async () => {
    const { page, states } = await busy();
    await page.stop();
    await expect.poll(states).toEqual(["canceled"]);
  });

  test("with onDisconnect: continue it goes on, and the page that comes back has the answer once", async () => {
    const { page, said, held, states } = await busy({ onDisconnect: "continue" });
    await page.stop();
    await said;
    const back = page.comeBack();
    expect(await states()).toEqual(["working"]);
    held.open();
    await back;
    expect(page.texts()).toEqual(["Half and half."]);
    expect(await states()).toEqual(["completed"]);
  });

  test("a cancel from elsewhere ends the stream, and is no error", async () => {
    const { page, said, a2a, call } = await busy();
    await a2a.cancel((await call("/bradk/tasks")).json.items[0].task_id);
    await said;
    expect([page.texts(), page.summary().state, page.error()]).toEqual([
      ["The task was canceled."],
      "canceled",
      undefined,
    ]);
  });

  test("the stream stays open through a sleep", async () => {
    const page = open((await serve(graphOf(() => sleep(50).then(() => "Awake.")))).url);
    await page.say("Go.");
    expect(page.statuses().flatMap(({ waiting }) => waiting?.kind ?? [])).toEqual(["timer"]);
    expect(page.texts()).toEqual(["Awake."]);
  });

  test.for([undefined, "cancel"])("a task that waits for an event, with onDisconnect: %s", async (onDisconnect) => {
    const { url, call, states } = await serve(graphOf(async () => `Got ${await waitFor("ticket")}.`));
    const page = open(url, { extra: { onDisconnect } });
    const said = page.say("Go.");
    await expect.poll(() => page.statuses().at(-1)?.waiting?.kind).toBe("event");
    await page.stop();
    await said;
    if (onDisconnect) return expect.poll(states).toEqual(["canceled"]);
    const [{ task_id }] = (await call("/bradk/tasks")).json.items;
    await call(`/bradk/tasks/${task_id}/events/ticket`, { body: "T-1" });
    await page.comeBack();
    expect(page.texts()).toEqual(["Got T-1."]);
  });
});
