import { AgentGraph, type AgentInput, AgentState, currentRun, type StateOf } from "@bradk/core";
import type { BaseMessage, BaseMessageLike } from "@langchain/core/messages";
import { END, START } from "@langchain/langgraph";
import { z } from "zod";
import { withUnfinishedTurns } from "../loop/history.js";

/** Answers a message, given the conversation so far. */
export type Respond = (input: AgentInput, history: BaseMessageLike[]) => Promise<StateOf<typeof Conversation>>;

const Conversation = AgentState.define(z.object({ messages: z.array(z.custom<BaseMessage>()), answer: z.string() }), {
  fromQuery: () => ({ messages: [], answer: "" }),
  updateAfterCheckpointRestore: ({ messages }) => ({ messages }),
  toTaskResult: ({ answer }) => ({ taskStatus: answer ? "completed" : "working", content: answer || "Thinking…" }),
});

/** The graph behind an `Agent`: one node, and the history as its state. */
export class ConversationGraph extends AgentGraph<StateOf<typeof Conversation>> {
  readonly state = Conversation;

  /** `prepare` is called in `setup`, where the served agent's environment and config.yaml apply. */
  constructor(private readonly prepare: () => Respond) {
    super();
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
