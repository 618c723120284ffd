import { TurnQueue } from "../store/turn-queue.js";

/** Bounds the bytes that work in progress holds. One piece of work that is larger than the bound goes alone. */
export class ByteBudget {
  /** Work of less than this is not counted, so that a cancel or a short turn is never held up. */
  static readonly SMALL = 16 * 1024;
  #used = 0;
  readonly #waiting = new TurnQueue<{ bytes: number; start(): void }>();

  constructor(private readonly max: number) {}

  /** Takes the bytes if they are free now. They take the place of `own`, which the same work holds already. */
  tryTake(bytes: number, own = 0): boolean {
    if (bytes < ByteBudget.SMALL) return true;
    if (!this.#waiting.isEmpty || !this.#fits(bytes, own)) return false;
    this.#used += bytes - own;
    return true;
  }

  /** Undefined if the bytes are taken now, and otherwise a promise of that, for which owners take turns. */
  take(bytes: number, owner: string): Promise<void> | undefined {
    return this.tryTake(bytes) ? undefined : new Promise((start) => this.#waiting.add(owner, { bytes, start }));
  }

  release(bytes: number): void {
    if (bytes >= ByteBudget.SMALL) this.#used -= bytes;
    const take = () => this.#waiting.take((next) => this.#fits(next.bytes));
    for (let next = take(); next; next = take()) {
      this.#used += next.bytes;
      next.start();
    }
  }

  #fits(bytes: number, own = 0): boolean {
    return this.#used === own || this.#used - own + bytes <= this.max;
  }
}
