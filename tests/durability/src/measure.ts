// Usage: pnpm --filter durability-tests measure
// Prints what a store costs, and how long a takeover takes with the default settings.
import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { Cluster } from "./chaos/cluster.js";
import type { Place } from "./rig/agent-spec.js";
import { Rig } from "./rig/rig.js";

const LEASES = 2000;
const median = (values: number[]) => values.sort((a, b) => a - b)[values.length >> 1]?.toFixed(1);

async function timed(work: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

async function leasing(rig: Rig, place: Place) {
  const store = await rig.store(place);
  const started = new EventEmitter().setMaxListeners(0);
  const hold = ({ task }: { task: { id: string } }) => new Promise<void>(() => started.emit(task.id));
  await store.work(hold, { concurrency: 2500, signal: new AbortController().signal });
  const start = (id = randomUUID()) =>
    Promise.all([once(started, id), store.insert({ id, contextId: id, owner: "", state: "submitted", updatedAt: 1 })]);
  const latencies: number[] = [];
  while (latencies.length < 101) latencies.push(await timed(start));
  const burstMs = await timed(() => Promise.all(Array.from({ length: LEASES }, () => start())));
  const counts: number[] = [];
  while (counts.length < 21) counts.push(await timed(() => store.count()));
  await store.close();
  return { insertToRunMs: median(latencies), [`start${LEASES}Ms`]: burstMs.toFixed(), countMs: median(counts) };
}

async function takeover(rig: Rig, place: Place, job: string): Promise<number> {
  const victim = await rig.spawn(place);
  const step = `${job}.worker.1`;
  const first = rig.world.hold(step);
  await victim.client.send(`${job} read_kpi`, { blocking: false });
  await first.reached;
  await rig.serve(place);
  await delay(Math.random() * 1000); // anywhere between two heartbeats
  const again = rig.world.hold(step);
  return timed(() => Promise.all([victim.kill(), again.reached]));
}

const rig = await Rig.start();
try {
  const cluster = new Cluster();
  rig.defer(() => cluster.remove());
  const { url } = await cluster.create();
  let schemas = 0;
  const postgres = (): Place => ({ type: "postgres", url, schema: `measure_${schemas++}` });
  const places = { memory: () => rig.place("memory"), sqlite: () => rig.place("sqlite"), postgres };
  for (const [name, place] of Object.entries(places)) {
    console.log(name, await leasing(rig, place()));
  }
  const takeovers = await Promise.all(["a", "b", "c", "d", "e"].map((job) => takeover(rig, postgres(), job)));
  console.log("takeover seconds", takeovers.map((ms) => (ms / 1000).toFixed(1)).sort());
} finally {
  await rig.close();
}
