import { digest } from "../digest.js";
import { BradkError } from "../errors.js";
import type { Logger } from "../logger.js";
import { SCHEDULE_PREFIX } from "../settings/auth-settings.js";
import { ticksOf } from "../settings/cron.js";
import type { Settings } from "../settings/settings.js";
import type { Items } from "../store/items.js";
import type { Submission } from "./admission.js";

type Schedule = Settings["schedules"][number];

/** A schedule, with the time of its next tick, and of the last one whose failure was logged as a warning. */
type Kept = Schedule & { key: string; tickAfter(time: number): number; nextAt: number; warnedOf?: number };

/** Among the store's items, where no long-term memory can be. */
const SPACE = digest("schedules");

const STILL_OPEN = "schedule_still_open";

/**
 * Starts the tasks of `schedules`. The store has, for each, the time up to which its ticks are dealt with. The first tick
 * after that names its message, so replicas that fire it together, or one that crashed in between, start one task.
 */
export class Schedules {
  readonly #all: Kept[];
  #firing: Promise<unknown> | undefined;

  constructor(
    schedules: Schedule[],
    private readonly items: Items,
    private readonly submit: (submission: Submission) => Promise<{ createdAt: number }>,
    private readonly logger: Logger,
  ) {
    this.#all = schedules.map((schedule) => {
      // One whose times have changed starts afresh, and makes up for nothing.
      const key = digest(schedule.name, schedule.cron, schedule.timezone);
      return { ...schedule, key, tickAfter: ticksOf(schedule), nextAt: 0 };
    });
  }

  get nextAt(): number {
    return Math.min(...this.#all.map(({ nextAt }) => nextAt));
  }

  /** Fires the ticks that are due. One that cannot be stored now is tried again at the next call. */
  async fire(): Promise<void> {
    this.#firing ??= Promise.all(
      this.#all.map(async (schedule) => {
        if (schedule.nextAt > Date.now()) return;
        schedule.nextAt = await this.#catchUp(schedule).catch((err) => {
          const level = schedule.warnedOf === schedule.nextAt ? "debug" : "warn";
          this.logger[level]({ err, schedule: schedule.name }, "A schedule could not fire, and will be tried again.");
          schedule.warnedOf = schedule.nextAt;
          return schedule.nextAt;
        });
      }),
    ).finally(() => {
      this.#firing = undefined;
    });
    await this.#firing;
  }

  /** Returns the time of its next tick. */
  async #catchUp(schedule: Kept): Promise<number> {
    const { key, tickAfter } = schedule;
    const now = Date.now();
    const doneUpTo = await this.items.get(SPACE, key);
    let tick = tickAfter(Number(doneUpTo ?? now));
    if (doneUpTo !== undefined && tick > now) return tick;
    // A tick that had its task already covers only the time until then, so a later one may still be due.
    while (tick <= now) tick = tickAfter(Math.max(tick, (await this.#start(schedule, tick)) ?? now));
    await this.items.put({ space: SPACE, key, body: String(now) });
    return tickAfter(now);
  }

  /** Returns when the tick's task was started, or undefined if the tick is skipped. */
  async #start({ name, message }: Schedule, tick: number): Promise<number | undefined> {
    const at = new Date(tick).toISOString();
    try {
      const task = await this.submit({
        sender: { caller: { name: SCHEDULE_PREFIX + name }, method: "program" },
        message: {
          messageId: `${name} ${at}`,
          parts: [{ kind: "text", text: message }],
          metadata: { scheduled_at: at },
        },
        liveTokens: false,
        direct: true,
        exactId: true,
        check(counts) {
          if (Object.values(counts).some(Boolean)) throw new BradkError(STILL_OPEN, "Its last task is still open.");
        },
      });
      return task.createdAt;
    } catch (error) {
      if (!BradkError.is(error) || ![STILL_OPEN, "rate_limited", "duplicate_message"].includes(error.code)) throw error;
      this.logger.info({ schedule: name, tick: at }, `A tick of the schedule ${name} is skipped. ${error.message}`);
      return undefined;
    }
  }
}
