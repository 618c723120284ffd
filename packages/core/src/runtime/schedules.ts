import { digest } from "../digest.js";
import { BradkError } from "../errors.js";
import type { Logger } from "../logger.js";
import { SCHEDULE_PREFIX } from "../settings/auth-settings.js";
import { ticksOf } from "../settings/cron.js";
import type { Settings } from "../settings/settings.js";
import type { Items } from "../store/items.js";
import type { Submission } from "./admission.js";

type Schedule = Settings["schedules"][number];

/** Among the store's items, where no long-term memory can be. */
const SPACE = digest("schedules");

const STILL_OPEN = "schedule_still_open";

/**
 * Starts the tasks of `schedules`. The store has, for each, the time up to which its ticks are dealt with. The first tick
 * after that names its message, so replicas that fire it together, or one that crashed in between, start one task.
 */
export class Schedules {
  readonly #all: (Schedule & { key: string; tickAfter(time: number): number; nextAt: number })[];
  #firing: Promise<unknown> | undefined;

  constructor(
    schedules: Schedule[],
    private readonly items: Items,
    private readonly submit: (submission: Submission) => Promise<unknown>,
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
          this.logger.debug({ err, schedule: schedule.name }, "A schedule could not fire, and will be tried again.");
          return schedule.nextAt;
        });
      }),
    ).finally(() => {
      this.#firing = undefined;
    });
    await this.#firing;
  }

  /** Returns the time of its next tick. */
  async #catchUp(schedule: Schedule & { key: string; tickAfter(time: number): number }): Promise<number> {
    const { key, tickAfter } = schedule;
    const now = Date.now();
    const doneUpTo = await this.items.get(SPACE, key);
    const tick = doneUpTo === undefined ? undefined : tickAfter(Number(doneUpTo));
    if (tick !== undefined && tick > now) return tick;
    if (tick !== undefined) await this.#start(schedule, tick);
    await this.items.put({ space: SPACE, key, body: String(now) });
    return tickAfter(now);
  }

  async #start({ name, message }: Schedule, tick: number): Promise<void> {
    const at = new Date(tick).toISOString();
    try {
      await this.submit({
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
    } catch (error) {
      if (!BradkError.is(error) || ![STILL_OPEN, "rate_limited", "duplicate_message"].includes(error.code)) throw error;
      this.logger.info({ schedule: name, tick: at }, `A tick of the schedule ${name} is skipped. ${error.message}`);
    }
  }
}
