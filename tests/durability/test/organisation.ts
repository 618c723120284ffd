import { AgentApplication } from "@bradk/a2a-server";
import { currentRun, requireApproval } from "@bradk/core";
import { TestClient } from "@bradk/testing";
import { tool } from "@langchain/core/tools";
import { vi } from "vitest";
import { z } from "zod";
import { storeAt } from "../src/rig/agent-spec.js";
import { oneNode } from "./deployed.js";
import { AUTH } from "./organisation-auth.js";

export { AUTH };

const portOf = (url) => Number(new URL(url).port);

/** Serves a graph with `AUTH`. `restart` stops it, and serves it or another on the same port and store. */
export async function serve(
  rig,
  place,
  graph,
  config = {},
  { name = "Agent", port = 0, mcpPort = 0, ...options } = {},
) {
  const logs = [];
  const loggerWith = (bound) => {
    const log = (fields, msg) => logs.push({ ...bound, ...fields, msg });
    return { debug: log, info: log, warn: log, error: log, child: (more) => loggerWith({ ...bound, ...more }) };
  };
  const settings = { auth: AUTH, ...config, limits: { shutdownTimeout: 0, ...config.limits } };
  const fixed = { graph, store: storeAt(place), config: settings, card: { name, description: name }, env: {} };
  const app = new AgentApplication({ ...fixed, logger: loggerWith({}), ...options });
  const agent = await app.listen({ port, mcpPort, exposeMcp: options.exposeMcp });
  rig.defer(() => agent.close());
  const again = { name, ...options, port: portOf(agent.url), mcpPort: agent.mcpUrl && portOf(agent.mcpUrl) };
  return {
    ...agent,
    logs,
    as: (caller) => callerAt(agent.url, caller && `${caller}-token`),
    restart: (next = graph, nextConfig = config) =>
      agent.close().then(() => serve(rig, place, next, nextConfig, again)),
  };
}

/** A `TestClient` that also has the routes under /bradk. Those give `{ status, headers, ...body }`. */
export function callerAt(url, token) {
  const request = async (method, path, body, more = {}) => {
    const json = body !== undefined && { "content-type": "application/json" };
    const headers = { ...json, ...(token && { authorization: `Bearer ${token}` }), ...more, connection: "close" };
    const response = await fetch(new URL(`/bradk/${path}`, url), { method, headers, body: JSON.stringify(body) });
    return { ...(await response.json()), status: response.status, headers: response.headers };
  };
  const client = new TestClient(url, { token, headers: { connection: "close" } });
  return Object.assign(client, {
    request,
    read: (path) => request("GET", path),
    inbox: async () => (await request("GET", "inbox")).items,
    answer: (task, resume) => request("POST", `tasks/${task.id}/answer`, { question_id: task.question.id, resume }),
    event: (task, name, data, key) =>
      request("POST", `tasks/${task.id}/events/${name}`, data, key && { "idempotency-key": key }),
    retry: (task) => request("POST", `tasks/${task.id}/retry`),
    timeline: (task) => request("GET", `tasks/${task.id}/timeline`),
    start: (text = "go", options = {}) => client.send(text, { ...options, blocking: false }),
    /** The task, once `isSo` is true of what it waits for. */
    asleep: (task, isSo = () => true) =>
      eventually(async () => {
        const now = await client.get(task.id);
        if (!now.metadata.waiting || !isSo(now.metadata.waiting))
          throw new Error(`It is ${now.state}: ${now.statusText}`);
        return now;
      }),
  });
}

export const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 20 });

/** A guarded tool that adds to `ran` who had it run, and with what. */
export const setTilt = (ran, options = { by: "sre-lead" }) =>
  requireApproval(
    tool(
      (args) => {
        const { caller, requester, approver } = currentRun();
        ran.push({ args, caller: caller?.name, requester, approver });
        return `tilt is ${args.tilt}`;
      },
      {
        name: "set_tilt",
        description: "Sets the tilt.",
        schema: z.object({
          tilt: z
            .int()
            .max(15)
            .refine((tilt) => tilt !== 13, "is not allowed"),
          note: z.string().default(""),
        }),
      },
    ),
    options,
  );

export const tilting = (ran, options) => {
  const guarded = setTilt(ran, options);
  return oneNode(() => guarded.invoke({ tilt: 4 }));
};

/** Serves an agent that hands each message to `worker`, as the caller `supervisor`. */
export function serveAbove(
  rig,
  place,
  worker,
  { config = {}, protocol = "a2a", graph = delegating(), ...options } = {},
) {
  const url = protocol === "mcp" ? worker.mcpUrl : worker.url;
  const remoteAgents = [{ name: "worker", url, protocol, headers: { authorization: "Bearer supervisor-token" } }];
  return serve(rig, place, graph, { remoteAgents, ...config }, { name: "Supervisor", ...options });
}

export const delegating = () =>
  oneNode(async ({ query }, config) => (await config.remoteAgent("worker").call(query)).content, "delegate");
