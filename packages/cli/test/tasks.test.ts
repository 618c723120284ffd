import { ask, requireApproval, waitFor } from "@bradk/core";
import { Agent, tool } from "@bradk/prebuilt";
import { ScriptedModel, startMockAgent, TestClient } from "@bradk/testing";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { freePort, inProcess, kept, serve } from "./rig.js";

const NAMES = ["engineer", "lead", "ops", "stranger"];
const tokenOf = (name) => `${name}-token-0123456789abcdef`;
const auth = {
  tokens: Object.fromEntries(NAMES.map((name) => [name, tokenOf(name)])),
  roles: { "sre-lead": ["lead"], operator: ["ops"] },
};

/** An agent whose model calls the tools that a message names, one after another, as in `apply:7 check`. */
async function team() {
  const state = { applied: [], modelIsDown: false };
  const define = (name, run) => tool(run, { name, description: name, schema: z.object({ cell: z.string() }) });
  const apply = define("apply", ({ cell }) => `applied ${state.applied.push(cell)}`);
  const tools = [
    requireApproval(apply, { by: "sre-lead", editable: true }),
    define("name", () => ask("Which name?")),
    define("check", async () => JSON.stringify([await waitFor("kpi/done"), await waitFor("kpi/done")])),
  ];
  const llm = new ScriptedModel(({ messages }) => {
    const results = messages.filter(({ role }) => role === "tool").map(({ text }) => text);
    const words = messages.find(({ role }) => role === "user").text.split(" ");
    const [name, cell = ""] = words[results.length]?.split(":") ?? [];
    if (tools.some((each) => each.name === name)) return { toolCalls: [{ name, args: { cell } }] };
    return state.modelIsDown ? { error: { status: 400, message: "The model is down" } } : `Done: ${results}`;
  });
  const { url } = await serve({ auth, history: { content: true } }, {}, { graph: new Agent({ llm, tools }) });
  const as =
    (name) =>
    async (command, ...args) => {
      const result = await inProcess([command, url, ...args, "-H", `Authorization: Bearer ${tokenOf(name)}`]);
      return { ...result, json: args.includes("--json") ? JSON.parse(result.stdout) : undefined };
    };
  const client = new TestClient(url, { token: tokenOf("engineer") });
  return { url, state, client, ...Object.fromEntries(NAMES.map((name) => [name, as(name)])) };
}

describe("bradk inbox", () => {
  it("lists a question whole, and approves it with an edit", async () => {
    const { client, lead, engineer, state } = await team();
    const cell = `${"7".repeat(500)}-end`;
    const { id, question } = await client.send(`apply:${cell}`);
    const { stdout } = await lead("inbox");
    expect(stdout).toMatch(new RegExp(`^Task +Question +Asked +Requester\n${id} +${question.id} +\\S+ +engineer\n`));
    expect(stdout).toContain(`Arguments  {"cell":"${cell}"}`);
    expect((await engineer("inbox", "--json")).json).toEqual({ items: [] });

    const approve = (who, ...flags) => who("inbox", "approve", id, `--question=${question.id}`, ...flags);
    expect(await approve(engineer)).toMatchObject({ code: 2, stderr: expect.stringContaining("sre-lead") });
    expect((await approve(lead, "--arguments", '{"cell": 8}')).stderr).toContain("do not fit apply");
    expect((await approve(lead, "--arguments", '{"cell": 9007199254740993}')).stderr).toContain("9007199254740993 at");
    expect(await approve(lead, "--arguments", '{"cell": "9007199254740993"}')).toMatchObject({ code: 0 });
    await client.waitFor(id, "completed");
    expect(state.applied).toEqual(["9007199254740993"]);
    expect((await approve(lead, "--json")).json.error.code).toBe("not_waiting");
  });

  it("never answers a question that was not seen", async () => {
    const { client, lead, state } = await team();
    const { id, question } = await client.send("apply:1 apply:2");
    const shown = await lead("inbox", "approve", id);
    expect(shown.stdout).toMatch(new RegExp(`"cell":"1".*Nothing was sent.*--question=${question.id}\n$`, "s"));
    expect([shown.code, (await client.get(id)).question.id]).toEqual([3, question.id]);

    await lead("inbox", "refuse", id, `--question=${question.id}`, "--reason", "Not at peak");
    const next = (await client.waitFor(id, "input-required")).question;
    expect((await lead("inbox", "approve", id, `--question=${question.id}`)).code).toBe(1);
    expect((await lead("inbox", "answer", id, "yes", "--json")).json).toMatchObject({
      sent: false,
      question: { id: next.id },
    });
    expect(state.applied).toEqual([]);
    await lead("inbox", "answer", id, "no", `--question=${next.id}`);
    expect((await client.waitFor(id, "completed")).text).toContain("Not at peak");
  });

  it("answers in text, and takes no verdict for that", async () => {
    const { client, engineer } = await team();
    const { id, question } = await client.send("name");
    expect((await engineer("inbox", "approve", id, `--question=${question.id}`)).stderr).toContain("not an approval");
    await engineer("inbox", "answer", id, "North", `--question=${question.id}`);
    expect((await client.waitFor(id, "completed")).text).toBe("Done: North");
  });
});

describe("bradk tasks", () => {
  it("lists every page, with filters, and only what the caller may see", async () => {
    const { client, ops, stranger, url } = await team();
    const waiting = await client.send("name");
    await Promise.all(Array.from({ length: 49 }, () => client.send("hi")));
    await new TestClient(url, { token: tokenOf("lead") }).send("hi");
    const idsOf = async (who, ...flags) => (await who("tasks", "--json", ...flags)).json.items.map((t) => t.task_id);
    expect(new Set(await idsOf(ops)).size).toBe(51);
    expect(await idsOf(ops, "list", "--caller", "lead")).toHaveLength(1);
    expect(await idsOf(ops, "--limit", "2")).toHaveLength(2);
    expect(await idsOf(stranger)).toEqual([]);
    expect((await ops("tasks", "--state", "input-required")).stdout).toMatch(
      new RegExp(`^Task +State +Caller.*\n${waiting.id} +input-required +engineer .* Which name\\?\n$`),
    );
    for (const action of ["show", "retry", "cancel"]) {
      expect((await stranger("tasks", action, waiting.id, "--json")).json.error.code).toBe("not_found");
    }
  });

  it("shows why a task failed, and retries it without running its change again", async () => {
    const { client, lead, ops, state } = await team();
    const { id, question } = await client.send("apply:7");
    state.modelIsDown = true;
    await lead("inbox", "approve", id, `--question=${question.id}`);
    await client.waitFor(id, "failed");
    const { stdout } = await ops("tasks", "show", id);
    expect(stdout).toMatch(
      /State +failed\n.*Query +apply:7\n.*Approval +apply {"cell":"7"}: approved by lead, succeeded/s,
    );
    expect(stdout).toMatch(/─ tool apply \(succeeded, [\d.]+ s\) {"cell":"7"} -> "applied 1"\n/);
    expect(stdout).toMatch(/└─ model \S+ \(failed.*The model is down/);
    expect((await ops("tasks", "show", id, "--json")).json).toMatchObject({ task_id: id, timeline: { content: true } });

    state.modelIsDown = false;
    const { task_id } = (await ops("tasks", "retry", id, "--json")).json;
    expect((await client.waitFor(task_id, "completed")).text).toBe("Done: applied 1");
    expect([(await ops("tasks", "retry", task_id)).code, state.applied]).toEqual([1, ["7"]]);
  });

  it("cancels a task, and says so when it cannot", async () => {
    const { client, lead, ops } = await team();
    const [open, done] = [await client.send("apply:7"), await client.send("hi")];
    expect([(await lead("tasks", "cancel", open.id)).code, (await ops("tasks", "cancel", done.id)).code]).toEqual([
      1, 1,
    ]);
    expect(await ops("tasks", "cancel", open.id)).toMatchObject({ code: 0, stdout: "Canceled.\n" });
    expect((await client.get(open.id)).state).toBe("canceled");
  });

  it("sends events, and counts one key once", async () => {
    const { client, engineer } = await team();
    const { id } = await client.send("check", { blocking: false });
    await expect.poll(async () => (await engineer("tasks")).stdout).toContain("Waits: event kpi/done");
    for (const data of [['{"ok":1}', "--key", "a"], ['{"ok":1}', "--key", "a"], []]) {
      expect((await engineer("tasks", "event", id, "kpi/done", ...data)).code).toBe(0);
    }
    expect((await client.waitFor(id, "completed")).text).toBe('Done: [{"ok":1},null]');
  });

  it("keeps other people's text from acting on the terminal, or passing for a field", async () => {
    const { client, lead } = await team();
    const { id } = await client.send("apply:\x1b[2J\x9b\u202e\nRole\tnone");
    for (const words of [["inbox"], ["inbox", "--json"], ["inbox", "approve", id], ["tasks", "show", id]]) {
      const { stdout } = await lead(...words);
      expect(stdout).toContain("\\u001b[2J\\u009b\\u202e");
      expect(stdout).not.toMatch(/(?![\n\t])[\p{Cc}\u202e]|^ *Role\tnone/mu);
    }
  });

  it("refuses bad arguments before it sends anything", async () => {
    const mock = await kept(startMockAgent(() => ""));
    for (const [[command, ...words], message] of [
      [["tasks", "constructor"], 'no action "constructor"'],
      [["tasks", "show"], "show TASK"],
      [["tasks", "show", ".."], "cannot be a task's id"],
      [["tasks", "--caller", ""], "--caller is empty"],
      [["tasks", "event", "t", "e", "{"], "not valid JSON"],
      [["tasks", "event", "t", "e", "[1e999]"], "too large"],
      [["tasks", "event", "t", "e", "--key", "a\nb"], "ASCII"],
      [["inbox", "answer", "t", "two", "words"], "answer TASK TEXT"],
      [["inbox", "answer", "t", "yes", "--arguments", "{}"], "--arguments does not go with answer"],
      [["inbox", "approve", "t", "--arguments", "null"], "JSON object"],
      [["inbox", "approve", "t", "--question", ""], "--question is empty"],
    ]) {
      const result = await inProcess([command, mock.url, ...words]);
      expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
    }
    expect(mock.requests).toEqual([]);
  });

  it("says what is wrong with an address or a credential", async () => {
    const [{ url }, other] = [await team(), await kept(startMockAgent(() => ""))];
    for (const [address, message] of [
      [`${url}/.well-known/agent-card.json`, "BRADK_TOKEN"],
      [other.url, "is a bradk agent"],
      [`127.0.0.1:${await freePort()}`, "did not answer"],
      [url.replace("//", "//me:hunter2@"), "no password"],
    ]) {
      expect(await inProcess(["tasks", address])).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
    }
  });
});
