import { currentRun, waitFor } from "@bradk/core";
import { startTestClock } from "@bradk/testing";
import { describe } from "vitest";
import { oneNode } from "./deployed.js";
import { serve } from "./organisation.js";
import { DURABLE, needs, STORES, test } from "./with-rig.js";

const [HOUR, DAY] = [3_600_000, 86_400_000];
const MEMORY = { type: "memory" };
const every = (cron, timezone = "UTC") => ({ schedules: [{ name: "watch", cron, timezone, message: "Check." }] });

function clockAt(rig, now) {
  const clock = startTestClock({ now });
  rig.defer(clock.stop);
  return clock;
}

/** Adds each tick's time to `ticks`. */
const ticking = (ticks) => oneNode(() => String(ticks.push(currentRun().input.metadata.scheduled_at.slice(5, 16))));

test.for([
  ["2027-03-27T12:00Z", ["03-28T01:00", "03-29T00:30", "03-30T00:30"]],
  ["2027-10-30T12:00Z", ["10-31T00:30", "11-01T01:30", "11-02T01:30"]],
])("a daily tick fires once on the day that the clocks change, from %s", async ([now, wanted], { rig, expect }) => {
  const [clock, ticks] = [clockAt(rig, now), []];
  await serve(rig, MEMORY, ticking(ticks), every("30 2 * * *", "Europe/Paris"));
  await clock.advance(3 * DAY);
  expect(ticks).toEqual(wanted);
});

describe.for(DURABLE)("on %s", (type) => {
  test(
    "a tick fires once however many replicas run, and one missed tick is made up",
    needs(type),
    async ({ rig, expect }) => {
      const [clock, ticks, place] = [clockAt(rig, "2027-01-01T00:10Z"), [], rig.place(type)];
      const start = () =>
        Promise.all(
          (type === "postgres" ? [1, 2, 3] : [1]).map(() => serve(rig, place, ticking(ticks), every("0 * * * *"))),
        );
      const replicas = await start();
      await clock.advance(2 * HOUR);
      await Promise.all(replicas.map((agent) => agent.close()));
      await clock.advance(5 * HOUR);
      const [agent] = await start();
      await clock.advance(HOUR);
      expect(ticks).toEqual(["01-01T01:00", "01-01T02:00", "01-01T03:00", "01-01T08:00"]);
      const { items } = await agent.as("ops").read("tasks?caller=schedule:watch");
      expect([items.length, items[0].query, (await agent.as("engineer").read("tasks")).items]).toEqual([
        4,
        "Check.",
        [],
      ]);
    },
  );
});

test("a tick is skipped while its last task is open; with no auth anyone on loopback sees that task", async ({
  rig,
  expect,
}) => {
  const clock = clockAt(rig, "2027-01-01T00:00:01Z");
  const agent = await serve(
    rig,
    MEMORY,
    oneNode(() => waitFor("go")),
    { ...every("*/10 * * * * *"), auth: undefined },
  );
  const tasks = async () => (await agent.as().read("tasks")).items;
  await clock.advance(35_000);
  const [open, ...others] = await tasks();
  expect([open.caller, others]).toEqual(["schedule:watch", []]);
  await agent.as().event({ id: open.task_id }, "go", "done");
  await clock.advance(10_000);
  expect((await tasks()).map(({ state }) => state)).toEqual(["working", "completed"]);
});

test.for([
  [every("61 * * * *"), "schedules[0].cron is not a cron expression"],
  [every("every hour"), "schedules[0].cron is not a cron expression"],
  [every("0 0 31 2 *"), "schedules[0].cron will never fire"],
  [every("0 * * * *", "Mars/Base"), "schedules[0].timezone is not a time zone"],
])("%j stops the start", async ([config, problem], { rig, expect }) => {
  await expect(serve(rig, MEMORY, ticking([]), config)).rejects.toThrow(problem);
});

describe.for(STORES)("on %s", (type) => {
  test("submit() starts one task for a message id, as its caller's", needs(type), async ({ rig, expect }) => {
    const agent = await serve(
      rig,
      rig.place(type),
      oneNode(({ query }) => `${query} for ${currentRun().caller?.name}`),
    );
    const submit = (text = "job") => agent.submit(text, { caller: "engineer", messageId: "7" });
    const [first, second] = await Promise.all([submit(), submit()]);
    expect(second).toEqual(first);
    expect((await agent.as("engineer").waitFor(first.taskId, "completed")).text).toBe("job for engineer");
    await expect(submit("another job")).rejects.toMatchObject({ code: "duplicate_message" });
    await expect(agent.submit("job", { caller: "schedule:watch" })).rejects.toMatchObject({ code: "invalid_input" });
    await expect(agent.submit([])).rejects.toMatchObject({ code: "invalid_input" });
    await expect(agent.as("stranger").get((await agent.submit("job")).taskId)).rejects.toThrow("not found");
  });
});
