import type { BaseMessage } from "@langchain/core/messages";
import { Annotation, entrypoint, MessagesAnnotation, START, StateGraph, StateSchema } from "@langchain/langgraph";
import { createAgent } from "langchain";
import { expectTypeOf, test } from "vitest";
import { z } from "zod";
import { compileGraph, fromLangGraph } from "../src/index.js";

const input = z.object({ topic: z.string() });
const output = z.object({ report: z.string() });
const state = z.object({ ...input.shape, ...output.shape, notes: z.number() });
const context = z.object({ user: z.string() });
const builder = new StateGraph({ state, input, output, context }).addNode("a", () => ({})).addEdge(START, "a");

test("each option has the graph's own types", () => {
  for (const graph of [builder, builder.compile()]) {
    fromLangGraph(graph, {
      input: (topic) => ({ topic }),
      output: (result) => expectTypeOf(result.report).toEqualTypeOf<string>(),
      context: async ({ requester = "nobody" }) => ({ user: requester }),
    });
  }
  fromLangGraph(new StateGraph(new StateSchema(state.shape)), {
    output: ({ notes }) => expectTypeOf(notes).toEqualTypeOf<number>(),
  });
  fromLangGraph(new StateGraph(Annotation.Root({ count: Annotation<number> })).compile(), {
    input: (query) => ({ count: query.length }),
    output: ({ count }) => expectTypeOf(count).toEqualTypeOf<number>(),
    context: { model: "small" },
  });
  fromLangGraph(
    entrypoint("double", async (value: number) => [value * 2]),
    { input: Number, output: (list) => expectTypeOf(list).toEqualTypeOf<number[]>() },
  );
  fromLangGraph(createAgent({ model: "any", responseFormat: output, contextSchema: context }), {
    input: (query) => ({ messages: [query] }),
    output: ({ structuredResponse }) => expectTypeOf(structuredResponse.report).toEqualTypeOf<string>(),
    context: { user: "ops" },
  });
  void compileGraph(() =>
    fromLangGraph(new StateGraph(MessagesAnnotation), {
      output: ({ messages }) => expectTypeOf(messages).toExtend<BaseMessage[]>(),
    }),
  );
});

test("mistakes do not compile", () => {
  // @ts-expect-error a topic is text
  fromLangGraph(builder, { input: (query) => ({ topic: query.length }) });
  // @ts-expect-error there is no such field
  fromLangGraph(builder, { input: (topik) => ({ topik }) });
  // @ts-expect-error the output schema leaves it out
  fromLangGraph(builder, { output: ({ notes }) => notes });
  // @ts-expect-error a user is text
  fromLangGraph(builder, { context: { user: 7 } });
  // @ts-expect-error it is not a graph
  fromLangGraph({});
});
