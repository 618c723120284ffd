/** A map of texts that forgets the oldest when it is over its bounds. */
export class Recent {
  readonly texts = new Map<string, string>();
  #chars = 0;

  constructor(
    private readonly maxCount: number,
    private readonly maxChars: number,
    /** Called for the oldest; it returns without deleting one that has to stay. */
    private readonly evict: (key: string) => void,
  ) {}

  set(key: string, text: string): void {
    this.delete(key);
    this.texts.set(key, text);
    this.#chars += text.length;
    for (const oldest of this.texts.keys()) {
      if (oldest === key || (this.texts.size <= this.maxCount && this.#chars <= this.maxChars)) return;
      this.evict(oldest);
    }
  }

  delete(key: string): void {
    this.#chars -= this.texts.get(key)?.length ?? 0;
    this.texts.delete(key);
  }
}
