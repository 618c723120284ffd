// What the cases with many small tasks do as callers.
import { setTimeout as delay } from "node:timers/promises";

const LANES = 20;
const LIMIT_MS = 120_000;

/** Calls `work` with each number below `count`, twenty at a time, and returns the results. */
export async function each(count, work) {
  const results = [];
  let next = 0;
  const lane = async () => {
    for (let index = next++; index < count; index = next++) results[index] = await work(index);
  };
  await Promise.all(Array.from({ length: LANES }, lane));
  return results;
}

/** Reads a route under /bradk. */
export async function read({ origin }, path, token) {
  const response = await fetch(`${origin}/bradk/${path}`, { headers: token && { authorization: `Bearer ${token}` } });
  if (!response.ok) throw new Error(`/bradk/${path} answered ${response.status}: ${await response.text()}`);
  return response.json();
}

/** Every item of a paged list, whose `path` has a query. */
export async function readAll(agent, path, token) {
  const items = [];
  for (let next = ""; next !== undefined; ) {
    const page = await read(agent, `${path}&next=${encodeURIComponent(next)}`, token);
    items.push(...page.items);
    next = page.next;
  }
  return items;
}

/** Waits until `holds` does. `what` says what that means. */
export async function until(what, holds) {
  const deadline = performance.now() + LIMIT_MS;
  while (!(await holds())) {
    if (performance.now() > deadline) throw new Error(`Gave up waiting until ${what}.`);
    await delay(100);
  }
}
