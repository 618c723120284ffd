import { existsSync, readFileSync } from "node:fs";
import { requireApproval } from "@bradk/core";
import { Agent, tool } from "@bradk/prebuilt";
import {
  ScriptedModel,
  startMockAgent,
  startMockMcpServer,
  startModelServer,
  TestClient,
  withCassette,
} from "@bradk/testing";
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { z } from "zod";
import { folder, inProcess, kept, radioAgent, serve } from "./rig.js";

const DEV = { BRADK_DEV: "1" };

async function save(url, id, kind, { flags = [], files = {} } = {}) {
  const file = `${folder(files)}/saved.yaml`;
  const result = await inProcess(["tasks", url, "save", id, `--${kind}`, file, ...flags]);
  return { ...result, file, text: existsSync(file) ? readFileSync(file, "utf8") : undefined };
}

/** Sends a saved task's message and answers to the agent at `url`. */
async function play({ query, answers }, url) {
  const client = new TestClient(url);
  let task = await client.send(query);
  for (const resume of answers) task = await client.reply(task, { resume });
  return task;
}

describe("a task saved as a cassette", () => {
  it("replays a later turn with its approval, with no model and no MCP server, and notices a change", async () => {
    const { url, model, mcp } = await radioAgent({ env: DEV, config: { instructions: "Be brief." } });
    const client = new TestClient(url);
    const { contextId } = await client.send("hello");
    const { id } = await client.reply(await client.send("apply", { contextId }), "yes");
    const { file, text } = await save(url, id, "cassette");
    await Promise.all([model.close(), mcp.close()]);

    const replay = (instructions, options = {}) =>
      withCassette(
        file,
        async (cassette) => {
          const saved = cassette.saved();
          const net = await kept(startMockMcpServer({ apply: saved.mcpTool("apply") }));
          const { env } = await kept(startModelServer(saved.model(), { provider: "anthropic" }));
          const mcpServers = [{ name: "net", url: net.url, requireApproval: true }];
          return play(saved.task, (await serve({ instructions, mcpServers }, env)).url);
        },
        options,
      );
    expect(await replay("Be brief.", { record: true })).toMatchObject({ state: "completed", text: "Result: applied" });
    expect(readFileSync(file, "utf8")).toBe(text);
    await expect(replay("Be long.")).rejects.toThrow(/-.*Be brief.\n\+.*Be long.*save a newer task/s);
    await expect(withCassette(file, async (cassette) => cassette.saved().model())).rejects.toThrow("were not made");
    await expect(withCassette(file, (cassette) => cassette.proxy("model", url))).rejects.toThrow("cassette.saved()");
  });

  it("replays a failure, with an edit, a tool that threw and bad arguments, and holds no secret", async () => {
    const ran = [];
    const schema = z.object({ cell: z.string(), depth: z.int().default(1) });
    const define = (name, run) => tool((args) => ran.push(name) && run(args), { name, description: name, schema });
    const agentOn = (llm, cassette) => {
      const login = define("login", () => ({ access_token: "tok-of-the-tool", note: "the door code is 4711" }));
      const apply = define("apply", ({ cell }) => `applied ${cell}`);
      const probe = define("probe", () => Promise.reject(new Error("No link", { cause: new Error("Port down") })));
      for (const each of [login, apply, probe]) cassette?.tool(each);
      return { graph: new Agent({ llm, tools: [login, probe, requireApproval(apply, { editable: true })] }) };
    };
    const call = (name, cell) => ({ toolCalls: [{ name, args: { cell } }] });
    const script = [call("login", "a"), call("probe", 7), call("probe", "a"), call("apply", "a")];
    const { url } = await serve({}, DEV, agentOn(new ScriptedModel([...script, { error: { status: 400 } }])));
    const client = new TestClient(url);
    const asked = await client.send("Use my-bearer-token");
    const failed = await client.reply(asked, { resume: { approved: true, arguments: { cell: "b" } } });
    const flags = ["-H", "Authorization: Bearer my-bearer-token", "--secret", "4711"];
    const { file, text } = await save(url, failed.id, "cassette", { flags });
    expect(text).toContain("query: Use [secret]");
    expect(text).not.toMatch(/tok-of-the-tool|my-bearer-token|code is 4711/);

    const model = await withCassette(file, async (cassette) => {
      const saved = cassette.saved();
      const llm = new ScriptedModel(saved.model());
      const task = await play(saved.task, (await serve({}, {}, agentOn(llm, cassette))).url);
      expect([task.state, saved.task.state]).toEqual(["failed", "failed"]);
      return llm;
    });
    expect(model.requests.at(-1).messages.at(-1).text).toContain("applied b");
    expect(ran).toEqual(["login", "probe", "apply"]);
  });

  it("replays a team whole, or its supervisor alone, past a model call that was tried again", async () => {
    const card = { name: "Radio", description: "Reads cells." };
    const worker = (llm) => serve({}, DEV, { card, graph: new Agent({ llm }) });
    const supervisor = async (script, { url }) =>
      serve({ remoteAgents: [{ name: "radio", url }] }, { ...DEV, ...(await kept(startModelServer(script))).env });
    const delegate = { toolCalls: [{ name: "call_radio", args: { query: "Cell 7?" } }] };
    const script = [{ error: { status: 503, retryAfter: 0 } }, delegate, "It is slow."];
    const { url } = await supervisor(script, await worker(new ScriptedModel(["Slow"])));
    const { id } = await new TestClient(url).send("How is it?");
    const { file } = await save(url, id, "cassette");

    for (const radioOf of [
      (saved) => worker(new ScriptedModel(saved.model("Radio"))),
      (saved) => kept(startMockAgent(saved.agent("Radio"), { name: "Radio" })),
    ]) {
      const task = await withCassette(file, async (cassette) => {
        const saved = cassette.saved();
        return play(saved.task, (await supervisor(saved.model(), await radioOf(saved))).url);
      });
      expect(task.text).toBe("It is slow.");
    }
    const [{ expect: checks }] = parse((await save(url, id, "case")).text).cases;
    expect(checks).toEqual({ state: "completed", agents: ["Radio"] });
  });
});

describe("a task saved as a case", () => {
  it("is added to the file's own, and runs: a success passes, and a failure fails", async () => {
    const { url } = await radioAgent({ env: DEV });
    const client = new TestClient(url);
    const [good, bad] = [await client.reply(await client.send("apply"), "yes"), await client.send("break")];
    const own = "# Mine\ncases:\n  - { name: own, say: hi } # first\ntimeout: 30\n";
    const { file } = await save(url, good.id, "case", { files: { "saved.yaml": own } });
    const again = (id) => inProcess(["tasks", url, "save", id, "--case", file]);
    expect([(await again(bad.id)).code, (await again(good.id)).code]).toEqual([0, 2]);

    const text = readFileSync(file, "utf8");
    expect(text).toMatch(/^# Mine\n.*# first\n.*# The task was completed: Result: applied\n/s);
    expect(parse(text).cases[1].turns).toEqual([
      { say: "apply", expect: { state: "input-required" } },
      { answer: { approved: true }, expect: { state: "completed", tools: [{ name: "apply", args: { cell: 7 } }] } },
    ]);
    const { stdout } = await inProcess(["eval", file, "--url", url]);
    expect(stdout).toMatch(new RegExp(`pass .* own\npass .* task ${good.id}\nfail .* task ${bad.id}\n`));
  });

  it("leaves alone a file that holds something else, and saves nothing where content is not kept", async () => {
    const agent = (env) => serve({}, env, { graph: new Agent({ llm: new ScriptedModel(["Fine"]) }) });
    const [{ url }, plain] = [await agent(DEV), await agent()];
    const { id } = await new TestClient(url).send("read");
    for (const [kind, text] of [
      ["case", "cases: ["],
      ["case", "model: mine\n"],
      ["case", "- a list\n"],
      ["case", "words\n"],
      ["case", "cases: 3\n"],
      ["cassette", "version: 1\n"],
    ]) {
      expect(await save(url, id, kind, { files: { "saved.yaml": text } })).toMatchObject({ code: 2, text });
    }
    const refused = await save(plain.url, (await new TestClient(plain.url).send("read")).id, "case");
    expect(refused).toMatchObject({ code: 2, text: undefined, stderr: expect.stringContaining("content: true") });
  });
});
