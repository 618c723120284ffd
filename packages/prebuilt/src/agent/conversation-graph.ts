import { AgentGraph, type AgentInput, type AgentSchemas, AgentState, currentRun } from "@bradk/core";
import type { BaseMessage, BaseMessageLike } from "@langchain/core/messages";
import { END, START } from "@langchain/langgraph";
import { z } from "zod";
import { withUnfinishedTurns } from "../loop/history.js";

const fields = z.object({ messages: z.array(z.custom<BaseMessage>()), answer: z.string() });
type Conversation = z.output<typeof fields>;

/** Answers a message, given the conversation so far. A typed answer is JSON. */
export type Respond = (input: AgentInput, history: BaseMessageLike[]) => Promise<Conversation>;

const stateFor = ({ inputSchema, outputSchema }: AgentSchemas) =>
  AgentState.define(fields, {
    inputSchema,
    outputSchema,
    fromQuery: () => ({ messages: [], answer: "" }),
    updateAfterCheckpointRestore: ({ messages }) => ({ messages }),
    toTaskResult: ({ answer }) => {
      if (!answer) return { taskStatus: "working", content: "Thinking…" };
      return {
        taskStatus: "completed",
        ...(outputSchema ? { content: "", data: JSON.parse(answer) } : { content: answer }),
      };
    },
  });
const UNTYPED = stateFor({});

/** The graph behind an `Agent`: one node, and the history as its state. */
export class ConversationGraph extends AgentGraph<Conversation> {
  readonly state: AgentState<Conversation>;

  /** `prepare` is called in `setup`, where the served agent's environment and config.yaml apply. */
  constructor(
    private readonly prepare: () => Respond,
    schemas?: AgentSchemas,
  ) {
    super();
    this.state = schemas ? stateFor(schemas) : UNTYPED;
  }

  setup(): void {
    const respond = this.prepare();
    this.graphBuilder
      // The task holds the message already; in the state, its files would be stored again with each checkpoint.
      .addNode("agent", ({ messages }) => respond(currentRun()?.input ?? { parts: [] }, withUnfinishedTurns(messages)))
      .addEdge(START, "agent")
      .addEdge("agent", END);
  }
}
