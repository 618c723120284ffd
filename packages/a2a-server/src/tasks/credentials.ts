import { randomUUID } from "node:crypto";

/** One that no run has taken by then, as when another replica ran the task, is forgotten. */
const KEPT_MS = 3_600_000;

/** Callers' credentials, from a message until its run. Only their ids are stored, so a restart forgets them. */
export class Credentials {
  readonly #held = new Map<string, { credential: string; timer: NodeJS.Timeout }>();

  /** Returns the id to store with the task. */
  hold(credential: string): string {
    const id = randomUUID();
    this.#held.set(id, { credential, timer: setTimeout(() => this.take(id), KEPT_MS).unref() });
    return id;
  }

  /** Returns the credential, if this process has it, and forgets it. */
  take(id = ""): string | undefined {
    const held = this.#held.get(id);
    this.#held.delete(id);
    clearTimeout(held?.timer);
    return held?.credential;
  }
}
