import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { TestClient } from "../src/index.js";

/** A real agent needs 20,000 entries or a crash to give these replies. */
async function timelineOf(task, timeline) {
  const server = createServer(({ url }, response) =>
    response.setHeader("content-type", "application/json").end(JSON.stringify(/timeline/.test(url) ? timeline : task)),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return new TestClient(`http://127.0.0.1:${server.address().port}`).timeline("task");
}

const restart = { id: "1", parent_id: null, agent: "Remedy", kind: "tool", name: "restart", status: "succeeded" };
const approved = { ...restart, approvals: [{ by: "lead" }] };

test("a timeline that is cut proves that a tool ran, but not that it did not, nor that every run was approved", async () => {
  const timeline = await timelineOf({ state: "completed" }, { entries: [approved], truncated: true });
  expect(timeline.ran("restart")).toBe(true);
  expect(() => timeline.ran("wipe")).toThrow("too long");
  expect(() => timeline.ranAfterApproval("restart")).toThrow("too long");
});

test("an approved call whose entry a crash lost does not count as not run", async () => {
  const after = (outcome, entries) =>
    timelineOf({ state: "failed", approvals: [{ tool: "restart", outcome }] }, { entries });
  const lost = await after("unknown", []);
  expect(() => lost.ran("restart")).toThrow("may have taken effect");
  expect(lost.ran("wipe")).toBe(false);
  expect((await after("not-run", [])).ran("restart")).toBe(false);
  expect((await after("unknown", [{ ...approved, status: "stopped" }])).runs("restart")).toHaveLength(1);
});
