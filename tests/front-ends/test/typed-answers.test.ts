import { ask, requireApproval } from "@bradk/core";
import { describe, expect, test } from "vitest";
import { agUiPage, aiSdkPage, PAGES } from "./pages.js";
import { AUTH, graphOf, powerAgent, serve } from "./rig.js";

/** An agent that asks before each call, and a way to answer it from the inbox. */
async function guarded(by = undefined) {
  const { graph, ran } = powerAgent((tool) => requireApproval(tool, { by }));
  const served = await serve(graph, { auth: AUTH });
  const as = by ? "lead" : "engineer";
  const answerElsewhere = async (approved) => {
    const [{ task_id, question }] = (await served.call("/bradk/inbox", { as })).json.items;
    await served.call(`/bradk/tasks/${task_id}/answer`, { as, body: { question_id: question.id, resume: approved } });
    await expect.poll(served.states).not.toContain("working");
  };
  return { ...served, ran, answerElsewhere };
}

const deleting = () =>
  graphOf(async ([{ text }]) => (text === "Delete" ? `Deleted ${await ask("Which cell?")}.` : `Read ${text}.`));

/** Replaces a message and drops all that follows it. */
function edit({ chat, agent, say }, id, text) {
  if (chat) return chat.sendMessage({ text, messageId: id });
  agent.setMessages(
    agent.messages.slice(
      0,
      agent.messages.findIndex((message) => message.id === id),
    ),
  );
  return say(text, id);
}

describe.each(PAGES)("%s", (_name, open) => {
  test("a yes approves only the call that the page has shown", async () => {
    const { url, ran, answerElsewhere } = await guarded();
    const page = open(url);
    await page.say("41 42");
    await answerElsewhere(false);
    await page.say("yes");
    expect([ran, page.question().approval.arguments]).toEqual([[], { dbm: 42 }]);
    expect(page.statuses().at(-1).text).toContain("not read");
    await (page.chat ? page.chat.regenerate() : page.comeBack());
    expect(ran).toEqual([]);
    await page.say("yes");
    expect([ran, page.texts()]).toEqual([[42], ["Done."]]);
  });

  test("a page that has lost its history is shown the question, and can then answer it", async () => {
    const { url, ran } = await guarded();
    await open(url, { thread: "t" }).say("41");
    const page = open(url, { thread: "t" });
    await page.say("yes");
    expect([ran, page.question().approval.arguments]).toEqual([[], { dbm: 41 }]);
    await page.decide(true);
    expect([ran, page.texts()]).toEqual([[41], ["Done."]]);
  });

  test("an edit of the waiting task's message cancels it, and starts the next", async () => {
    const { url, states } = await serve(deleting());
    const page = open(url);
    await page.say("Delete", "m");
    await edit(page, "m", "7");
    expect([page.texts(), await states()]).toEqual([["Read 7."], ["completed", "canceled"]]);
  });

  test("an edit of an earlier turn brings the open question back", async () => {
    const page = open((await serve(deleting())).url);
    await page.say("Hello", "m");
    await page.say("Delete");
    await edit(page, "m", "7");
    expect(page.texts()).toEqual(["Which cell?"]);
    await page.say("8", "answer");
    expect(page.texts()).toEqual(["Which cell?", "Deleted 8."]);
    await edit(page, "answer", "9");
    expect(page.texts()).toEqual(["Which cell?", "Read 9."]);
  });

  test("a long remark that is edited into a yes approves nothing", async () => {
    const { url, ran, states } = await guarded();
    const page = open(url);
    await page.say("41");
    await page.say("What does it do? ".repeat(5000), "m");
    await edit(page, "m", "yes");
    expect([ran, await states()]).toEqual([[], ["completed", "canceled"]]);
  });

  test("after remarks, the first response to an approval counts", async () => {
    const { url, ran } = await guarded();
    const page = open(url);
    for (const text of ["41", "What does it do?", "Is it safe?"]) await page.say(text);
    await page.decide(true);
    expect([ran, page.texts()]).toEqual([[41], ["Done."]]);
  });

  test("a remark during the wait for a role does not lose the result", async () => {
    const { url, states, answerElsewhere } = await guarded("sre-lead");
    const page = open(url);
    await page.say("41");
    await page.say("Any news?");
    await answerElsewhere(true);
    await (page.chat ? page.say("And now?") : page.comeBack());
    expect([page.calls().at(-1).outcome, page.texts().at(-1)]).toEqual(["succeeded", "Done."]);
    expect(await states()).toEqual(["completed"]);
    await page.say("Thanks.");
    expect(await states()).toEqual(["completed", "completed"]);
  });

  test("a task that fails after its question holds up no later message", async () => {
    const graph = graphOf(async ([{ text }]) =>
      text === "Go" ? Promise.reject(new Error(await ask("Well?"))) : "Fine.",
    );
    const page = open((await serve(graph)).url);
    for (const text of ["Go", "Now", "Hello"]) await page.say(text);
    expect([page.texts(), page.error()]).toEqual([["Well?", "Fine."], undefined]);
  });
});

test("with the AI SDK, a resumed stream replaces the reply to a typed answer, and keeps the question", async () => {
  const page = aiSdkPage((await serve(deleting())).url);
  await page.say("Delete");
  await page.say("7");
  await page.comeBack();
  expect(page.texts()).toEqual(["Which cell?", "Deleted 7."]);
});

test.for([undefined, "yes"])("AG-UI cancels a task that has moved on, with the message %s", async (content) => {
  const { url, ran, states, answerElsewhere } = await guarded();
  const page = agUiPage(url);
  await page.say("41 42");
  await answerElsewhere(false);
  if (content) page.agent.addMessage({ id: "m", role: "user", content });
  await page.resume({ status: "cancelled" });
  expect([ran, await states()]).toEqual([[], content ? ["completed", "canceled"] : ["canceled"]]);
});
