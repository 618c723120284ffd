// What the timeline adds to the CPU of the tutorial's task.
import { medians, times, withSpread } from "../figures.js";
import { runTasks } from "../load.js";
import { read } from "./callers.js";

const NO_TIMELINE = new URL("no-timeline.js", import.meta.url).href;
/** With no token streaming the task is at its cheapest, so the timeline's share is at its largest. */
const LOAD = { method: "send", tokens: 60, concurrency: 10 };
const [WARM_UP, ROUNDS, BLOCK] = [600, 7, 150];

async function cpuPerTask(server, count) {
  const before = await server.usage();
  await runTasks(server.endpoint(LOAD.method), { ...LOAD, count });
  return ((await server.usage()).cpuMs - before.cpuMs) / count;
}

async function hasTimeline(server) {
  const { items } = await read(server, "tasks?limit=1");
  return (await read(server, `tasks/${items[0].task_id}/timeline`)).entries.length > 0;
}

export async function timelineCost({ start }) {
  await using on = await start(["--no-memory-reducer"]);
  await using off = await start(["--no-memory-reducer", "--import", NO_TIMELINE]);
  // Both at once, so that whatever slows the machine slows both.
  const round = (count) => Promise.all([cpuPerTask(on, count), cpuPerTask(off, count)]);
  await round(WARM_UP);
  const rounds = [];
  while (rounds.length < ROUNDS) rounds.push(await round(BLOCK));
  if (!(await hasTimeline(on)) || (await hasTimeline(off)))
    throw new Error("Only one of the two servers should record a timeline. See no-timeline.js.");
  const ratios = rounds.map(([withIt, without]) => withIt / without);
  const { 0: withIt, 1: without } = medians(rounds);
  return [
    {
      result: `${withSpread(ratios, times)}: ${withIt.toFixed(1)} ms against ${without.toFixed(1)} ms`,
      must: { "under 1.1×": medians(ratios) < 1.1 },
    },
  ];
}
