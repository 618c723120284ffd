import { startTestClock } from "@bradk/testing";
import { test as base } from "vitest";
import { DATABASE_URL, Rig } from "../src/rig/rig.js";

export const test = base.extend<{ rig: Rig }>({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern
  rig: async ({}, use) => {
    const rig = await Rig.start();
    await use(rig);
    await rig.close();
  },
});

/** Options for a suite or test that needs a store of this type. */
export const needs = (type: string) => ({ skip: type === "postgres" && !DATABASE_URL });

export const DURABLE = ["sqlite", "postgres"] as const;
export const STORES = ["memory", ...DURABLE] as const;

export { AWKWARD } from "../../../packages/core/src/store-contract/fixtures.js";

/** A test clock that stops with the rig. */
export function clockOf(rig) {
  const clock = startTestClock();
  rig.defer(clock.stop);
  return clock;
}
