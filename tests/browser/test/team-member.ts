// One agent of a team of three, as a process: Supervisor calls Planner, which calls Tuner. Each serves the console.
import { appendFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { AgentApplication } from "@bradk/a2a-server";
import { step } from "@bradk/core";
import { Agent } from "@bradk/prebuilt";
import { END, START } from "@langchain/langgraph";
import { graphOf, guardedChange } from "./agents.js";

const { NAME, FOLDER, WORKER_URL } = process.env;
const record = (file, value) => appendFileSync(join(FOLDER, file), `${JSON.stringify(value)}\n`);

const delegate = graphOf((builder, config) =>
  builder
    .addNode("delegate", async ({ query }) => ({ answer: (await config.remoteAgent("worker").call(query)).content }))
    .addEdge(START, "delegate")
    .addEdge("delegate", END),
);

const applyChange = guardedChange(
  (change) => {
    record("changes", change);
    return `The tilt of ${change.cell} is now ${change.tilt}.`;
  },
  { by: "sre-lead", editable: true },
);

const tune = graphOf((builder) =>
  builder
    .addNode("measure", async () => {
      await step("read counters", () => record("measurements", "cell-2"));
      return {};
    })
    .addNode("check inventory", () => {
      if (!existsSync(join(FOLDER, "inventory"))) throw new Error("The inventory database refused the connection.");
      return {};
    })
    .addNode("tune", async ({ query }) => ({ answer: await new Agent({ tools: [applyChange] }).run(query) }))
    .addEdge(START, "measure")
    .addEdge("measure", "check inventory")
    .addEdge("check inventory", "tune")
    .addEdge("tune", END),
);

const callers = ["engineer", "lead", "ops", "stranger", "supervisor"];
await new AgentApplication({
  graph: WORKER_URL ? delegate : tune,
  card: { name: NAME, description: "One of a team." },
  config: {
    console: true,
    persistence: { type: "sqlite", url: join(FOLDER, `${NAME}.db`) },
    prices: { scripted: { input: 3, output: 15 } },
    auth: {
      tokens: Object.fromEntries(callers.map((name) => [name, `token-of-the-${name}`])),
      roles: { "sre-lead": ["lead"], operator: ["ops"], relay: ["supervisor"] },
    },
    "remote-agents": WORKER_URL
      ? [{ name: "worker", url: WORKER_URL, headers: { authorization: "Bearer token-of-the-supervisor" } }]
      : [],
  },
}).run();
