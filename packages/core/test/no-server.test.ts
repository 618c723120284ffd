import { AsyncLocalStorage } from "node:async_hooks";
import { setTimeout as delay } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { ask, BradkError, currentRun } from "../src/index.js";
import { oneNode } from "./rig.js";

function latch() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

describe("a runner with no server", () => {
  test("runs each message in the async context of the code that sent it", async () => {
    const request = new AsyncLocalStorage();
    const runner = await request.run("compile", () => oneNode(() => `${ask("?")} ${request.getStore()}`));
    await request.run("first", () => runner.run("go", { threadId: "t" }));
    expect((await request.run("reply", () => runner.run("in", { threadId: "t" }))).content).toBe("in reply");
  });

  test("hands the graph a message's data as it is, and runs a message id again", async () => {
    const seen = [];
    const runner = await oneNode(() => String(seen.push(currentRun().input.parts[0].data)));
    const data = { resume: "no reply", big: 2n ** 70n, when: new Date(0) };
    const input = { messageId: crypto.randomUUID(), parts: [{ kind: "data", data }] };
    expect([(await runner.run(input)).content, (await runner.run(input)).content]).toEqual(["1", "2"]);
    expect(seen).toEqual([data, data]);
  });

  test("takes any conversation id and any metadata", async () => {
    const runner = await oneNode(() => currentRun().input.metadata.interrupt);
    const input = { parts: [{ kind: "text", text: "go" }], metadata: { interrupt: "mine" } };
    expect((await runner.run(input, { threadId: "a\n".repeat(500) })).content).toBe("mine");
  });

  test("cancels a message that still waits for its turn, and never runs it", async () => {
    const [ran, first] = [[], latch()];
    const runner = await oneNode(async ({ query }) => String(ran.push(query)) && first.opened);
    const cancel = new AbortController();
    const ahead = runner.run("ahead", { threadId: "t" });
    const queued = runner.run("queued", { threadId: "t", signal: cancel.signal });
    await expect.poll(() => ran).toEqual(["ahead"]);
    cancel.abort();
    expect((await queued).taskStatus).toBe("canceled");
    first.open("done");
    expect((await ahead).content).toBe("done");
    await runner.run("after", { threadId: "t" });
    expect(ran).toEqual(["ahead", "after"]);
  });

  test("refuses a second reply while the first is being acted on", async () => {
    const [acting, done] = [latch(), latch()];
    const runner = await oneNode(() => {
      acting.open(ask("?"));
      return done.opened;
    });
    await runner.run("go", { threadId: "t" });
    const first = runner.run("yes", { threadId: "t" });
    await acting.opened;
    const second = await runner.run("yes", { threadId: "t" });
    done.open("done");
    expect([second.taskStatus, second.error.code, (await first).content]).toEqual(["rejected", "not_waiting", "done"]);
  });

  test("tells a late reply that its question has expired, however many runs came in between", async () => {
    const runner = await oneNode(({ query }) => (query === "go" ? ask("?", { expiresInMs: 1 }) : query));
    await runner.run("go", { threadId: "t" });
    await delay(1100);
    await runner.run("another", { threadId: "other" });
    expect((await runner.run("late", { threadId: "t" })).error.code).toBe("question_expired");
    expect((await runner.run("next", { threadId: "t" })).content).toBe("next");
  });

  test("ends a run whose signal is that of a served task which is handed over", async () => {
    const outer = new AbortController();
    const runner = await oneNode(() => {
      outer.abort(new BradkError("lease_lost", "The task was handed to another process."));
      return new Promise(() => {});
    });
    expect(await runner.run("go", { signal: outer.signal })).toMatchObject({
      taskStatus: "failed",
      error: { code: "lease_lost" },
    });
  });

  test("holds no timer between runs, even while a question is open", async () => {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "setInterval", "clearInterval"] });
    onTestFinished(() => void vi.useRealTimers());
    const runner = await oneNode(() => ask("?"));
    expect((await runner.run("go", { threadId: "t" })).taskStatus).toBe("input-required");
    expect((await runner.run("alone")).taskStatus).toBe("input-required");
    expect(vi.getTimerCount()).toBe(0);
  });
});
