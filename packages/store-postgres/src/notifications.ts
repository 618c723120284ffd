import { randomBytes } from "node:crypto";
import type { Logger } from "@bradk/core";
import type { Broadcast } from "@bradk/core/spi";
import type pg from "pg";

/** NOTIFY takes less than 8000 bytes. */
const PIECE_CHARS = 7900;
/** Messages that would make more than this wait are dropped. */
const BACKLOG_CHARS = 4_000_000;
const GATHER_MS = 5;

/**
 * Messages between replicas, on LISTEN and NOTIFY. Those of a few milliseconds go as one batch, cut into pieces. The
 * pieces share a transaction, so they arrive together and in order, or not at all.
 */
export class Notifications implements Broadcast {
  /** Called when another replica has left work on the queue. */
  onWake = () => {};
  logger: Logger | undefined;
  readonly #sender = randomBytes(6).toString("hex");
  readonly #listeners: ((message: string) => void)[] = [];
  #client: pg.Client | undefined;
  #channel = "";
  /** A null stands for `wakeOthers`. */
  #backlog: (string | null)[] = [];
  #backlogChars = 0;
  #sending: Promise<void> | undefined;

  publish(message: string): void {
    if (this.#backlogChars + message.length > BACKLOG_CHARS) return;
    this.#backlogChars += message.length;
    this.#enqueue(message);
  }

  listen(listener: (message: string) => void): void {
    this.#listeners.push(listener);
  }

  /** Asks the other replicas to look at the queue. */
  wakeOthers(): void {
    if (this.#backlog.at(-1) !== null) this.#enqueue(null);
  }

  /** Resolves when all that was published has been sent, or lost. */
  async flush(): Promise<void> {
    await this.#sending;
  }

  async attach(client: pg.Client, channel: string): Promise<void> {
    let pieces: string[] = [];
    client.on("notification", ({ payload = "" }) => {
      const [sender, index, count, piece = ""] = payload.split(" ");
      if (sender === this.#sender) return;
      if (index === "0") pieces = [];
      if (pieces.push(piece) === Number(count)) this.#deliver(pieces.splice(0).join(""));
    });
    await client.query(`LISTEN "${channel}"`);
    this.#channel = channel;
    this.#client = client;
  }

  #enqueue(message: string | null): void {
    this.#backlog.push(message);
    this.#sending ??= this.#send();
  }

  async #send(): Promise<void> {
    do {
      await new Promise((resolve) => setTimeout(resolve, GATHER_MS));
      const text = Buffer.from(JSON.stringify(this.#backlog)).toString("base64");
      this.#backlog = [];
      this.#backlogChars = 0;
      const count = Math.ceil(text.length / PIECE_CHARS);
      const pieces = Array.from(
        { length: count },
        (_, index) => `${this.#sender} ${index} ${count} ${text.slice(index * PIECE_CHARS, (index + 1) * PIECE_CHARS)}`,
      );
      // The heartbeat reports a broken connection, and replaces it.
      await this.#client
        ?.query("SELECT count(pg_notify($1, p)) FROM unnest($2::text[]) p", [this.#channel, pieces])
        .catch(() => {});
    } while (this.#backlog.length > 0);
    this.#sending = undefined;
  }

  #deliver(batch: string): void {
    const safely = (work: () => void) => {
      try {
        work();
      } catch (err) {
        this.logger?.warn({ err }, "A message from another replica could not be handled.");
      }
    };
    safely(() => {
      for (const message of JSON.parse(Buffer.from(batch, "base64").toString())) {
        if (message === null) this.onWake();
        else for (const listener of this.#listeners) safely(() => listener(message));
      }
    });
  }
}
