import { invalidGraph, isPause } from "../errors.js";
import type { RunControl } from "./control.js";
import { afterMicrotasks } from "./write-queue.js";

const WENT_ON =
  "The code went on from one wait while another beside it was open, as with Promise.race. For an event or a deadline, " +
  "give waitFor() a timeoutMs. If each wait has work after it, put each with its work in a step of its own.";

/**
 * Waits that start together in one node or step. They may only be awaited together: a replay tells waits apart by their
 * order, which a race or chains side by side would change. So those that are over end first, and the others then throw
 * their pause. `Promise.all` ends with that, and any code that goes on instead is refused.
 */
export class WaitGroups {
  readonly #starting = new Map<string, Promise<unknown>[]>();
  /** The places in which only some of a group's waits are over. Once the code there has thrown, no more is refused. */
  readonly #partlyOver = new Map<string, { pause: unknown; hasThrown: boolean }>();

  constructor(private readonly control: RunControl) {}

  async run<T>(place: string, wait: () => Promise<T>): Promise<T> {
    this.refuseGoingOn(place);
    const earlier = this.#partlyOver.get(place);
    if (earlier) throw earlier.pause;
    const group = this.#starting.get(place) ?? [];
    this.#starting.set(place, group);
    // Steps beside it start first, since a pause would hold them back. Tracked, so that the run waits for its outcome.
    const own = this.control.track(() => afterMicrotasks().then(wait));
    group.push(own);
    own.catch(() => {}); // thrown below
    await afterMicrotasks();
    this.#starting.delete(place);
    const ends = await Promise.allSettled(group);
    const pause = ends.find((end) => end.status === "rejected")?.reason;
    if (isPause(pause) && ends.some(({ status }) => status === "fulfilled"))
      this.#partlyOver.set(place, { pause, hasThrown: false });
    if (ends[group.indexOf(own)]?.status === "rejected") await afterMicrotasks();
    return own;
  }

  /** The code at `place` starts something, or returns. */
  refuseGoingOn(place: string): void {
    if (this.#partlyOver.get(place)?.hasThrown === false) throw this.control.stop(invalidGraph(WENT_ON));
  }

  noteThrown(place: string): void {
    const partly = this.#partlyOver.get(place);
    if (partly) partly.hasThrown = true;
  }
}
