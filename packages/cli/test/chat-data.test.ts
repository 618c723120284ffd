import { join } from "node:path";
import { AgentGraph, AgentState } from "@bradk/core";
import { startMockAgent } from "@bradk/testing";
import { END, START } from "@langchain/langgraph";
import { expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import { bradk, folder, inProcess, kept, serve } from "./rig.js";

const chat = (...args) => inProcess(["chat", ...args]);

class Triage extends AgentGraph {
  state = AgentState.define(z.object({ cell: z.string() }), {
    inputSchema: z.object({ cell: z.string(), load: z.number().max(1) }),
    outputSchema: z.object({ cell: z.string(), steps: z.array(z.string()) }),
    fromQuery: (_query, { data }) => data,
    toTaskResult: ({ cell }) => ({ taskStatus: "completed", content: "", data: { cell, steps: ["tilt", "wait"] } }),
  });
  setup() {
    this.graphBuilder
      .addNode("work", () => ({}))
      .addEdge(START, "work")
      .addEdge("work", END);
  }
}

it("sends --data to a typed agent, whose answer is JSON in a pipe, YAML on a terminal, and in tasks show", async () => {
  const { url } = await serve({}, {}, { graph: new Triage() });
  const answer = '{"cell":"c7","steps":["tilt","wait"]}';
  expect(await chat(url, "--data", '{"cell":"c7","load":0.9}')).toMatchObject({ code: 0, stdout: `${answer}\n` });
  const { taskId } = JSON.parse((await chat(url, '{"cell":"c7","load":0.9}', "--json")).stdout);
  expect((await inProcess(["tasks", url, "show", taskId])).stdout).toContain(`Answer     ${answer}\n`);

  const rejected = await chat(url, "--data", '{"load":2}');
  expect(rejected).toMatchObject({ code: 1, stdout: "", stderr: expect.stringMatching(/cell: is missing; load: /) });

  const { isTTY } = process.stdout;
  process.stdout.isTTY = true;
  onTestFinished(() => void Object.assign(process.stdout, { isTTY }));
  const { stdout } = await chat(url, "--data", JSON.stringify({ cell: "c7\u202e\u001b[2J", load: 0 }));
  expect(stdout).toBe('cell: "c7\\u202e\\e[2J"\nsteps:\n  - tilt\n  - wait\n');
});

it("sends data beside text, from a file in any encoding or from the input, and never other than it was given", async () => {
  const agent = await kept(startMockAgent(() => "Done."));
  const directory = folder({ "bom.txt": '\ufeff{"site":"Zürich"}\r\n', "broken.txt": "{site", "binary.txt": "\0\0\0" });
  const file = (name) => `@${join(directory, name)}`;
  await chat(agent.url, "Look at this", "--data", file("bom.txt"));
  const piped = bradk(["chat", agent.url, "--data", "@-"]);
  piped.child.stdin.end('{\n"cells": [1, 2]\n}');
  await piped.done;
  for (const [data, problem] of [
    ["", "--data is not valid JSON"],
    ['{"id":9007199254740993}', "9007199254740993"],
    [file("broken.txt"), "broken.txt is not valid JSON"],
    [file("binary.txt"), "is not text"],
    [file("absent.txt"), "cannot be read"],
  ])
    expect(await chat(agent.url, "--data", data)).toMatchObject({ code: 2, stderr: expect.stringContaining(problem) });
  expect(agent.messages.map(({ parts }) => parts)).toMatchObject([
    [{ text: "Look at this" }, { data: { site: "Zürich" } }],
    [{ data: { cells: [1, 2] } }],
  ]);
});
