/** The most tries at once to a server whose last one ran out of time. */
const MAX_WHILE_SILENT = 50;
const FORGET_MS = 60_000;

/**
 * Knows which webhook servers have stopped answering. Each try to one holds a place until it runs out of time, so
 * with no cap one such server would hold up all others, and its backlog would grow for as long as tasks come.
 */
export class SilentServers {
  readonly #underWay = new Map<string, number>();
  /** By origin, when its last try ran out of time; oldest first. */
  readonly #silentAt = new Map<string, number>();

  /** Counts a try in, unless its server is silent and has its share already. */
  begin(origin: string): boolean {
    for (const [each, at] of this.#silentAt) {
      if (performance.now() - at < FORGET_MS) break;
      this.#silentAt.delete(each);
    }
    const count = this.#underWay.get(origin) ?? 0;
    if (count >= MAX_WHILE_SILENT && this.#silentAt.has(origin)) return false;
    this.#underWay.set(origin, count + 1);
    return true;
  }

  end(origin: string, timedOut: boolean): void {
    const count = (this.#underWay.get(origin) ?? 0) - 1;
    if (count > 0) this.#underWay.set(origin, count);
    else this.#underWay.delete(origin);
    this.#silentAt.delete(origin);
    if (timedOut) this.#silentAt.set(origin, performance.now());
  }
}
