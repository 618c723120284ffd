import { channel } from "node:diagnostics_channel";
import { setTimeout as delay, setImmediate as nextTurn } from "node:timers/promises";

/** An agent's way to do what is due. It says whether any task is still at work, and when more will be due. */
type CatchUp = () => Promise<{ isBusy: boolean; nextAt: number }>;

/** Each agent of this process adds its `CatchUp` to the list that it is sent. */
const agents = channel("bradk:clock");

/** Options of {@link startTestClock}. */
export interface TestClockOptions {
  /** The time to start at. Default: the real one. */
  now?: Date | number | string;
  /** How long `advance` waits for the tasks that are at work, at each stop. Default: 10 s. */
  timeoutMs?: number;
}

/** A clock that a test can move on. Between moves it runs at the real speed. */
export interface TestClock extends Disposable {
  /**
   * Moves the time on by that many milliseconds, or to that time. It stops wherever a sleep, a time-out, a question or a
   * schedule is due, until the tasks have gone as far as they can.
   */
  advance(msOrDate: number | Date): Promise<void>;
  /** Gives `Date` back the real time. */
  stop(): void;
}

/**
 * Takes over `Date` for the whole process, so tests that run side by side in it cannot each have one. Timers and
 * sockets are left alone. Agents in other processes keep the real time.
 *
 * @example
 * using clock = startTestClock();
 * const { id } = await client.send("Apply the change", { blocking: false });
 * await clock.advance(3 * 24 * 60 * 60 * 1000);
 * expect((await client.get(id)).state).toBe("completed");
 */
export function startTestClock({ now: start, timeoutMs = 10_000 }: TestClockOptions = {}): TestClock {
  const RealDate = Date;
  let offset = start === undefined ? 0 : new RealDate(start).getTime() - RealDate.now();
  if (Number.isNaN(offset)) throw new TypeError("The clock's now is not a valid time.");
  const now = () => RealDate.now() + offset;
  const FakeDate = new Proxy(RealDate, {
    apply: () => new RealDate(now()).toString(),
    construct: (target, args, subclass) => Reflect.construct(target, args.length > 0 ? args : [now()], subclass),
    get: (target, name) => (name === "now" ? now : Reflect.get(target, name)),
  });
  globalThis.Date = FakeDate;

  /** Resolves with the time of the next thing that is due. */
  async function settle(): Promise<number> {
    const deadline = performance.now() + timeoutMs;
    // Twice in a row, since one agent may start work in another after that one has been asked.
    for (let quiet = 0; performance.now() < deadline; ) {
      const found: CatchUp[] = [];
      agents.publish(found);
      const states = await Promise.all(found.map((catchUp) => catchUp()));
      const nextAt = Math.min(...states.map(({ nextAt }) => nextAt));
      quiet = states.some(({ isBusy }) => isBusy) || nextAt <= now() ? 0 : quiet + 1;
      if (quiet === 2) return nextAt;
      await (quiet ? nextTurn() : delay(1));
    }
    throw new Error(`The clock cannot move on: a task was still at work after ${timeoutMs} ms.`);
  }

  const stop = () => {
    if (globalThis.Date === FakeDate) globalThis.Date = RealDate;
  };
  return {
    async advance(msOrDate) {
      if (!(Number(msOrDate) >= 0 && Number(msOrDate) < Infinity))
        throw new TypeError("advance() needs a number of milliseconds, or a Date.");
      // First, so that a task which was just sent has begun its sleep.
      let nextAt = await settle();
      // The real time that the tasks take is given on top, so that three sleeps of a day end within three days.
      for (
        let left = typeof msOrDate === "number" ? msOrDate : msOrDate.getTime() - now();
        left > 0;
        nextAt = await settle()
      ) {
        const step = Math.min(left, Math.max(0, nextAt - now()));
        offset += step;
        left -= step;
      }
    },
    stop,
    [Symbol.dispose]: stop,
  };
}
