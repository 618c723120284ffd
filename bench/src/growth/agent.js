// Serves the graph that `GRAPH` names, through the public API alone.
import { setTimeout as delay } from "node:timers/promises";
import { AgentApplication } from "@bradk/a2a-server";
import { AgentConfig, ask, sleep, step } from "@bradk/core";
import { mcpConnector } from "@bradk/mcp-bridge";
import { Agent } from "@bradk/prebuilt";
import { AIMessage } from "@langchain/core/messages";
import { Annotation, END, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { digest, pieceAt } from "./content.js";

const say = (text) => ({ messages: [new AIMessage(text)] });
const digestOfMessage = ({ messages }) => say(digest(messages[0].text));

/** Takes as many steps as `count` says, each with `update`, and then runs `finish`. */
function loop({ count, channels, update, finish }) {
  const State = Annotation.Root({ ...MessagesAnnotation.spec, steps: Annotation(), ...channels });
  return new StateGraph(State)
    .addNode("advance", ({ steps = 0, ...state }) => ({ steps: steps + 1, ...update?.(state, steps) }))
    .addNode("finish", finish)
    .addEdge(START, "advance")
    .addConditionalEdges("advance", (state) => (state.steps < count(state) ? "advance" : "finish"))
    .addEdge("finish", END);
}

/** Adds a piece to `channel` at each step. It ends with a question, since an ended task's checkpoints are deleted. */
function growing(channel, add, join) {
  return loop({
    count: ({ messages }) => Number(messages[0].text),
    channels: { held: channel },
    update: ({ held }, step) => ({ held: add(held, pieceAt(step), step) }),
    finish({ held }) {
      ask("Go on?");
      return say(digest(join(held)));
    },
  });
}

/** Answers with the digest of its message, once `wait` is over. */
function after(wait) {
  return new StateGraph(MessagesAnnotation)
    .addNode("answer", async (state) => {
      await wait();
      return digestOfMessage(state);
    })
    .addEdge(START, "answer");
}

/** Sleeps until the time in its message, and says how late it went on. */
async function sleepUntilTold({ messages }) {
  const time = Number(messages[0].text);
  const slept = await step("look at the clock", () => Date.now() < time);
  await sleep(new Date(time));
  return say(JSON.stringify({ lateMs: Date.now() - time, slept }));
}

const GRAPHS = {
  list: () =>
    growing(
      Annotation({ reducer: (list, more) => list.concat(more), default: () => [] }),
      (_list, piece) => [piece],
      (list) => list.join(""),
    ),
  string: () => growing(Annotation(), (text = "", piece) => text + piece, String),
  object: () =>
    growing(
      Annotation(),
      (object, piece, step) => ({ ...object, [`key${step}`]: piece }),
      (object) => Object.values(object).join(""),
    ),
  "twenty steps": () => loop({ count: () => 20, finish: digestOfMessage }),
  instant: () => after(() => {}),
  slow: () => after(() => delay(3000)),
  asking: () => after(() => ask("Go on?")),
  "asking a role": () => after(() => ask("Go on?", { by: "approver" })),
  brief: () => after(() => delay(100)),
  sleeping: () => new StateGraph(MessagesAnnotation).addNode("answer", sleepUntilTold).addEdge(START, "answer"),
  agent() {
    const mcpServers = [{ name: "tools", url: process.env.TOOLS_URL }];
    const config = AgentConfig.from({ mcpServers }, { connectors: [mcpConnector] });
    return new Agent({ tools: () => config.listTools(), config: { maxToolCalls: 200 } });
  },
};

const { GRAPH, SETTINGS } = process.env;
await new AgentApplication({
  graph: GRAPHS[GRAPH](),
  card: { name: "Growth", description: "Serves one case of the benchmark." },
  config: { checkpoints: true, limits: { maxSteps: 1000 }, ...JSON.parse(SETTINGS) },
}).run();
