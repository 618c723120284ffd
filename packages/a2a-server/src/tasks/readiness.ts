import { BradkError, type Logger } from "@bradk/core";
import type { Store } from "@bradk/core/spi";

const PATIENCE_MS = 1500;

/** Whether the store can be written to. Probes share one ping, so that they do not pile up on a store that hangs. */
export class Readiness {
  #answer: Promise<boolean> | undefined;
  #ready = true;

  constructor(
    private readonly store: Pick<Store, "ping">,
    private readonly logger: Logger,
  ) {}

  check(): Promise<boolean> {
    this.#answer ??= new Promise((resolve) => {
      const silence = () => new BradkError("store_unavailable", `The store did not answer within ${PATIENCE_MS} ms.`);
      const patience = setTimeout(() => resolve(this.#down(silence())), PATIENCE_MS).unref();
      const ping = async () => this.store.ping();
      void ping()
        .then(
          () => this.#up(),
          (error) => this.#down(error),
        )
        .then((ready) => {
          clearTimeout(patience);
          this.#answer = undefined;
          resolve(ready);
        });
    });
    return this.#answer;
  }

  #up(): boolean {
    if (!this.#ready) this.logger.info({}, "The store is back, so the agent is ready again.");
    this.#ready = true;
    return true;
  }

  #down(err: unknown): boolean {
    if (this.#ready) this.logger.warn({ err }, "The agent is not ready, since its store is unavailable.");
    this.#ready = false;
    return false;
  }
}
