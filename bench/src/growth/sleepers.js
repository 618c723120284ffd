// What tasks that sleep cost, and how punctually they wake.
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { createDatabase } from "../databases.js";
import { medians, percentile, times, withSpread } from "../figures.js";
import { startAgent } from "./agent-process.js";
import { each, readAll, until } from "./callers.js";

const [MANY, FEW] = [10_000, 100];
const HOUR_MS = 3_600_000;
/** As many tasks end on the agent with few sleepers, so that its code is compiled too. */
const WARM_UP = 500;
/** An idle Postgres connection takes up to 10 s to report the rows that it read while the tasks were made and listed. */
const IDLE = { rounds: 5, roundMs: 4000, settleMs: 12_000 };

const sleepUntil = ({ client }, time) => client.send(String(Math.round(time)), { blocking: false });

async function withSleepers(setting, count) {
  const database = setting.kept.use(await createDatabase(setting.store, setting.directory));
  // V8 would shrink each heap at a time of its own, in a collection that would outweigh the idling.
  const agent = await startAgent(setting, database, "sleeping", { flags: ["--no-memory-reducer"] });
  setting.kept.use(agent);
  const began = Date.now();
  await each(count, (index) => sleepUntil(agent, began + HOUR_MS * (1 + (23 * index) / count)));
  await until(`${count} tasks sleep`, async () => {
    const open = await readAll(agent, "tasks?state=working&limit=100");
    return open.filter(({ waiting }) => waiting).length === count;
  });
  return { ...agent, database, msPerTask: (Date.now() - began) / count };
}

const crowded = new Map();

/** Both cases use one agent on each store, since filling it takes most of their time. */
async function withMany(setting) {
  if (!crowded.has(setting.store)) crowded.set(setting.store, await withSleepers(setting, MANY));
  return crowded.get(setting.store);
}

/** Read from outside, since an idle agent would spend a good part of its CPU on answering. */
function cpuMsOf({ pid }) {
  const nanoseconds = (thread) => Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, "utf8"), 10);
  return readdirSync(`/proc/${pid}/task`).reduce((sum, thread) => sum + nanoseconds(thread) / 1e6, 0);
}

/** Each agent's CPU, in ms a second, over one and the same stretch of time. */
async function idleRound(agents) {
  const before = agents.map(cpuMsOf);
  await delay(IDLE.roundMs);
  return agents.map(cpuMsOf).map((cpuMs, index) => ((cpuMs - before[index]) * 1000) / IDLE.roundMs);
}

export async function idleSleepers(setting) {
  const [many, few] = await Promise.all([withMany(setting), withSleepers(setting, FEW)]);
  await each(WARM_UP, () => few.client.send("0"));
  const [heap, fewHeap] = (await Promise.all([many.heap(), few.heap()])).map(({ heapMb }) => heapMb);
  await delay(IDLE.settleMs);
  const rounds = [];
  const rowsBefore = await many.database.rowsRead?.();
  while (rounds.length < IDLE.rounds) rounds.push(await idleRound([many, few]));
  const rowsPerSecond = (((await many.database.rowsRead?.()) - rowsBefore) * 1000) / (IDLE.rounds * IDLE.roundMs);
  const ratios = rounds.map(([cpu, fewCpu]) => cpu / fewCpu);
  const { 0: cpu, 1: fewCpu } = medians(rounds);
  return [
    {
      title: "10,000 sleeping tasks against 100: idle CPU",
      result: `${withSpread(ratios, times)}: ${cpu.toFixed(1)} against ${fewCpu.toFixed(1)} ms a second`,
      must: { "at most 1.2×": medians(ratios) <= 1.2 },
    },
    {
      title: "10,000 sleeping tasks against 100: heap",
      result: `${times(heap / fewHeap)}: ${heap.toFixed(1)} MB against ${fewHeap.toFixed(1)} MB`,
      must: { "at most 1.2×": heap / fewHeap <= 1.2 },
    },
    many.database.rowsRead && {
      title: "10,000 sleeping tasks: rows that the database server reads while idle",
      result: `${rowsPerSecond.toFixed(0)} a second`,
      must: { "under 1,000 a second": rowsPerSecond < 1000 },
    },
  ].filter(Boolean);
}

/** How late each of `count` tasks goes on, when they are due evenly over `spreadMs`. */
async function lateness(agent, count, spreadMs) {
  const first = Date.now() + 1000 + 2 * count * agent.msPerTask;
  const tasks = await each(count, (index) => sleepUntil(agent, first + (spreadMs * index) / count));
  // Nothing is asked of the agent until the last has ended, or its timers would compete with the asking.
  await delay(first + spreadMs - Date.now());
  await until("the last timer has fired", async () => (await agent.client.get(tasks.at(-1).id)).state !== "working");
  return each(count, async (index) => {
    const { lateMs, slept } = JSON.parse((await agent.client.waitFor(tasks[index].id, "completed")).text);
    if (!slept) throw new Error("A task was due before it could fall asleep, so the machine is too busy.");
    if (lateMs < 0) throw new Error(`A timer fired ${-lateMs} ms early.`);
    return lateMs;
  });
}

export async function timers(setting) {
  const agent = await withMany(setting);
  const [spread, together] = [await lateness(agent, 500, 10_000), await lateness(agent, 200, 0)];
  const result = (late) => `${percentile(late, 0.5)} ms, ${percentile(late, 0.99)} ms`;
  return [
    {
      title: "500 timers due over 10 s, while 10,000 tasks sleep: late by, at p50 and p99",
      result: result(spread),
      must: { "p99 within 1 s": percentile(spread, 0.99) <= 1000 },
    },
    { title: "200 timers due at one instant: late by, at p50 and p99", result: result(together) },
  ];
}
