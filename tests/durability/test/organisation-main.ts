// One agent of a chain, in a process that can be killed. The last one has an MCP tool that a lead must approve.
import { once } from "node:events";
import { AgentApplication } from "@bradk/a2a-server";
import { storeAt } from "../src/rig/agent-spec.js";
import { oneNode } from "./deployed.js";
import { AUTH } from "./organisation-auth.js";

process.on("disconnect", () => process.exit(1));
const [{ name, place, port, worker, mcp }] = await once(process, "message");
const graph = oneNode(async ({ query }, config) =>
  worker ? (await config.remoteAgent("worker").call(query)).content : (await config.listTools())[0].invoke({ tilt: 4 }),
);
const below = worker
  ? { remoteAgents: [{ name: "worker", url: worker, headers: { authorization: "Bearer supervisor-token" } }] }
  : { mcpServers: [{ name: "net", url: mcp, requireApproval: true, approval: { by: "sre-lead", editable: true } }] };
const options = { graph, store: storeAt(place), card: { name, description: name }, config: { auth: AUTH, ...below } };
process.send((await new AgentApplication({ ...options, env: { LOG_LEVEL: "silent" } }).run({ port })).url);
