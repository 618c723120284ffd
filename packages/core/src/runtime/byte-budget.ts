/** Bounds the bytes that work in progress holds. One piece of work that is larger than the bound goes alone. */
export class ByteBudget {
  #used = 0;
  readonly #waiting: { bytes: number; start(): void }[] = [];

  constructor(readonly max: number) {}

  /** Takes the bytes if they are free now. `own` is what the same work holds already. */
  tryTake(bytes: number, own = 0): boolean {
    if (bytes > 0 && (this.#waiting.length > 0 || !this.#fits(bytes, own))) return false;
    this.#used += bytes;
    return true;
  }

  /** Undefined if the bytes are taken now, and otherwise a promise of that, in the order of asking. */
  take(bytes: number): Promise<void> | undefined {
    return this.tryTake(bytes) ? undefined : new Promise((start) => this.#waiting.push({ bytes, start }));
  }

  release(bytes: number): void {
    this.#used -= bytes;
    for (let next = this.#waiting[0]; next && this.#fits(next.bytes); next = this.#waiting[0]) {
      this.#used += next.bytes;
      this.#waiting.shift()?.start();
    }
  }

  #fits(bytes: number, own = 0): boolean {
    return this.#used === own || this.#used + bytes <= this.max;
  }
}
