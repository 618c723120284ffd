import { AgentApplication } from "@bradk/a2a-server";
import { requireApproval } from "@bradk/core";
import { Agent, tool } from "@bradk/prebuilt";
import { ScriptedModel, startMockAgent, startModelServer, startTeam, TestClient } from "@bradk/testing";
import { AIMessage } from "@langchain/core/messages";
import { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { incidentModel, incidentTeam } from "./incident-team.js";
import { kept, serve } from "./rig.js";

const models = { diagnosis: incidentModel, remedy: incidentModel };
const restart = { agent: "remedy", tool: "restart" };

describe("a team in a test", () => {
  it("shows what a tool two hops down did, and on whose approval", async () => {
    const team = await kept(startTeam({ directory: incidentTeam(), models }));
    const [engineer, lead] = [team.as("engineer"), team.as("lead")];
    const send = (action, service) => engineer.send({ data: { action, service } });

    const asked = await send("restart", "db");
    expect((await engineer.timeline(asked)).ran(restart)).toBe(false);
    const done = await lead.reply(asked, { resume: { approved: true, arguments: { service: "db-2" } } });
    expect(done.data).toEqual([{ service: "db", summary: expect.stringContaining("db-2 is back") }]);
    const edited = await engineer.timeline(done);
    const approvals = [{ by: "lead", role: "sre-lead" }];
    expect(edited.runs("restart")).toMatchObject([{ agent: "Remedy Agent", args: { service: "db-2" }, approvals }]);
    expect(edited.ran({ ...restart, args: { service: "db" } })).toBe(false);
    expect(edited.ran({ ...restart, agent: "diagnosis" })).toBe(false);
    const approvedBy = (by) => edited.ranAfterApproval({ ...restart, by });
    expect(["lead", "sre-lead", "engineer"].map(approvedBy)).toEqual([true, true, false]);
    expect(team.models.remedy.requests).toHaveLength(2);

    // The guard lets the cache through, and that run must not count as approved by the other's question.
    const mixed = await engineer.timeline(await lead.reply(await send("restart", "cache db"), "yes"));
    expect(mixed.ranAfterApproval(restart)).toBe(false);
    expect(mixed.ranAfterApproval({ ...restart, args: { service: "db" } })).toBe(true);

    const refused = await lead.reply(await send("restart", "db"), "no");
    const canceled = await engineer.cancel((await send("restart", "db")).id);
    const neverCalled = await send("look", "db");
    const rejected = await engineer.send({ data: {} });
    for (const task of [refused, canceled, neverCalled, rejected]) {
      const timeline = await engineer.timeline(task);
      expect([timeline.ran(restart), timeline.ranAfterApproval(restart)]).toEqual([false, false]);
    }
    const badArguments = await engineer.timeline(await send("plan_work", "7"));
    expect(badArguments.ran("plan_work")).toBe(false);
    expect(() => badArguments.ran("planWork")).toThrow("Remedy Agent spells it plan_work");
    expect(() => edited.ran("restrat")).toThrow("Remedy Agent spells it restart");
    expect(() => badArguments.ran({ ...restart, agent: "remedi" })).toThrow('No agent "remedi"');
    expect(() => badArguments.ran({ name: "restart" })).toThrow('unknown key "name"');
    expect(() => team.as("ops")).toThrow('no caller or role "ops". It has: engineer, sre-lead, lead');
  });

  it("says what is wrong with its options", async () => {
    const misspelt = startTeam({ directory: incidentTeam(), models: { remedi: [] } });
    await expect(misspelt).rejects.toThrow('no agent "remedi". It has: triage, diagnosis, remedy');
    await expect(startTeam({ directory: import.meta.dirname })).rejects.toThrow("has no team.yaml");
  });
});

describe("the approvals of a run", () => {
  const probe = () =>
    tool(({ cell }) => `${cell} is fine`, {
      name: "probe",
      description: "Probes.",
      schema: z.object({ cell: z.string() }),
    });
  const graphOf = (node) => new StateGraph(MessagesAnnotation).addNode("work", node).addEdge(START, "work").compile();

  it("are all of its guards', and are not lent to a later call of the same tool", async () => {
    const plain = probe();
    const guarded = requireApproval(requireApproval(plain, { by: "owner" }), { by: "sre" });
    const graph = graphOf(async () => {
      await guarded.invoke({ cell: "a" });
      return { messages: [new AIMessage(await plain.invoke({ cell: "a" }))] };
    });
    const tokens = { engineer: "token-of-the-engineer", lead: "token-of-the-lead" };
    const { url } = await serve({ auth: { tokens, roles: { owner: ["lead"], sre: ["lead"] } } }, {}, { graph });
    const [engineer, lead] = Object.values(tokens).map((token) => new TestClient(url, { token }));
    const timeline = await engineer.timeline(
      await lead.reply(await lead.reply(await engineer.send("Go"), "yes"), "yes"),
    );
    expect(timeline.runs("probe").map(({ approvals }) => approvals.map(({ role }) => role))).toEqual([
      ["sre", "owner"],
      [],
    ]);
  });

  it("are there for a call of LangGraph's ToolNode, with no auth", async () => {
    const call = new AIMessage({ content: "", tool_calls: [{ id: "1", name: "probe", args: { cell: "a" } }] });
    const node = new ToolNode([requireApproval(probe())]);
    const client = new TestClient(
      (await serve({}, {}, { graph: graphOf(() => node.invoke({ messages: [call] })) })).url,
    );
    const timeline = await client.timeline(await client.reply(await client.send("Go"), "yes"));
    expect([timeline.ranAfterApproval("probe"), timeline.ranAfterApproval({ tool: "probe", by: "lead" })]).toEqual([
      true,
      false,
    ]);
  });
});

describe("a timeline with evidence missing", () => {
  const wipe = tool(() => "wiped", { name: "wipe", description: "Wipes.", schema: z.object({}) });
  const calling = (name, args = {}) => new ScriptedModel([{ toolCalls: [{ name, args }] }, "Done."]);
  const worker = (tools, llm = calling("wipe")) =>
    serve({}, {}, { card: { name: "Worker", description: "Works." }, graph: new Agent({ llm, tools }) });

  async function supervisorOf(
    { url },
    script = [{ toolCalls: [{ name: "call_worker", args: { query: "Go" } }] }, "Done."],
  ) {
    const { env } = await kept(startModelServer(script));
    return new TestClient((await serve({ remoteAgents: [{ name: "worker", url }] }, env)).url);
  }

  it("throws where a worker has gone away, and for arguments that were not kept", async () => {
    const [gone, there] = [await worker([requireApproval(wipe)]), await worker([wipe])];
    const [first, second] = [await supervisorOf(gone), await supervisorOf(there)];
    const [asked, done] = [await first.send("Go"), await second.send("Go")];
    await gone.close();
    const unread = await first.timeline(asked);
    expect(() => unread.ran("wipe")).toThrow("The timeline of Worker could not be read");
    const bare = await second.timeline(done);
    expect(bare.ran({ agent: "Worker", tool: "wipe" })).toBe(true);
    expect(() => bare.ran({ tool: "wipe", args: { all: true } })).toThrow("history: { content: true }");
  });

  it("throws for a near miss of a tool that ran, unless that is a tool too", async () => {
    const wiper = tool(() => "", { name: "wiper", description: "Another.", schema: z.object({}) });
    const graph = new Agent({ llm: calling("wipe"), tools: [wipe, wiper] });
    const client = new TestClient((await serve({ history: { content: true } }, {}, { graph })).url);
    const timeline = await client.timeline(await client.send("Go"));
    for (const typo of ["wpie", "wipes", "wipe_disk"]) expect(() => timeline.ran(typo)).toThrow("spells it wipe.");
    expect([timeline.ran("wiper"), timeline.ran("restart")]).toEqual([false, false]);
  });

  it("throws for a worker of another kit, unless that is left out", async () => {
    const client = await supervisorOf(await kept(startMockAgent(() => "Done.", { name: "Worker" })));
    const timeline = await client.timeline(await client.send("Go"));
    expect(() => timeline.ran("wipe")).toThrow("Worker gave no timeline");
    expect(() => timeline.ranAfterApproval("call_worker")).toThrow("Worker gave no timeline");
    expect([timeline.ran("call_worker"), timeline.ran({ tool: "wipe", except: "Worker" })]).toEqual([true, false]);
  });

  it("throws while the task is at work, and for a retry", async () => {
    const llm = new ScriptedModel([
      { toolCalls: [{ name: "wipe" }] },
      { error: { status: 400 } },
      "Done.",
      { hang: true },
    ]);
    const { url } = await worker([wipe], llm);
    const client = new TestClient(url);
    const { id } = await client.send("Go");
    const { task_id } = await (await fetch(new URL(`/bradk/tasks/${id}/retry`, url), { method: "POST" })).json();
    const retry = await client.timeline(await client.waitFor(task_id, "completed"));
    expect(() => retry.ran("wipe")).toThrow(`earlier calls are in the timeline of ${id}`);
    const working = await client.send("Go", { blocking: false });
    const early = await client.timeline(working);
    await client.cancel(working.id);
    expect(() => early.ran("wipe")).toThrow("still at work");
  });

  it("throws where a worker lost the task that had run the tool, and was given it again", async () => {
    const llm = new ScriptedModel([{ toolCalls: [{ name: "wipe" }] }, { hang: true }]);
    const card = { name: "Worker", description: "Works." };
    const lost = await serve(
      { limits: { shutdownTimeout: 0 } },
      {},
      { card, graph: new Agent({ llm, tools: [wipe] }) },
    );
    const client = await supervisorOf(lost);
    const sent = client.send("Go");
    await expect.poll(() => llm.requests.length).toBe(2);
    await lost.close();
    const again = {
      graph: new Agent({ llm: new ScriptedModel(["Fine."]) }),
      card,
      config: {},
      env: { LOG_LEVEL: "silent" },
    };
    await kept(new AgentApplication(again).listen({ port: Number(new URL(lost.url).port) }));
    const timeline = await client.timeline(await sent);
    expect(() => timeline.ran("wipe")).toThrow("could not be read");
  });
});
