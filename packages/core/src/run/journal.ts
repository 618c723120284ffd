import type { LangGraphRunnableConfig } from "@langchain/langgraph";
import { digest } from "../digest.js";
import { executionOf } from "./pregel-config.js";
import { deserializeSync, serializeSync } from "./serialization.js";

interface Scope {
  execution: ReturnType<typeof executionOf>;
  generation: number;
  counts: Map<string, number>;
}

/**
 * A task's record of finished steps and given answers.
 *
 * LangGraph's `task()` replays by call order, does not wait for its writes, and can hand a replayed answer to the next
 * question. Here each entry has a key of its own and is stored before the run goes on. A key is made from the node's
 * or step's namespace, the entry's name and how often that name came before, so names are part of the stored format.
 */
export class Journal {
  readonly #entries: Map<string, string>;
  readonly #scopes = new Map<string, Scope>();
  #unsaved: Promise<unknown> = Promise.resolve();

  constructor(
    entries: ReadonlyMap<string, string>,
    private readonly save: (key: string, value: string) => Promise<void>,
  ) {
    this.#entries = new Map(entries);
  }

  /** The key of the next entry called `name` in the node or step that `config` belongs to. */
  nextKey(config: LangGraphRunnableConfig, name: string): string {
    const execution = executionOf(config);
    let scope = this.#scopes.get(execution.namespace);
    // The config inside a tool has lost its attempt number, which must not be taken for a retry.
    if (scope) scope.execution.attempt ??= execution.attempt;
    const retried = execution.attempt !== undefined && execution.attempt !== scope?.execution.attempt;
    if (!scope || scope.execution.identity !== execution.identity || retried) {
      // A node that is retried starts afresh, and a later replay follows its last attempt.
      const key = `generation ${digest(execution.namespace)}`;
      const generation = Number(this.readPlain(key)?.value ?? 0) + (scope ? 1 : 0);
      if (scope) this.alongside(this.writePlain(key, generation));
      scope = { execution, generation, counts: new Map() };
      this.#scopes.set(execution.namespace, scope);
    }
    const count = scope.counts.get(name) ?? 0;
    scope.counts.set(name, count + 1);
    return digest(execution.namespace, scope.generation, name, count);
  }

  read(key: string): string | undefined {
    return this.#entries.get(key);
  }

  /** Stores an entry, after everything that was handed to `alongside`. */
  async write(key: string, text: string): Promise<void> {
    this.#entries.set(key, text);
    await this.#unsaved;
    await this.save(key, text);
  }

  /** An entry that `writePlain` made, which can be read without waiting. */
  readPlain(key: string): { value: unknown } | undefined {
    const text = this.read(key);
    return text === undefined ? undefined : { value: deserializeSync(text) };
  }

  writePlain(key: string, value: unknown): Promise<void> {
    return this.write(key, serializeSync(value, "The answer"));
  }

  /** Makes later entries wait for a write that its caller cannot wait for. */
  alongside(write: Promise<unknown>): void {
    this.#unsaved = Promise.all([this.#unsaved, write]).then(() => {});
    this.#unsaved.catch(() => {}); // the next write or `settled` reports it
  }

  /** Resolves when all that was handed to `alongside` is stored. */
  async settled(): Promise<void> {
    await this.#unsaved;
  }
}
