// Each measure starts a fresh server with `start`, and returns its figures.
import { setTimeout as delay } from "node:timers/promises";
import { runTasks } from "./load.js";

const BURST = { method: "stream", tokens: 60, concurrency: 10 };

function percentile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1];
}

const send = (server, load) => runTasks(server.endpoint(load.method), load);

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

async function startUp(start) {
  await using server = await start();
  await delay(500);
  return { startMs: server.startMs, idleRssMb: (await server.usage()).rssMb };
}

/** The tasks that are not measured give the JIT compiler time to settle. */
async function cpu(start) {
  await using server = await start();
  await send(server, { ...BURST, count: 1000 });
  const burst = await measured(server, { ...BURST, count: 500 });
  const paced = await measured(server, { ...BURST, paceMs: 10, count: 150 });
  await send(server, { ...BURST, method: "send", count: 300 });
  const whole = await measured(server, { ...BURST, method: "send", count: 500 });
  return { burst, paced, whole };
}

async function longAnswers(start) {
  await using server = await start();
  await send(server, { ...BURST, tokens: 600, count: 500 });
  const short = await measured(server, { ...BURST, tokens: 600, count: 300 });
  const long = await measured(server, { ...BURST, tokens: 6000, count: 60 });
  return { cpuMsAt600: short.cpuMs, cpuMsAt6000: long.cpuMs };
}

/** The model holds every answer back until all 2,000 tasks are waiting for theirs, and then streams them together. */
async function openStreams(start) {
  await using server = await start();
  const load = { ...BURST, paceMs: 100, count: 2000, concurrency: 2000, together: 2000 };
  const { length: completed } = await send(server, load);
  return { completed, peakRssMb: (await server.usage()).peakRssMb };
}

async function heapGrowth(start) {
  await using server = await start();
  await send(server, { ...BURST, count: 10_000 });
  const early = await server.heap();
  await send(server, { ...BURST, count: 40_000 });
  return { heapMbAt10k: early.heapMb, heapMbAt50k: (await server.heap()).heapMb };
}

/** Each figure's median over the rounds. */
export function medians(rounds) {
  if (typeof rounds[0] === "number") return percentile(rounds, 0.5);
  return Object.fromEntries(Object.keys(rounds[0]).map((key) => [key, medians(rounds.map((round) => round[key]))]));
}

/** Every measure, the contenders that it is taken on, and how often: a shared machine's speed drifts by the minute. */
export const MEASURES = {
  start: { take: startUp, rounds: 5, on: ["bradk", "floor", "hand-wired", "mastra", "adk"] },
  cpu: { take: cpu, rounds: 3, on: ["bradk", "floor", "hand-wired", "mastra", "adk", "sqlite", "postgres"] },
  long: { take: longAnswers, rounds: 1, on: ["bradk"] },
  streams: { take: openStreams, rounds: 3, on: ["bradk"] },
  heap: { take: heapGrowth, rounds: 1, on: ["bradk"] },
};
