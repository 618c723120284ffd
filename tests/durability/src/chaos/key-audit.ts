import type { Call } from "../rig/world.js";
import type { Reporter } from "./faults.js";

/** Judges the idempotency keys of a chaos run: each tool call has one of its own, on every try. */
export class KeyAudit {
  readonly figures = { toolsRunAgainUnderTheirKey: 0 };
  readonly #keys = new Map<string, string>();
  readonly #names = new Map<string, string>();

  constructor(private readonly audit: Reporter) {}

  called({ name, kind, key }: Call): void {
    if (kind === "model" || key === undefined) return;
    const owner = this.#names.get(key) ?? name;
    if (owner !== name) this.audit.report("wrongKey", `${name} has the key of ${owner}`);
    else if (this.#keys.has(name) && this.#keys.get(name) !== key)
      this.audit.report("wrongKey", `${name} ran again under another key`);
    else if (this.#keys.has(name)) this.figures.toolsRunAgainUnderTheirKey++;
    this.#keys.set(name, key);
    this.#names.set(key, owner);
  }
}
