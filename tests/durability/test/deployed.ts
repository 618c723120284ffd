import { AgentApplication } from "@bradk/a2a-server";
import { AgentGraph, AgentState } from "@bradk/core";
import { TestClient } from "@bradk/testing";
import { tool } from "@langchain/core/tools";
import { z } from "zod";
import { storeAt } from "../src/rig/agent-spec.js";

/** Returns a function that stops what was serving at `place`, and serves another graph there. */
export function deployer(rig, place, config = {}) {
  let app;
  rig.defer(() => app?.close());
  return async (graph, name = "Agent") => {
    await app?.close();
    const settings = { checkpoints: true, ...config, limits: { shutdownTimeout: 0, ...config.limits } };
    const options = { graph, store: storeAt(place), config: settings, card: { name, description: name } };
    app = await new AgentApplication({ ...options, env: { LOG_LEVEL: "silent" } }).listen({ port: 0 });
    return new TestClient(app.url);
  };
}

/** An `AgentGraph` over a query, an answer and these fields. */
export function graphOf(wire, fields = {}, options = {}) {
  return new (class extends AgentGraph {
    state = AgentState.define(z.object({ query: z.string(), answer: z.string().default(""), ...fields }), {
      fromQuery: (query) => ({ query }),
      toTaskResult: ({ answer }) => ({ taskStatus: answer ? "completed" : "working", content: answer }),
      ...options,
    });
    setup(config) {
      wire(this.graphBuilder, config);
    }
  })();
}

/** A graph of one node, which returns the answer. */
export const oneNode = (work, name = "work", options = {}) =>
  graphOf((builder, config) =>
    builder.addNode(name, async (state) => ({ answer: await work(state, config) }), options).addEdge("__start__", name),
  );

/** A tool that adds each call to `log`. */
export const logging = (name, log, work = () => `${name} done`) =>
  tool((args) => log.push(`${name}${args.cell ? ` ${args.cell}` : ""}`) && work(args), {
    name,
    description: name,
    schema: z.object({ cell: z.string().optional() }),
  });

export const formerly = (...names) => ({ metadata: { formerly: names } });
export const outcomes = ({ metadata }) =>
  (metadata.approvals ?? []).map((each) => `${each.tool} ${each.verdict} ${each.outcome}`);
