import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { describe, expect, it, onTestFinished } from "vitest";
import { RpcError, TestClient } from "../src/index.js";

/** Serves canned JSON-RPC responses in order. An array is sent as an event stream. */
async function serve(...responses) {
  const calls = [];
  const server = createServer(async (request, response) => {
    calls.push({
      path: request.url,
      headers: request.headers,
      ...(request.method === "POST" && (await json(request))),
    });
    const next = responses.shift();
    if (!Array.isArray(next)) return response.end(JSON.stringify(next));
    response.setHeader("content-type", "text/event-stream");
    response.end(next.map((result) => `: alive\n\ndata: ${JSON.stringify({ result })}\r\n\r\n`).join(""));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, calls };
}

const WIRES = {
  0.3: {
    state: (state) => state,
    wrap: (kind, fields) => ({ kind: kind.replace("Update", "-update"), ...fields }),
    methods: ["message/send", "message/stream", "tasks/get"],
    resume: { role: "user", parts: [{ kind: "data", data: { resume: true } }] },
    nonBlocking: { blocking: false },
  },
  "1.0": {
    state: (state) => `TASK_STATE_${state.toUpperCase().replace("-", "_")}`,
    wrap: (kind, fields) => ({ [kind]: fields }),
    methods: ["SendMessage", "SendStreamingMessage", "GetTask"],
    resume: { role: "ROLE_USER", parts: [{ data: { resume: true } }] },
    nonBlocking: { returnImmediately: true },
  },
};

describe.each(["0.3", "1.0"])("TestClient in A2A %s", (version) => {
  const { state, wrap, methods, resume, nonBlocking } = WIRES[version];
  const task = (name, message?) => ({ id: "t", contextId: "c", status: { state: state(name), message } });

  it("reads a question, and echoes its id in the reply", async () => {
    const question = { parts: [{ text: "Sure?" }], metadata: { interrupt: { id: "q", response_schema: {} } } };
    const { url, calls } = await serve(
      { result: wrap("task", task("input-required", question)) },
      { result: wrap("message", { contextId: "c", parts: [{ text: "Done" }, { data: { n: 1 } }] }) },
    );
    const client = new TestClient(url, { version, token: "secret" });
    const waiting = await client.send("Go");
    expect(waiting.question).toEqual({ id: "q", text: "Sure?", responseSchema: {} });
    const done = await client.reply(waiting, { resume: true }, { blocking: false });
    expect(done).toMatchObject({ kind: "message", state: "completed", text: "Done", data: [{ n: 1 }] });
    expect(calls[1]).toMatchObject({
      method: methods[0],
      headers: { authorization: "Bearer secret" },
      params: {
        message: { ...resume, taskId: "t", contextId: "c", metadata: { interrupt: { id: "q" } } },
        configuration: nonBlocking,
      },
    });
    expect(calls[1].headers["a2a-version"]).toBe(version === "1.0" ? "1.0" : undefined);
  });

  it("applies a stream's events in order", async () => {
    const chunk = (text, append) =>
      wrap("artifactUpdate", { taskId: "t", append, artifact: { artifactId: "a", parts: [{ text }] } });
    const { url, calls } = await serve([
      wrap("task", task("working")),
      chunk("Dra", false),
      chunk("ft", true),
      chunk("Final", false),
      wrap("statusUpdate", { taskId: "t", status: { state: state("completed") } }),
    ]);
    const seen = [];
    for await (const view of new TestClient(url, { version }).stream("Go"))
      seen.push([view.kind, view.state, view.text]);
    expect(calls[0].method).toBe(methods[1]);
    expect(seen).toEqual([
      ["task", "working", ""],
      ["artifact-update", "working", "Dra"],
      ["artifact-update", "working", "Draft"],
      ["artifact-update", "working", "Final"],
      ["status-update", "completed", "Final"],
    ]);
  });

  it("waits for a state, and fails once it cannot come", async () => {
    const results = [task("working"), task("completed"), task("failed", { parts: [{ text: "No model" }] })];
    const { url, calls } = await serve(...results.map((result) => ({ result })));
    const client = new TestClient(url, { version });
    expect((await client.waitFor("t", "completed")).state).toBe("completed");
    await expect(client.waitFor("t", "completed")).rejects.toThrow("but it is failed. No model");
    expect(calls[0]).toMatchObject({ method: methods[2], params: { id: "t" } });
  });

  it("throws JSON-RPC errors with their code, from streams too", async () => {
    const missing = { error: { code: -32001, message: "No such task" } };
    const client = new TestClient((await serve(missing, missing, {})).url, { version });
    await expect(client.cancel("t")).rejects.toMatchObject({ code: -32001, message: "No such task" });
    await expect(client.subscribe("t").next()).rejects.toMatchObject({ code: -32001 });
    await expect(client.rpc("Any")).rejects.toBeInstanceOf(RpcError);
  });

  it("lists every page, and fetches the card", async () => {
    const page = (nextPageToken) => ({ result: { tasks: [task("working")], nextPageToken } });
    const { url, calls } = await serve(page("2"), page(""), { name: "Agent" });
    const client = new TestClient(url, { version });
    expect(await client.list({ state: "working" })).toHaveLength(2);
    expect(calls[1]).toMatchObject({ method: "ListTasks", params: { pageToken: "2", status: "TASK_STATE_WORKING" } });
    expect(calls[1].headers["a2a-version"]).toBe("1.0");
    expect([await client.card(), calls[2].path]).toEqual([{ name: "Agent" }, "/.well-known/agent-card.json"]);
  });
});
