import type { Settings } from "../settings/settings.js";
import { Health } from "./health.js";
import { unlessAborted } from "./signals.js";

/** A model, as the board knows it. Two of one name, such as the same model at two addresses, differ in `id`. */
export interface ListedModel {
  id: string;
  name: string;
}

/** A graph may name a model for each task, so the list has an end. */
const MAX_MODELS = 100;
const MAX_NAME_CHARS = 128;
/** How long a reader waits for the checks that it has started. A slower one shows in a later reading. */
const READ_WAIT_MS = 250;

/** The health of all that one agent depends on. */
export class HealthBoard {
  readonly #models = new Map<string, Health>();
  readonly #others: Health[] = [];

  add(health: Health): void {
    this.#others.push(health);
  }

  /** A model's entry, which is made if it is new and there is room. A later model of the same name is "NAME (2)". */
  model({ id, name }: ListedModel): Health | undefined {
    if (this.#models.has(id) || this.#models.size >= MAX_MODELS) return this.#models.get(id);
    const taken = new Set([...this.#models.values()].map((health) => health.name));
    const short = name.slice(0, MAX_NAME_CHARS);
    let shown = short;
    for (let count = 2; taken.has(shown); count++) shown = `${short} (${count})`;
    return this.#models.set(id, new Health("model", shown)).get(id);
  }

  /** Lists another board's models here too. */
  adoptModels(other: HealthBoard): void {
    for (const [id, { name }] of other.#models) this.model({ id, name });
  }

  /** Every entry, after a moment for the checks that were due. */
  async read(): Promise<Health[]> {
    const all = [...this.#models.values(), ...this.#others];
    const checks = Promise.all(all.map((health) => health.refresh()));
    await unlessAborted(checks, AbortSignal.timeout(READ_WAIT_MS)).catch(() => {});
    return all;
  }
}

/** Has the models of the clients that were made outside any `setup()` and any run. */
export const PROCESS_BOARD = new HealthBoard();

const boards = new WeakMap<Settings, HealthBoard>();

/** An agent's board. It goes by the settings, since the config, its dependencies and its runs all hold that one object. */
export function healthOf(settings: Settings): HealthBoard {
  const board = boards.get(settings) ?? new HealthBoard();
  boards.set(settings, board);
  return board;
}
