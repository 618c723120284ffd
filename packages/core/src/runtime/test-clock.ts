// The test kit's clock moves `Date`, and reaches the agents of its process over this channel.
import { subscribe } from "node:diagnostics_channel";

/** Does what is due, and says whether any task is still at work and when more will be due. */
export type CatchUp = () => Promise<{ isBusy: boolean; nextAt: number }>;

/** The agents that keep time now. */
export const timekeepers = new Set<CatchUp>();

subscribe("bradk:clock", (found) => {
  if (Array.isArray(found)) found.push(...timekeepers);
});
