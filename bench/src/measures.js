// Each measure returns, for each server, its figures in each round.
import { setTimeout as delay } from "node:timers/promises";
import { percentile } from "./figures.js";
import { runTasks } from "./load.js";

const BURST = { method: "stream", tokens: 60, concurrency: 10 };
const CPU_ROUNDS = 5;
/** The blocks of a round. */
const CPU_LOADS = {
  burst: { ...BURST, count: 200 },
  paced: { ...BURST, paceMs: 10, count: 50 },
  whole: { ...BURST, method: "send", count: 200 },
};

const send = (server, load) => runTasks(server.endpoint(load.method), load);

function note(label, figures) {
  const rounded = JSON.stringify(figures, (_key, value) => (typeof value === "number" ? +value.toFixed(1) : value));
  console.error(`${label}: ${rounded}`);
}

async function measured(server, load) {
  const before = await server.usage();
  const timings = await send(server, load);
  const after = await server.usage();
  const totals = timings.map(({ totalMs }) => totalMs);
  const firstTokens = timings.map(({ firstTokenMs }) => firstTokenMs);
  return {
    cpuMs: (after.cpuMs - before.cpuMs) / load.count,
    firstTokenMs: percentile(firstTokens, 0.5),
    p50Ms: percentile(totals, 0.5),
    p99Ms: percentile(totals, 0.99),
    rssMb: after.rssMb,
  };
}

/** A measure that gives `take` a fresh server in each round. */
function afresh(rounds, take) {
  return async ({ measure, servers, start }) => {
    const taken = Object.fromEntries(servers.map((name) => [name, []]));
    for (let round = 1; round <= rounds; round++) {
      for (const name of servers) {
        await using server = await start(name);
        taken[name].push(await take(server));
        note(`${measure} ${round}/${rounds}, ${name}`, taken[name].at(-1));
      }
    }
    return taken;
  };
}

/**
 * A shared machine's speed drifts by the minute. So all servers stay up and take short blocks in turn, in an order that
 * is reversed each round, and a ratio is only ever taken within a round.
 */
async function cpu({ servers, start }) {
  await using stack = new AsyncDisposableStack();
  const running = [];
  for (const name of servers) {
    // V8 would shrink the heap of a server that waits for its turn, which one under steady load is spared.
    const server = stack.use(await start(name, ["--no-memory-reducer"]));
    // These give the JIT compiler time to settle.
    await send(server, { ...CPU_LOADS.burst, count: 1200 });
    await send(server, { ...CPU_LOADS.whole, count: 300 });
    running.push([name, server]);
    console.error(`cpu, ${name}: warmed up`);
  }

  const taken = Object.fromEntries(servers.map((name) => [name, Array.from({ length: CPU_ROUNDS }, () => ({}))]));
  for (let round = 0; round < CPU_ROUNDS; round++) {
    for (const [kind, load] of Object.entries(CPU_LOADS)) {
      for (const [name, server] of running) {
        // These open the connections that closed while the server was idle.
        await send(server, { ...load, paceMs: 0, count: load.concurrency });
        taken[name][round][kind] = await measured(server, load);
        note(`cpu ${round + 1}/${CPU_ROUNDS}, ${kind}, ${name}`, taken[name][round][kind]);
      }
    }
    running.reverse();
  }
  return taken;
}

async function startUp(server) {
  await delay(500);
  return { startMs: server.startMs, idleRssMb: (await server.usage()).rssMb };
}

async function longAnswers(server) {
  await send(server, { ...BURST, tokens: 600, count: 500 });
  const short = await measured(server, { ...BURST, tokens: 600, count: 300 });
  const long = await measured(server, { ...BURST, tokens: 6000, count: 60 });
  return { cpuMsAt600: short.cpuMs, cpuMsAt6000: long.cpuMs };
}

/** The model holds every answer back until all 2,000 tasks are waiting for theirs, and then streams them together. */
async function openStreams(server) {
  await send(server, { ...BURST, paceMs: 100, count: 2000, concurrency: 2000, together: 2000 });
  return { peakRssMb: (await server.usage()).peakRssMb };
}

/** The memory store is full after 5,000 tasks, so the heap should be level from there on. */
async function heapGrowth(server) {
  await send(server, { ...BURST, count: 10_000 });
  const early = await server.heap();
  await send(server, { ...BURST, count: 20_000 });
  return { heapMbAt10k: early.heapMb, heapMbAt30k: (await server.heap()).heapMb };
}

/** Every measure of the tutorial's task, and its servers. For `cpu`, those that are compared are next to each other. */
export const MEASURES = {
  start: { take: afresh(3, startUp), on: ["floor", "sqlite", "hand-wired", "mastra", "adk"] },
  cpu: { take: cpu, on: ["mastra", "hand-wired", "adk", "floor", "sqlite", "bradk", "postgres"] },
  long: { take: afresh(1, longAnswers), on: ["sqlite"] },
  streams: { take: afresh(3, openStreams), on: ["sqlite"] },
  heap: { take: afresh(1, heapGrowth), on: ["bradk"] },
};
