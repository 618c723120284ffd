import { z } from "zod";
import type { Role } from "../rig/team.js";
import type { Start } from "../rig/world.js";
import { type Errand, type Scene, seeThrough } from "./caller.js";
import { persist, until } from "./patience.js";
import { auditSchedule, type Fired } from "./schedule-audit.js";

const time = z.iso.datetime().transform(Date.parse);
const taskTimes = z.object({ created_at: time, updated_at: time });

/** Follows each task of one agent's schedule, from its start to its end. */
export class ScheduleWatcher {
  readonly #tasks = new Map<string, Promise<Fired | undefined>>();
  #lastTick = 0;
  #isClosed = false;

  constructor(
    private readonly scene: Scene,
    private readonly role: Role,
  ) {}

  started({ role, taskId, query, scheduledAt }: Start): void {
    if (!scheduledAt || role !== this.role || this.#tasks.has(taskId) || this.#isClosed) return;
    this.#lastTick = Date.parse(scheduledAt);
    this.#tasks.set(taskId, this.#follow(taskId, query, this.#lastTick));
  }

  /** Waits for the task of one more tick, which shows that the schedule has outlived the faults, and judges them all. */
  async close(): Promise<void> {
    const { audit, giveUp } = this.scene;
    const now = Date.now();
    await until(() => this.#lastTick > now || giveUp.aborted);
    this.#isClosed = true;
    const tasks = await Promise.all(this.#tasks.values());
    // One that never ended is reported as lost, and rightly holds up the rest.
    if (!tasks.every((task) => task !== undefined)) return;
    if (this.#lastTick <= now) audit.report("lostTick", `The ${this.role}'s schedule fires no more`);
    audit.figures.ticksFired += tasks.length;
    audit.figures.ticksMadeUp += auditSchedule(this.role, tasks, audit);
  }

  async #follow(id: string, message: string, tick: number): Promise<Fired | undefined> {
    const { scene, role } = this;
    const client = scene.clients[role];
    const startedAt = Date.now();
    const errand: Errand = {
      message,
      role,
      isScheduled: true,
      task: await persist(() => client.get(id), scene.giveUp),
    };
    await seeThrough(scene, errand);
    const read = async (signal: AbortSignal) =>
      taskTimes.parse(await (await fetch(`${client.url}/bradk/tasks/${id}`, { signal })).json());
    const times = await persist(read, scene.giveUp);
    return times && { tick, startedAt, createdAt: times.created_at, endedAt: times.updated_at };
  }
}
