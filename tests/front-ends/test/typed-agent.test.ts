import { AgentGraph, AgentState } from "@bradk/core";
import { END, START } from "@langchain/langgraph";
import { expect, test } from "vitest";
import { z } from "zod";
import { agUiPage, aiSdkPage, PAGES } from "./pages.js";
import { serve } from "./rig.js";

class Triage extends AgentGraph {
  state = AgentState.define(z.object({ cell: z.string() }), {
    inputSchema: z.object({ cell: z.string() }),
    outputSchema: z.object({ cell: z.string(), severity: z.number() }),
    fromQuery: (_query, { data }) => data,
    toTaskResult: ({ cell }) => ({ taskStatus: "completed", content: "", data: { cell, severity: 2 } }),
  });
  setup() {
    this.graphBuilder
      .addNode("work", () => ({}))
      .addEdge(START, "work")
      .addEdge("work", END);
  }
}

/** The card takes only text, so it is the input schema that lets data in. */
const start = () => serve(new Triage(), {}, { card: { name: "Triage", description: "Rates a fault." } });

function sendData({ agent, run, chat }, data) {
  if (chat) return chat.sendMessage({ parts: [{ type: "data-input", data }] });
  agent.addMessage({ id: crypto.randomUUID(), role: "user", content: "" });
  return run({ forwardedProps: { data } });
}

const answersOf = ({ agent, parts }) =>
  parts?.("data-result").map(({ data }) => data) ??
  agent.messages.filter(({ activityType }) => activityType === "data").map(({ content }) => content.data);

test.each(PAGES)(
  "%s sends typed input, hears what is wrong with it, and gets an answer that is only data",
  async (_name, open) => {
    const page = open((await start()).url);
    await sendData(page, { cell: 7 });
    expect(page.error()).toMatch(/\(cell: .*expected string/);
    await sendData(page, { cell: "c7" });
    await page.say('{"cell": "c8"}');
    expect([page.error(), page.texts()]).toEqual([undefined, []]);
    expect(answersOf(page)).toEqual([
      { cell: "c7", severity: 2 },
      { cell: "c8", severity: 2 },
    ]);
  },
);

test("the typed answer is an AG-UI run's result, and is not run again for a page that comes back", async () => {
  const { url, states } = await start();
  const [agUi, aiSdk] = [agUiPage(url), aiSdkPage(url)];
  for (const page of [agUi, aiSdk]) {
    await sendData(page, { cell: "c7" });
    await page.comeBack();
    expect(answersOf(page)).toEqual([{ cell: "c7", severity: 2 }]);
  }
  expect(agUi.events.at(-1).result).toEqual({ cell: "c7", severity: 2 });
  expect(await states()).toEqual(["completed", "completed"]);
});
