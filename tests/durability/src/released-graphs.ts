// Graphs whose open tasks are in fixtures/graphs/. They use only what format 1's release had, and must not change.
import { AgentGraph, AgentState, ask, requireApproval, type ServableGraph, type StateOf, step } from "@bradk/core";
import { ChatModelClient } from "@bradk/llm";
import { Agent } from "@bradk/prebuilt";
import { ScriptedModel } from "@bradk/testing";
import { AIMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import {
  DeltaValue,
  interrupt,
  MessagesAnnotation,
  MessagesValue,
  START,
  StateGraph,
  StateSchema,
} from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { z } from "zod";

/** What the graphs do to the outside. `log` gets each side effect, and `hold` is awaited in the middle of one graph. */
export interface Outside {
  log(effect: string): string;
  hold(): Promise<void>;
}

const State = AgentState.define(z.object({ query: z.string(), answer: z.string().default("") }), {
  fromQuery: (query) => ({ query }),
  toTaskResult: ({ query, answer }) => {
    if (query === "start" && answer === "?") return { taskStatus: "input-required", content: "Which?" };
    return { taskStatus: answer ? "completed" : "working", content: answer };
  },
});

function oneNode(work: (query: string) => string | Promise<string>): ServableGraph {
  return new (class extends AgentGraph<StateOf<typeof State>> {
    readonly state = State;
    setup() {
      this.graphBuilder.addNode("work", async ({ query }) => ({ answer: await work(query) })).addEdge(START, "work");
    }
  })();
}

const said = (text: string) => ({ messages: [new AIMessage(text)] });
const plain = () => new StateGraph(MessagesAnnotation);

/** Its list is rebuilt from the writes of every step, and LangGraph stores its bytes in a form of their own. */
function withDeltaAndBytes(): ServableGraph {
  const list = new DeltaValue(z.array(z.string()).default([]), {
    reducer: (all, writes) => [...all, ...writes.flat()],
  });
  return new StateGraph(new StateSchema({ messages: MessagesValue, list, bytes: z.custom<Uint8Array>() }))
    .addNode("first", () => ({ list: ["one"], bytes: new Uint8Array([0, 255]) }))
    .addNode("second", () => ({ list: ["two"] }))
    .addNode("ask", () => ({ list: [String(interrupt("First?"))] }))
    .addNode("last", (state) => said(`${state.list.join(" ")} ${state.bytes.join(" ")} ${interrupt("Second?")}`))
    .addEdge(START, "first")
    .addEdge("first", "second")
    .addEdge("second", "ask")
    .addEdge("ask", "last");
}

/** Each graph, the replies that it had before it was stored, and those that it still needs. */
export function releasedGraphs({ log, hold }: Outside, guard: typeof requireApproval = requireApproval) {
  const action = (name: string) => tool(() => log(name), { name, description: name, schema: z.object({}) });
  const toolCalls = [{ name: "drain" }, { name: "restart" }];
  const script = ({ messages }: { messages: { role: string }[] }) =>
    messages.at(-1)?.role === "tool" ? "Done." : { toolCalls };
  const guarded = () => [guard(action("drain")), guard(action("restart"))];
  const drafter = new ChatModelClient({ chatModel: new ScriptedModel(() => log("draft")) });
  const twice = () => said(`${interrupt("First?")} ${interrupt("Second?")}`);
  const inner = plain().addNode("inner", twice).addEdge(START, "inner").compile();
  const graphs: Record<string, [graph: ServableGraph, before: string[], after: string[]]> = {
    draft: [
      oneNode(
        async () => `${(await drafter.invoke("Write")).text} ${await step("s", () => log("step"))} ${ask("Send?")}`,
      ),
      [],
      ["yes"],
    ],
    interrupts: [plain().addNode("work", twice).addEdge(START, "work"), ["a"], ["b"]],
    subgraph: [plain().addNode("outer", inner).addEdge(START, "outer"), ["a"], ["b"]],
    breakpoint: [
      plain()
        .addNode("work", () => said(log("act")))
        .addEdge(START, "work")
        .compile({ interruptBefore: ["work"] }),
      [],
      ["go"],
    ],
    ending: [oneNode((query) => (query === "start" ? "?" : query)), [], ["this"]],
    agent: [new Agent({ llm: new ScriptedModel(script), tools: guarded() }), ["no"], ["yes"]],
    toolNode: [
      plain()
        .addNode("plan", () => ({
          messages: [
            new AIMessage({ content: "", tool_calls: toolCalls.map(({ name }) => ({ id: name, name, args: {} })) }),
          ],
        }))
        .addNode("tools", new ToolNode(guarded()))
        .addEdge(START, "plan")
        .addEdge("plan", "tools"),
      ["yes"],
      ["no"],
    ],
    sameCall: [
      oneNode(async () => {
        const restart = guard(action("restart"));
        return `${await restart.invoke({})} ${await restart.invoke({})}`;
      }),
      ["no"],
      ["yes"],
    ],
    delta: [withDeltaAndBytes(), [], ["a", "b"]],
    halfRun: [
      oneNode(async () => {
        const first = await step("first", () => log("first"));
        await hold();
        return `${first} ${await step("second", () => log("second"))}`;
      }),
      [],
      [],
    ],
  };
  return graphs;
}
