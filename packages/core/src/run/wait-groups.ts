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
  /** The places in which only some of a group's waits are over. Once the code there has had the pause, no more is refused. */
  readonly #partlyOver = new Map<string, { pause: unknown; pauseIs: "due" | "arriving" | "had" }>();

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
    if (own === group[0] && isPause(pause) && ends.some(({ status }) => status === "fulfilled"))
      this.#partlyOver.set(place, { pause, pauseIs: "due" });
    if (ends[group.indexOf(own)]?.status === "fulfilled") return own;
    await afterMicrotasks();
    const partly = this.#partlyOver.get(place);
    if (partly?.pauseIs === "due") partly.pauseIs = "arriving";
    void afterMicrotasks().then(() => {
      if (partly?.pauseIs === "arriving") partly.pauseIs = "due";
    });
    return own;
  }

  /** The code at `place` starts something, or returns. What does so as the pause arrives is a `catch` or a `finally`. */
  refuseGoingOn(place: string): void {
    if (this.#partlyOver.get(place)?.pauseIs === "due") throw this.control.stop(invalidGraph(WENT_ON));
    this.notePaused(place);
  }

  notePaused(place: string): void {
    const partly = this.#partlyOver.get(place);
    if (partly) partly.pauseIs = "had";
  }
}
