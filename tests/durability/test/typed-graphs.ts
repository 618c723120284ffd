import { AgentGraph, AgentState } from "@bradk/core";
import { z } from "zod";

export const Incident = z.object({ cell: z.string(), hours: z.int().min(1).default(24) });
export const Report = z.object({ cause: z.enum(["load", "power"]), score: z.number().default(1) });

/** A typed graph of one node, whose `work` gets the checked value and returns the answer's. */
export function typedGraph(work, schemas = { inputSchema: Incident, outputSchema: Report }, options = {}) {
  return new (class extends AgentGraph {
    state = AgentState.define(z.object({ given: z.unknown(), made: z.unknown().optional() }), {
      inputSchema: schemas.inputSchema,
      outputSchema: schemas.outputSchema,
      fromQuery: (_query, { data }) => ({ given: data }),
      toTaskResult: ({ made }) => ({
        taskStatus: made === undefined ? "working" : "completed",
        content: "",
        data: made,
      }),
      ...options,
    });
    setup(config) {
      this.graphBuilder.addNode("work", async ({ given }) => ({ made: await work(given, config) }));
      this.graphBuilder.addEdge("__start__", "work");
    }
  })();
}

/** Answers with `answer`, and adds each value that it is given to `got`. */
export const noting =
  (got, answer = { cause: "load" }) =>
  (given) =>
    got.push(given) && answer;

export const schemasOn = ({ capabilities }) =>
  capabilities.extensions.find(({ uri }) => uri === "urn:bradk:schemas:v1")?.params;
