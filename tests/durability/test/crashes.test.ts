import { TestClient } from "@bradk/testing";
import { describe } from "vitest";
import { answerTo, TOKENS_PER_CALL } from "../src/rig/team.js";
import { DURABLE, needs, test } from "./with-rig.js";

const POLL = { timeout: 60_000 };
const tokensOf = (task) => task.metadata.usage_total.total_tokens;
const LATER = { blocking: false };

// The replica that dies is a real process. Its successor runs in this one, and starts once the other is gone.
for (const type of DURABLE) {
  describe.concurrent(`after SIGKILL: ${type}`, needs(type), () => {
    test("each task goes on from its last finished step, with its usage and its conversation", async ({
      rig,
      expect,
    }) => {
      const { world } = rig;
      const place = rig.place(type);
      const victim = await rig.spawn(place);
      await victim.client.send("earlier", { contextId: "c" });
      const steps = [0, 1, 2, 3, 4];
      const message = (step) => `at${step} read_kpi read_kpi`;
      const holds = steps.map((step) => world.hold(`at${step}.worker.${step}`));
      const send = (step) => victim.client.send(message(step), { ...LATER, contextId: step === 3 ? "c" : undefined });
      const tasks = await Promise.all(steps.map(send));
      await Promise.all(holds.map(({ reached }) => reached));
      const queued = await victim.client.send("queued", { ...LATER, contextId: "c" });
      await victim.kill();

      const { client } = await rig.serve(place);
      for (const step of steps) {
        const done = await client.waitFor(tasks[step].id, "completed");
        expect([done.text, tokensOf(done)]).toEqual([answerTo(message(step)), 3 * TOKENS_PER_CALL]);
        expect(world.stepsOf(`at${step}`)).toEqual([...steps, step].sort().map((n) => `worker.${n}`));
      }
      await client.waitFor(queued.id, "completed");
      expect(world.calls.find(({ name }) => name === "queued.worker.0").history).toEqual([
        "earlier",
        message(3),
        "queued",
      ]);
    });

    test("an approved tool that was in flight runs again only after a fresh approval", async ({ rig, expect }) => {
      const place = rig.place(type);
      const victim = await rig.spawn(place);
      const cutShort = async (job) => {
        const tool = rig.world.hold(`${job}.worker.1`);
        const waiting = await victim.client.send(`${job} apply_config`);
        await victim.client.reply(waiting, "yes", LATER);
        await tool.reached;
        return waiting;
      };
      const before = await Promise.all(["again", "never"].map(cutShort));
      await victim.kill();

      const { client } = await rig.serve(place);
      const [again, never] = await Promise.all(before.map(({ id }) => client.waitFor(id, "input-required")));
      expect(again.question.text).toContain("may or may not have taken effect");
      await expect(client.reply(before[0], "yes")).rejects.toThrow("not for the question that is open now");
      expect((await client.reply(never, "no")).text).toContain("may have taken effect");
      expect(rig.world.count("apply_config")).toBe(2);
      expect((await client.reply(again, "yes")).text).toBe(answerTo("again apply_config"));
      expect(rig.world.count("apply_config")).toBe(3);
    });

    test("a supervisor picks up the same remote task, and asks again for a credential that it lost", async ({
      rig,
      expect,
    }) => {
      const auth = { tokens: { alice: "token-of-alice" } };
      const worker = await rig.serve(rig.place("memory"), { config: { auth } });
      const remote = { name: "worker", url: worker.url, forwardCredential: true, headers: {} };
      const open = await rig.serve(rig.place("memory"));
      const teams = [
        { job: "plain", spec: { worker: open.url }, workerUrl: open.url },
        { job: "lent", spec: { worker: worker.url, config: { auth, remoteAgents: [remote] } }, workerUrl: worker.url },
      ];
      const as = (url) => new TestClient(url, { token: auth.tokens.alice });
      const recover = async ({ job, spec, workerUrl }) => {
        const place = rig.place(type);
        const victim = await rig.spawn(place, spec);
        const tool = rig.world.hold(`${job}.worker.1`);
        const { id } = await as(victim.url).send(`${job} read_kpi`, LATER);
        await tool.reached;
        await victim.kill();

        const client = as((await rig.serve(place, spec)).url);
        if (job === "lent") {
          const waiting = await client.waitFor(id, "auth-required");
          expect(waiting.statusText).toContain("needs your credential again");
          const stored = await rig.sql(place, "SELECT body FROM tasks UNION ALL SELECT value FROM steps");
          expect(JSON.stringify(stored)).not.toContain(auth.tokens.alice);
          await client.reply(waiting, "here", LATER);
        }
        tool.release();
        const done = await client.waitFor(id, "completed");
        expect([done.text, tokensOf(done)]).toEqual([answerTo(`${job} read_kpi`, "supervisor"), 4 * TOKENS_PER_CALL]);
        expect(rig.world.stepsOf(job)).toEqual(["supervisor.0", "worker.0", "worker.1", "worker.2", "supervisor.2"]);
        expect(await as(workerUrl).list()).toHaveLength(1);
      };
      await Promise.all(teams.map(recover));
    });

    test("a supervisor follows its worker's task through that one's death", async ({ rig, expect }) => {
      const place = rig.place(type);
      const victim = await rig.spawn(place);
      const balancer = await rig.balancer(victim.url);
      const { client } = await rig.serve(rig.place("memory"), { worker: balancer.url });
      const tool = rig.world.hold("job.worker.1");
      const answer = client.send("job read_kpi");
      await tool.reached;
      await victim.kill();
      const successor = await rig.serve(place);
      balancer.targets = [successor.url];
      const done = await answer;
      expect([done.text, tokensOf(done)]).toEqual([answerTo("job read_kpi", "supervisor"), 4 * TOKENS_PER_CALL]);
      expect([(await successor.client.list()).length, rig.world.count("model")]).toEqual([1, 4]);
    });

    test("a supervisor gives its worker the credential that it lost, and asks nobody", async ({ rig, expect }) => {
      const lending = (url) => ({
        worker: url,
        config: { remoteAgents: [{ name: "worker", url, forwardCredential: true, headers: {} }] },
      });
      const lowest = await rig.serve(rig.place("memory"));
      const place = rig.place(type);
      const victim = await rig.spawn(place, lending(lowest.url));
      const balancer = await rig.balancer(victim.url);
      const top = await rig.serve(rig.place("memory"), lending(balancer.url));
      const tool = rig.world.hold("job.worker.1");
      const answer = new TestClient(top.url, { token: "token-of-alice" }).send("job read_kpi");
      await tool.reached;
      await victim.kill();
      tool.release();
      balancer.targets = [(await rig.serve(place, lending(lowest.url))).url];
      expect((await answer).state).toBe("completed");
      expect(rig.world.count("read_kpi")).toBe(1);
    });

    test("an approval outlives both the supervisor and the worker", async ({ rig, expect }) => {
      const [above, below] = [rig.place(type), rig.place(type)];
      const worker = await rig.spawn(below);
      const balancer = await rig.balancer(worker.url);
      const supervisor = await rig.spawn(above, { worker: balancer.url });
      const waiting = await supervisor.client.send("job apply_config");
      await Promise.all([supervisor.kill(), worker.kill()]);

      balancer.targets = [(await rig.serve(below)).url];
      const { client } = await rig.serve(above, { worker: balancer.url });
      const replies = await Promise.allSettled([1, 2].map(() => client.reply(waiting, { resume: true })));
      expect(replies.map(({ value }) => value?.text).sort()).toEqual([
        answerTo("job apply_config", "supervisor"),
        undefined,
      ]);
      expect([rig.world.count("apply_config"), rig.world.count("model")]).toEqual([1, 4]);
    });

    test("a task that keeps killing its process fails, and the one beside it does not", async ({ rig, expect }) => {
      const place = { ...rig.place(type), takeoverMs: 1000 };
      const spec = { config: { limits: { maxAttempts: 3, shutdownTimeout: 0 } } };
      let agent = await rig.spawn(place, spec);
      const first = rig.world.hold("bystander.worker.1");
      const bystander = await agent.client.send("bystander read_kpi", LATER);
      await first.reached;
      const fuse = rig.world.hold("killer.worker.0");
      const killer = await agent.client.send("killer read_kpi", LATER);
      rig.world.onCall = async ({ name }) => {
        if (name === "killer.worker.1") await starting.then((current) => current.kill());
      };
      let starting = Promise.resolve(agent);
      fuse.release();
      for (let deaths = 1; deaths < 3; deaths++) {
        await agent.exited;
        starting = rig.spawn(place, spec);
        agent = await starting;
      }
      await agent.exited;

      const { client } = await rig.serve(place, spec);
      expect((await client.waitFor(killer.id, "failed")).metadata.error).toEqual({ code: "too_many_attempts" });
      expect((await client.waitFor(bystander.id, "completed")).text).toBe(answerTo("bystander read_kpi"));
      expect(rig.world.stepsOf("killer")).toEqual(["worker.0", "worker.1", "worker.1", "worker.1"]);
    });

    test("SIGTERM lets quick work finish, and hands over the rest without blame or delay", async ({ rig, expect }) => {
      const place = { ...rig.place(type), takeoverMs: 600_000 };
      const spec = { config: { limits: { shutdownTimeout: 3, maxAttempts: 1 } } };
      const leaving = await rig.spawn(place, spec);
      const [quick, slow] = ["quick", "slow"].map((job) => rig.world.hold(`${job}.worker.1`));
      const tasks = await Promise.all(["quick", "slow"].map((job) => leaving.client.send(`${job} read_kpi`, LATER)));
      await Promise.all([quick.reached, slow.reached]);
      leaving.child.kill("SIGTERM");
      await expect.poll(async () => (await fetch(`${leaving.url}/readyz`)).status, POLL).toBe(503);
      quick.release();
      expect(await leaving.exited).toBe(0);

      const { client } = await rig.serve(place, { config: { limits: { maxAttempts: 1 } } });
      expect((await client.get(tasks[0].id)).state).toBe("completed");
      expect((await client.waitFor(tasks[1].id, "completed")).text).toBe(answerTo("slow read_kpi"));
      expect(rig.world.stepsOf("slow")).toEqual(["worker.0", "worker.1", "worker.1", "worker.2"]);
    });
  });
}

describe.concurrent("processes that meet", () => {
  test("a second process on one SQLite file is refused, until the first is killed", async ({ rig, expect }) => {
    const place = rig.place("sqlite");
    const first = await rig.spawn(place);
    await expect(rig.spawn(place)).rejects.toThrow(`ended with 1: ${place.path} is in use by another process. Stop`);
    const { id } = await first.client.send("job");
    await first.kill();
    expect((await (await rig.serve(place)).client.get(id)).text).toBe(answerTo("job"));
  });

  test("a frozen replica that wakes cannot write over its successor", needs("postgres"), async ({ rig, expect }) => {
    const place = rig.place("postgres");
    const frozen = await rig.spawn(place, { logLevel: "warn" });
    const old = rig.world.hold("job.worker.1");
    const { id } = await frozen.client.send("job read_kpi", LATER);
    await old.reached;
    frozen.child.kill("SIGSTOP");
    const current = rig.world.hold("job.worker.2");
    const successor = await rig.serve(place);
    await current.reached;
    old.release();
    frozen.child.kill("SIGCONT");
    await expect.poll(() => frozen.output, POLL).toContain("others have taken its tasks over");
    expect((await frozen.client.get(id)).state).toBe("working");
    current.release();
    const done = await frozen.client.waitFor(id, "completed");
    expect([done.text, tokensOf(done)]).toEqual([answerTo("job read_kpi"), 2 * TOKENS_PER_CALL]);
    expect(rig.world.calls.map(({ replica }) => replica)).toEqual(["child", "child", "local", "local"]);

    await successor.close();
    expect((await frozen.client.send("next")).text).toBe(answerTo("next"));
  });
});
