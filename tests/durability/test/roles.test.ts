import { AgentConfig, ask, compileGraph, currentRun } from "@bradk/core";
import { startMockMcpServer } from "@bradk/testing";
import { describe } from "vitest";
import { oneNode } from "./deployed.js";
import { threeAlices } from "./issuer.js";
import { AUTH, callerAt, serve, tilting } from "./organisation.js";
import { DURABLE, needs, test } from "./with-rig.js";

const MEMORY = { type: "memory" };
const rolesGraph = () => oneNode(() => JSON.stringify(currentRun().caller.roles ?? []));

describe.concurrent("roles", () => {
  test("come from the config, a JWT's claim and the hook; a token's name is that token's alone", async ({
    rig,
    expect,
  }) => {
    const { auth, clientsOf } = await threeAlices(rig, { realm_access: { roles: ["from-jwt"] } });
    const config = {
      auth: { ...auth, jwt: { ...auth.jwt, rolesClaim: "realm_access.roles" }, roles: { listed: ["alice", "bob"] } },
    };
    const authenticate = ({ headers }) => headers["x-user"] && { name: headers["x-user"], roles: ["from-hook"] };
    const agent = await serve(rig, MEMORY, rolesGraph(), config, { authenticate });
    const answers = await Promise.all(
      Object.values(clientsOf(agent)).map(async (client) => (await client.send("hi")).text),
    );
    expect(answers).toEqual(['["listed"]', '["from-jwt"]', '["from-hook"]']);
    const me = (name) => agent.as().request("GET", "me", undefined, { "x-user": name });
    expect(await me("bob")).toMatchObject({ name: "bob", roles: ["from-hook", "listed"] });
    expect((await me("schedule:watch")).status).toBe(401);
  });

  test.for([
    [{ scope: "agents" }, { scope: "read agents" }, true],
    [{ scope: "agents" }, { scp: ["agents"] }, true],
    [{ scope: "agents" }, { scope: "agents:read" }, false],
    [{ scope: ["agents", "write"] }, { scope: "agents" }, false],
    [
      { email_verified: true, "https://example.com/org": 7 },
      { email_verified: true, "https://example.com/org": 7 },
      true,
    ],
    [{ groups: "sre" }, { groups: "not sre" }, false],
    [{ "realm.groups": "sre" }, {}, false],
  ])("jwt.require %j takes %j: %s", async ([require, claims, isTaken], { rig, expect }) => {
    const { auth, clientsOf } = await threeAlices(rig, claims);
    const agent = await serve(rig, MEMORY, rolesGraph(), { auth: { jwt: { ...auth.jwt, require } } });
    expect(
      await clientsOf(agent)
        .jwt.send("hi")
        .then(
          ({ state }) => state,
          ({ status }) => status,
        ),
    ).toBe(isTaken ? "completed" : 403);
  });

  test.for([
    [{ auth: { roles: { lead: ["a"] } } }, /nothing that checks who a caller is/],
    [{ auth: { tokens: { "schedule:watch": "abc" } } }, /must not start with "schedule:"/],
    [{ auth: { tokens: { a: ["one", "two"], b: "two" } } }, /two callers the same token/],
    [{ auth: { tokens: { a: ["one", "t w o"] } } }, /tokens.a\[1\] must be a token with no spaces/],
    [{ mcpServers: [{ name: "n", url: "http://127.0.0.1:1", approval: { by: null } }] }, /approval.by must be text/],
    [
      { mcpServers: [{ name: "n", url: "http://127.0.0.1:1", approval: { by: "${ROLE:-}" } }] },
      /approval.by must have 1 to/,
    ],
  ])("%j stops the start", async ([config, problem], { rig, expect }) => {
    await expect(serve(rig, MEMORY, rolesGraph(), config)).rejects.toThrow(problem);
  });

  test("a caller may have two tokens, and is one caller", async ({ rig, expect }) => {
    const agent = await serve(rig, MEMORY, rolesGraph(), {
      auth: { tokens: { engineer: ["old-token", "new-token"] } },
    });
    const { id } = await callerAt(agent.url, "old-token").send("hi");
    expect((await callerAt(agent.url, "new-token").get(id)).state).toBe("completed");
  });

  test("nobody approves their own request with a second credential, and with no auth nobody can", async ({
    rig,
    expect,
  }) => {
    const { auth, clientsOf } = await threeAlices(rig, { roles: ["sre-lead"] });
    const ran = [];
    const { token, jwt } = clientsOf(
      await serve(rig, MEMORY, tilting(ran), { auth: { ...auth, jwt: { ...auth.jwt, rolesClaim: "roles" } } }),
    );
    await expect(jwt.reply(await token.send("go"), "yes")).rejects.toThrow("other than whoever asked");
    const anyone = (await serve(rig, MEMORY, tilting(ran), { auth: undefined })).as();
    await expect(anyone.reply(await anyone.send("go"), "yes")).rejects.toThrow("with no auth nobody has one");
    expect(ran).toEqual([]);
  });

  test("ask() takes a role, also with no server, and an empty one is an error", async ({ expect }) => {
    const runner = await compileGraph(
      oneNode(({ query }) => ask("Which?", { by: query.trim() })),
      { config: AgentConfig.from({}) },
    );
    const options = { threadId: "t", caller: { name: "engineer" } };
    expect((await runner.run("sre-lead", options)).question.by).toBe("sre-lead");
    expect((await runner.run("mine", options)).error.code).toBe("not_allowed");
    const approver = { name: "lead", roles: ["sre-lead"] };
    expect((await runner.run("the second", { ...options, approver })).content).toBe("the second");
    expect((await runner.run(" ")).error.code).toBe("invalid_graph");
  });
});

describe.concurrent.for(DURABLE)("an approval by a role, on %s", (type) => {
  test(
    "goes on with the requester's credential, or asks the requester for it again",
    needs(type),
    async ({ rig, expect }) => {
      const net = await startMockMcpServer({ set_tilt: () => "done" });
      rig.defer(() => net.close());
      const mcpServers = [
        { name: "net", url: net.url, forwardCredential: true, requireApproval: true, approval: { by: "sre-lead" } },
      ];
      const graph = () => oneNode(async (_state, config) => (await config.listTools())[0].invoke({ tilt: 4 }));
      let agent = await serve(rig, rig.place(type), graph(), { mcpServers });
      const [first, second] = [await agent.as("engineer").send("go"), await agent.as("engineer").send("go")];

      const done = await agent.as("lead").reply(first, "yes");
      expect(done.metadata.approvals).toEqual([
        {
          ...{
            question_id: first.question.id,
            tool: "set_tilt",
            arguments: { tilt: 4 },
            verdict: "approved",
            outcome: "succeeded",
          },
          ...{
            requester: "engineer",
            by: "lead",
            role: "sre-lead",
            asked_at: expect.any(String),
            at: expect.any(String),
          },
        },
      ]);
      expect(net.calls[0].meta).toMatchObject({
        "bradk/task-id": first.id,
        "bradk/requester": "engineer",
        "bradk/approver": "lead",
      });

      agent = await agent.restart(graph());
      const stopped = await agent.as("lead").reply(second, "yes");
      expect(stopped.state).toBe("auth-required");
      await expect(agent.as("lead").reply(stopped, "go on")).rejects.toThrow("Only the task's own caller");
      expect((await agent.as("engineer").reply(stopped, "go on")).state).toBe("completed");
      expect(net.calls.map(({ headers, meta }) => [headers.authorization, meta["bradk/approver"]])).toEqual([
        ["Bearer engineer-token", "lead"],
        ["Bearer engineer-token", "lead"],
      ]);
    },
  );

  test("keeps its role when a deploy drops it", needs(type), async ({ rig, expect }) => {
    const ran = [];
    const before = await serve(rig, rig.place(type), tilting(ran));
    const task = await before.as("engineer").send("go");
    const agent = await before.restart(tilting(ran, {}), { auth: AUTH });
    const again = await agent.as("lead").reply(task, "perhaps");
    expect((await agent.as("engineer").answer(again, "yes")).status).toBe(403);
    expect((await agent.as("lead").reply(again, "yes")).text).toBe("tilt is 4");
  });
});
