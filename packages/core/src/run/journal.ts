import type { LangGraphRunnableConfig } from "@langchain/langgraph";
import type { Packed } from "../codec/packer.js";
import { deserialize, serialize } from "../codec/serialization.js";
import { digest } from "../digest.js";
import { executionOf } from "../langgraph/pregel-config.js";
import type { Job } from "./job.js";
import { Places } from "./places.js";
import { firstIdOf } from "./task.js";
import type { WriteQueue } from "./write-queue.js";

/** One attempt at a node or a step. */
export interface Scope {
  place: string;
  /** How many attempts failed before it, across pauses. */
  generation: number;
  execution: ReturnType<typeof executionOf>;
  counts: Map<string, number>;
}

/** The entry that lists the state fields which the next turn keeps. */
export const REMEMBERED = "remembered fields";

/** Sets this format's keys apart from format 1's, which are bare digests. */
const KEY_PREFIX = "k";

/**
 * A task's record of finished steps and given answers.
 *
 * LangGraph's `task()` replays by call order, does not wait for its writes, and can hand a replayed answer to the next
 * question. Here each entry has a key of its own and is stored before the run goes on. A key is made from the node's
 * or step's place, the entry's name and how often that name came before, so names are part of the stored format.
 */
export class Journal {
  /** Whether a release of format 1 started the task. Its keys are then made as they were there. */
  readonly isFormat1: boolean;
  readonly places: Places;
  readonly #firstId: string;
  readonly #entries: Map<string, string>;
  /** What each key of this run was made from. */
  readonly #names = new Map<string, [name: string, count: number]>();
  readonly #scopes = new Map<string, Scope>();

  constructor(
    { task, steps }: Pick<Job, "task" | "steps">,
    private readonly writes: WriteQueue,
  ) {
    const { progress, pause } = task;
    this.#firstId = firstIdOf(task);
    this.#entries = new Map(steps);
    // A crash can leave a task with steps and no progress.
    this.isFormat1 = progress ? !progress.format : [...steps.keys()].some((key) => /^[\da-f]{32}$/.test(key));
    this.places = new Places(this.isFormat1, pause?.pass ?? 0);
  }

  /** The attempt that `config` belongs to. */
  scopeOf(config: LangGraphRunnableConfig): Scope {
    const execution = executionOf(config);
    const place = this.places.of(config);
    const scope = this.#scopes.get(place);
    // The config inside a tool has lost its attempt number, which must not be taken for a retry.
    if (scope) scope.execution.attempt ??= execution.attempt;
    const retried = execution.attempt !== undefined && execution.attempt !== scope?.execution.attempt;
    if (scope && scope.execution.identity === execution.identity && !retried) return scope;
    // A node that is retried starts afresh, and a later replay follows its last attempt.
    const key = `generation ${digest(place)}`;
    const generation = Number(this.readPlain(key)?.value ?? 0) + (scope ? 1 : 0);
    if (scope) this.note(key, generation);
    const fresh = { place, generation, execution, counts: new Map() };
    this.#scopes.set(place, fresh);
    return fresh;
  }

  /** The key of the next entry called `name` in the node or step that `config` belongs to. */
  nextKey(config: LangGraphRunnableConfig, name: string, isTry = false): string {
    const { place, generation, counts } = this.scopeOf(config);
    const count = counts.get(name) ?? 0;
    counts.set(name, count + 1);
    const key = (this.isFormat1 ? "" : KEY_PREFIX) + digest(place, generation, name, count);
    this.#names.set(key, [name, isTry ? 0 : count]);
    return key;
  }

  /** The id of the question at `key`. Another task has the same keys, and a late reply to its question must not fit ours. */
  questionId(key: string): string {
    return this.isFormat1 ? key : digest(this.#firstId, key);
  }

  /** What a key of this run was made from, other than its place. */
  nameOf(key: string): unknown {
    return this.#names.get(key);
  }

  /** Names the node or step at `config` alike on every try, even after its node was retried and its keys have changed. */
  lastingPlaceOf(config: LangGraphRunnableConfig): unknown[] {
    const segments = this.places.of(config).split("|");
    return segments.map((segment) => this.nameOf(segment.replace(/^step:/, "")) ?? segment);
  }

  read(key: string): string | undefined {
    return this.#entries.get(key) || undefined;
  }

  /** Stores an entry, with all that the run has noted before it. An empty text removes the entry. */
  write(key: string, text: string): Promise<void> {
    this.#set(key, text);
    return this.writes.flush();
  }

  /** As `write`, for a value that may be large. `readRecord` reads it. */
  writePacked(key: string, { text, pieces }: Packed): Promise<void> {
    if (pieces) this.writes.next.pieces.push({ holder: "steps", add: pieces });
    return this.write(key, text);
  }

  /** An entry that `writePlain` made, which can be read without waiting. Its type is whatever its one writer gave it. */
  readPlain<Value = unknown>(key: string): { value: Value } | undefined {
    const text = this.read(key);
    return text === undefined ? undefined : { value: deserialize(text) as Value };
  }

  writePlain(key: string, value: unknown): Promise<void> {
    return this.write(key, serialize(value, "The answer"));
  }

  /** As `writePlain`, for an entry that matters only to later ones, and so is stored with the next. */
  note(key: string, value: unknown): void {
    this.#set(key, serialize(value));
  }

  /** As `note`, to remove an entry. */
  remove(key: string): void {
    this.#set(key, "");
  }

  #set(key: string, text: string): void {
    this.#entries.set(key, text);
    this.writes.next.steps.set(key, text);
  }
}
