import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { currentRun } from "@bradk/core";
import { ChatModelClient, ChatModelClientConfig } from "@bradk/llm";
import { AIMessage } from "@langchain/core/messages";
import { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { AgentApplication } from "../src/index.js";

new ChatModelClient({ chatModelConfig: new ChatModelClientConfig({ provider: "ollama", model: "never-called" }) });

const graph = new StateGraph(MessagesAnnotation)
  .addNode("work", async ({ messages }) => {
    if (messages[0].text === "misbehave") {
      void Promise.reject(new Error("stray"));
      throw new Error(`${process.env.SERVICE_API_KEY} alice-secret Bearer other-secret postgres://me:db-secret@db`);
    }
    const signalled = once(process, "SIGTERM");
    currentRun().status("Waiting.");
    await signalled;
    return { messages: [new AIMessage(await delay(200, "done"))] };
  })
  .addEdge(START, "work");

function setUp() {
  if (!process.env.FAIL_SETUP) return graph;
  const cause = new Error(`Refused ${process.env.DB_PASS} for ${process.env.GITHUB_PAT}`);
  throw Object.assign(new Error("Request failed", { cause }), { headers: { "x-api-key": "inline-secret" } });
}

await new AgentApplication({ graph: setUp, directory: process.argv[2] }).run();
