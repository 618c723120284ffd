import { randomUUID } from "node:crypto";

/** One that no run has taken by then, as when another replica ran the task, is forgotten. */
const KEPT_MS = 3_600_000;

/** Callers' credentials or claims, from a message until its run. Only their ids are stored, so a restart forgets them. */
export class Credentials<Secret = string> {
  readonly #held = new Map<string, { credential: Secret; timer: NodeJS.Timeout }>();

  /** Returns the id to store with the task. */
  hold(credential: Secret): string {
    const id = randomUUID();
    this.#held.set(id, { credential, timer: setTimeout(() => this.take(id), KEPT_MS).unref() });
    return id;
  }

  get(id = ""): Secret | undefined {
    return this.#held.get(id)?.credential;
  }

  /** Returns the credential, if this process has it, and forgets it. */
  take(id = ""): Secret | undefined {
    const held = this.#held.get(id);
    this.#held.delete(id);
    clearTimeout(held?.timer);
    return held?.credential;
  }
}
