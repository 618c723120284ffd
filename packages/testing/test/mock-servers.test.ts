import { expect, it } from "vitest";
import { startMockAgent, startTraceReceiver, TestClient } from "../src/index.js";

it("a mock agent's task that has its reply is working again, and no longer asks", async () => {
  await using agent = await startMockAgent(({ taskId }) =>
    taskId ? [{ wait: new Promise(() => {}) }] : [{ state: "input-required", text: "Which cell?" }],
  );
  const client = new TestClient(agent.url);
  const waiting = await client.waitFor((await client.send("Tune")).id, "input-required");
  expect(await client.reply(waiting, "North")).toMatchObject({ state: "working", statusText: "" });
  expect((await client.get(waiting.id)).state).toBe("working");
});

it("a trace receiver gives an attribute that is a list as one", async () => {
  await using traces = await startTraceReceiver();
  const value = { arrayValue: { values: [{ stringValue: "stop" }, { intValue: "2" }] } };
  const spans = [{ name: "chat", attributes: [{ key: "reasons", value }] }];
  const body = JSON.stringify({ resourceSpans: [{ scopeSpans: [{ spans }] }] });
  await fetch(`${traces.url}/v1/traces`, { method: "POST", headers: { "content-type": "application/json" }, body });
  expect(traces.spans[0].attributes).toEqual({ reasons: ["stop", 2] });
});
