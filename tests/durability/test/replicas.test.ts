import { randomUUID } from "node:crypto";
import { BradkError } from "@bradk/core";
import { TestClient } from "@bradk/testing";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { describe } from "vitest";
import { storeAt } from "../src/rig/agent-spec.js";
import { answerTo } from "../src/rig/team.js";
import { needs, STORES, test } from "./with-rig.js";

const POLL = { timeout: 30_000 };

for (const type of STORES) {
  /** Two replicas on Postgres. The other stores have one process, which then gets both clients' requests. */
  const pair = async (rig, spec = {}) => {
    const place = { ...rig.place(type), takeoverMs: 600_000 };
    const a = await rig.serve(place, { replica: "a", ...spec });
    const b = type === "postgres" ? await rig.serve(place, { replica: "b", ...spec }) : a;
    /** The client of the replica that did not make this call. */
    const other = (call) => (call.replica === "a" ? b : a).client;
    return { a: a.client, b: b.client, other };
  };

  describe.concurrent(`cancel, resend and replicas: ${type}`, needs(type), () => {
    test("a cancel through the other replica stops a slow tool, for good", async ({ rig, expect }) => {
      const { a, b, other } = await pair(rig);
      const tool = rig.world.hold("job.worker.1");
      const { id, contextId } = await a.send("job read_kpi", { blocking: false });
      const call = await tool.reached;
      expect((await other(call).cancel(id)).state).toBe("canceled");
      await expect.poll(() => call.aborted, POLL).toBe(true);
      tool.release();
      await b.send("next", { contextId });
      expect([(await a.get(id)).state, rig.world.stepsOf("job")]).toEqual(["canceled", ["worker.0", "worker.1"]]);
    });

    test("after a cancel while it waits, an approval runs nothing", async ({ rig, expect }) => {
      const { a, b } = await pair(rig);
      const waiting = await a.send("job apply_config");
      expect([waiting.state, (await b.cancel(waiting.id)).state]).toEqual(["input-required", "canceled"]);
      await expect(a.reply(waiting, "yes")).rejects.toThrow("The task is canceled");
      await a.send("next", { contextId: waiting.contextId });
      expect([(await b.get(waiting.id)).state, rig.world.count("apply_config")]).toEqual(["canceled", 0]);
    });

    test("a stream that is closed after any event leaves a task that completes", async ({ rig, expect }) => {
      const { a, b } = await pair(rig);
      let closedEarly = 0;
      for (let k = 1, last; last?.state !== "completed"; k++) {
        let seen = 0;
        for await (last of a.stream(`job${k} read_kpi`)) if (++seen === k) break;
        if (last.state !== "completed") closedEarly++;
        expect((await b.waitFor(last.id, "completed")).text).toBe(answerTo(`job${k} read_kpi`));
      }
      expect(closedEarly).toBeGreaterThanOrEqual(3);
    });

    test("one message sent to each replica is one task; its id with other text is refused", async ({ rig, expect }) => {
      const { a, b } = await pair(rig);
      const messageId = randomUUID();
      const [first, second] = await Promise.all([a, b].map((client) => client.send("job read_kpi", { messageId })));
      expect([second.id, first.text, second.text]).toEqual([first.id, ...Array(2).fill(answerTo("job read_kpi"))]);
      await expect(b.send("other", { messageId })).rejects.toThrow("already used for other content");
      expect([(await b.list()).length, rig.world.count("read_kpi")]).toEqual([1, 1]);
    });

    test("a subscriber on the other replica gets a snapshot, the later events and the end", async ({ rig, expect }) => {
      const { a, other } = await pair(rig);
      const [model, tool] = [rig.world.hold("job.worker.0"), rig.world.hold("job.worker.1")];
      const { id } = await a.send("job read_kpi", { blocking: false });
      const events = [];
      for await (const event of other(await model.reached).subscribe(id)) {
        events.push(event);
        model.release();
        // This status is never stored, so it can only have come from the running replica.
        if (event.statusText.includes("read_kpi")) tool.release();
      }
      expect(events[0]).toMatchObject({ kind: "task", state: "working" });
      expect(events.at(-1)).toMatchObject({ state: "completed", text: answerTo("job read_kpi") });
    });

    test("of two approvals at once, one runs the tool", async ({ rig, expect }) => {
      const { a, b } = await pair(rig);
      const waiting = await a.send("job apply_config");
      const replies = await Promise.allSettled([a, b].map((client) => client.reply(waiting, "yes")));
      expect(replies.map(({ value }) => value?.text).sort()).toEqual([answerTo("job apply_config"), undefined]);
      expect(rig.world.count("apply_config")).toBe(1);
    });

    test("sends on one conversation run in order, and each sees the turns before", async ({ rig, expect }) => {
      const { a, b } = await pair(rig);
      const first = rig.world.hold("one.worker.0");
      const tasks = [];
      for (const [client, text] of [
        [a, "one"],
        [b, "two"],
        [a, "three"],
        [b, "four"],
      ]) {
        tasks.push(await client.send(text, { contextId: "c", blocking: false }));
      }
      await first.reached;
      first.release();
      for (const { id } of tasks) await a.waitFor(id, "completed");
      const histories = rig.world.calls.map(({ history }) => history.join(" "));
      expect(histories).toEqual(["one", "one two", "one two three", "one two three four"]);
    });

    for (const [what, error] of [
      ["is unavailable", new BradkError("store_unavailable", "It is down.")],
      ["throws something unforeseen", new Error("secret")],
    ]) {
      test(`when the store ${what} in mid-run, the task ends and the next request works`, async ({ rig, expect }) => {
        const store = storeAt(rig.place(type));
        const work = store.work.bind(store);
        let failures = 0;
        const flaky =
          (write) =>
          (...args) =>
            failures-- > 0 ? Promise.reject(error) : write(...args);
        store.work = (handler, options) =>
          work(
            (lease) => handler({ ...lease, update: flaky(lease.update), saveSteps: flaky(lease.saveSteps) }),
            options,
          );
        const { client } = await rig.serve({ type: "memory" }, {}, { store });
        const tool = rig.world.hold("job.worker.1");
        const { id } = await client.send("job read_kpi", { blocking: false });
        await tool.reached;
        failures = 1;
        tool.release();
        const ended = await client.waitFor(id, BradkError.is(error) ? "completed" : "failed");
        expect(JSON.stringify(ended.raw)).not.toContain("secret");
        expect([(await client.send("next")).text, rig.world.count("read_kpi")]).toEqual([answerTo("next"), 1]);
      });
    }
  });
}

describe("MCP on two replicas", needs("postgres"), () => {
  test("initialize, tools/list and tools/call alternate between them", async ({ rig, expect }) => {
    const place = { ...rig.place("postgres"), takeoverMs: 600_000 };
    const replicas = await Promise.all(["a", "b"].map((replica) => rig.serve(place, { replica }, { exposeMcp: true })));
    const balancer = await rig.balancer(...replicas.map(({ mcpUrl }) => mcpUrl));
    const client = new Client({ name: "test", version: "1" });
    await client.connect(new StreamableHTTPClientTransport(new URL("/mcp", balancer.url)));
    rig.defer(() => client.close());
    const call = async (query) =>
      (await client.callTool({ name: "call_agent", arguments: { query, context_id: "c" } })).content[0].text;
    for (const _ of replicas) expect((await client.listTools()).tools.map(({ name }) => name)).toContain("call_agent");
    expect(await call("one")).toBe(answerTo("one"));
    expect(await call("two apply_config")).toContain("Approve apply_config");
    expect(await call("yes")).toBe(answerTo("two apply_config"));
    expect(rig.world.calls.at(-1).history).toEqual(["one", "two apply_config"]);
    expect(await new TestClient(replicas[1].url).list()).toHaveLength(2);
  });
});
