import { ToolInputParsingException } from "@langchain/core/tools";
import { isParentCommand, type LangGraphRunnableConfig } from "@langchain/langgraph";
import type { Packer } from "../codec/packer.js";
import { isControlFlow, isPause } from "../errors.js";
import type { Redactor } from "../secrets/redactor.js";
import type { LeaseWrite, PieceChange } from "../store/store.js";
import type { TimelineEntry } from "../team/timeline-wire.js";
import type { ModelUsage } from "../usage/bill.js";
import type { Places } from "./places.js";
import { contentOf, errorOf } from "./timeline-content.js";

/**
 * What one write knows of an entry. Later ones, of this run or the next, add to it by its id. This is part of the
 * stored format. `input`, `output` and `below` are packed.
 */
export interface EntryRecord
  extends Partial<Pick<TimelineEntry, "kind" | "name" | "path" | "provider" | "by" | "role" | "reason" | "error">> {
  id: string;
  /** With `dropped` it is not shown. */
  status?: TimelineEntry["status"] | "dropped";
  parent?: string;
  start?: number;
  end?: number;
  until?: number;
  usage?: ModelUsage;
  approvals?: TimelineEntry["approvals"];
  tools?: string[];
  input?: string;
  output?: string;
  /** The remote task of an agent's entry, and a copy of that one's timeline. */
  remote?: { agent: string; taskId: string };
  below?: string;
}

/** An entry's fields as the run gives them. */
export type EntryFields = Omit<EntryRecord, "id" | "input" | "output" | "below"> & {
  input?: unknown;
  output?: unknown;
  below?: TimelineEntry[];
};

/** The part of a write that is the timeline's. */
export type TimelineWrite = Pick<LeaseWrite, "history"> & { pieces: PieceChange[] };

/** The id under which a task's own failure is recorded. */
export const TASK_ENTRY = "task";

/** The `reason` of a call whose `error` says why it was not run. */
export const NOT_RUN = "The call was not run.";

/** The key in `configurable` and `metadata` that names the tool call which the code is inside. */
export const CALL_KEY = "__bradk_call";

/** The `reason` of a call to an agent, some of whose entries are missing. */
export const UNREAD = "Its timeline could not be read.";

/**
 * What is known of an entry, as a later write finds it. A call may move on to another task of its agent's, as when that
 * has lost the first. A copy of the first one's timeline is then out of date, and with no copy its entries are missing.
 */
export function before<Known extends EntryRecord>(known: Known | undefined, later: Pick<EntryRecord, "remote">) {
  if (!known?.remote || !later.remote || known.remote.taskId === later.remote.taskId) return known;
  return { ...known, below: undefined, ...(!known.below && { reason: UNREAD }) };
}

/** How long an entry waits for a write to go with, before it gets one of its own. */
const SAVE_WITHIN_MS = 3000;

/** What a `Timeline` works with. */
export interface TimelineDeps {
  /** Sorts after those of the task's earlier runs. */
  runKey: string;
  keepsContent: boolean;
  places: Places;
  packer: Pick<Packer, "pack">;
  redactor(): Redactor;
  signal: AbortSignal;
  flush(): void;
}

/**
 * Records what a run does. It costs no write of its own: entries go with the steps that they tell of. A node, a step or
 * a call that runs again after a pause has the same key, and so stays one entry.
 */
export class Timeline {
  /** The entries that others may be inside, by their key, which is a place or a tool call. */
  readonly #started = new Map<string, { id: string; order: number }>();
  readonly #failures = new Map<string, number>();
  #unsaved = new Map<string, EntryRecord>();
  #pieces = new Map<string, string>();
  #count = 0;
  #timer: NodeJS.Timeout | undefined;

  /** Without `deps` it records nothing. */
  constructor(private deps: TimelineDeps | undefined) {}

  get keepsContent(): boolean | undefined {
    return this.deps?.keepsContent;
  }

  /** The id of the innermost entry that the code at `config` is inside. */
  parentAt(config: LangGraphRunnableConfig): string | undefined {
    return this.deps && this.#innermost(config, this.deps.places.of(config));
  }

  /** The id of the entry that the node or step at `config` is itself inside. */
  parentOf(config: LangGraphRunnableConfig): string | undefined {
    return this.deps && this.#innermost(config, this.deps.places.of(config).replace(/\|?[^|]*$/, ""));
  }

  /** As `parentAt`, where only the metadata of a LangChain callback is known. */
  parentIn(metadata: Record<string, unknown> = {}): string | undefined {
    const place = this.deps?.places.ofNamespace(String(metadata.langgraph_checkpoint_ns ?? ""));
    return place && this.#innermost({ configurable: metadata }, place);
  }

  /** Records `work` as an entry that others may be inside. `judge` gives the fields of its result. */
  span<T>(
    key: string,
    fields: EntryFields & { attempt?: number },
    work: () => Promise<T>,
    judge?: (result: T) => EntryFields,
  ): Promise<T> {
    if (!this.deps) return work();
    const { attempt = this.#failures.get(key) ?? 0, ...rest } = fields;
    const id = attempt > 0 ? `${key} ${attempt}` : key;
    this.#started.set(key, { id, order: this.#count++ });
    this.start(id, rest);
    return work().then(
      (result) => {
        this.end(id, judge?.(result) ?? { output: result });
        return result;
      },
      (error) => {
        if (!isControlFlow(error)) this.#failures.set(key, attempt + 1);
        this.fail(id, error, { kind: fields.kind });
        throw error;
      },
    );
  }

  start(id: string, fields: EntryFields): void {
    this.set(id, { status: "running", start: Date.now(), ...fields });
  }

  end(id: string, fields: EntryFields = {}): void {
    this.set(id, { status: "succeeded", end: Date.now(), ...fields });
  }

  fail(id: string, error: unknown, fields?: EntryFields): void {
    if (!this.deps) return;
    const { signal, redactor } = this.deps;
    if (isPause(error)) this.#paused(id, error);
    else if (id !== TASK_ENTRY && (signal.aborted || isControlFlow(error)))
      this.end(id, { ...fields, status: "stopped" });
    else
      this.end(id, {
        ...fields,
        ...(error instanceof ToolInputParsingException && fields?.kind === "tool" && { reason: NOT_RUN }),
        status: "failed",
        error: errorOf(error, redactor()),
      });
  }

  set(id: string, { input, output, below, ...fields }: EntryFields): void {
    const { deps } = this;
    if (!deps) return;
    const known = before(this.#unsaved.get(id), fields);
    const record: EntryRecord = { ...known, ...fields, id, start: known?.start ?? fields.start };
    this.#unsaved.set(id, record);
    if (deps.keepsContent && input !== undefined)
      record.input = this.#pack(deps, deps.redactor().value(contentOf(input)));
    if (deps.keepsContent && output !== undefined)
      record.output = this.#pack(deps, deps.redactor().value(contentOf(output)));
    if (below) record.below = this.#pack(deps, below);
    this.#timer ??= setTimeout(deps.flush, SAVE_WITHIN_MS).unref();
  }

  /** What is not stored yet. */
  unsaved(): { key: string; text: string; pieces: Map<string, string> } {
    const key = `${this.deps?.runKey} ${String(this.#count).padStart(9, "0")}`;
    return { key, text: JSON.stringify([...this.#unsaved.values()]), pieces: this.#pieces };
  }

  /** Adds what is not stored yet to a write. It counts as stored from now on. */
  addUnsavedTo(write: TimelineWrite): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#unsaved.size === 0) return;
    const { pieces, ...history } = this.unsaved();
    write.history = history;
    if (pieces.size > 0) write.pieces.push({ holder: "task", add: pieces });
    this.#count++;
    this.#unsaved = new Map();
    this.#pieces = new Map();
  }

  /** Returns the last write. Nodes that outlive the run add nothing. */
  close(): TimelineWrite {
    const write = { pieces: [] };
    this.addUnsavedTo(write);
    this.deps = undefined;
    return write;
  }

  /** A `Command` for a parent graph leaves a node as a pause does. */
  #paused(id: string, error: unknown): void {
    if (isParentCommand(error)) this.end(id);
    else this.set(id, { status: "waiting" });
  }

  #innermost(config: LangGraphRunnableConfig, place: string): string | undefined {
    const call = this.#started.get(config.configurable?.[CALL_KEY]);
    const around = this.#around(place);
    return (call && call.order > (around?.order ?? -1) ? call : around)?.id;
  }

  #around(place: string) {
    for (let end = place.length; end > 0; end = place.lastIndexOf("|", end - 1)) {
      const found = this.#started.get(place.slice(0, end));
      if (found) return found;
    }
    return undefined;
  }

  #pack({ packer }: TimelineDeps, json: unknown): string {
    const { text, pieces = [] } = packer.pack(json);
    for (const piece of pieces) this.#pieces.set(...piece);
    return text;
  }
}
