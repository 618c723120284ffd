import { type Checkpoint, type CheckpointTuple, copyCheckpoint } from "@langchain/langgraph";
import type { Packed } from "../codec/packer.js";
import { fromStored, toStored } from "../codec/serialization.js";
import { CONTENTS, isField } from "../langgraph/channels.js";
import { CHECKPOINT_KEY, type EntryHeader, entryKey, entryText } from "../store/checkpoint-entry.js";
import { HeldPieces } from "./held-pieces.js";
import type { Job, RunWrite } from "./job.js";

/** A channel's value. It becomes JSON only once it is stored or read, which most never are. */
type Value = { live?: unknown; json?: unknown; packed?: Packed };
type Entry = EntryHeader & { values: Value[]; isStored?: boolean; wasRead?: boolean };
type Saved = NonNullable<EntryHeader["saved"]>;

/**
 * A task's checkpoints, kept among its steps. So a failed or cancelled turn leaves no trace in the next, and they go
 * when the task ends. Only those that a run could go on from are kept.
 */
export class Checkpoints {
  /** By namespace, and then by key. */
  readonly entries = new Map<string, Map<string, Entry>>();
  /** What the store has yet to be told. Undefined removes an entry. */
  readonly #unsaved = new Map<string, Entry | undefined>();
  /** By key, the values of each stored entry that have pieces. */
  readonly #packed = new Map<string, Packed[]>();
  #end: { id: string; parentId: string } | undefined;
  #held = new HeldPieces("checkpoints", []);

  constructor(
    private readonly pass: number,
    private readonly packer: Job["packer"],
    /** Whether each checkpoint is stored before the next step starts. */
    private readonly storesEach = true,
  ) {}

  /** Reads those that are stored. The pieces that are `borrowed` are kept by the conversation. */
  async load(steps: ReadonlyMap<string, string>, borrowed?: string[]): Promise<void> {
    const values = new Map<string, Value>();
    for (const [key, stored] of steps) {
      if (!key.startsWith(CHECKPOINT_KEY)) continue;
      const [first = "", ...texts] = stored.split("\n");
      const entry: Entry = { ...JSON.parse(first), values: [], isStored: true };
      for (const text of texts) {
        const value = values.get(text) ?? (await this.#unpack(text));
        values.set(text, value);
        entry.values.push(value);
      }
      this.#in(entry.ns).set(key, entry);
      this.#noteStored(key, entry);
    }
    this.#held = new HeldPieces("checkpoints", [...this.#packed.values()].flat(), borrowed);
    for (const ns of this.entries.keys()) this.#remove(ns, ({ pass }) => pass !== this.pass);
  }

  /** Whether a run could still go on from this checkpoint. */
  isLatest(ns: string, id: string): boolean {
    return id !== this.#end?.parentId && this.entries.get(ns)?.has(entryKey({ id })) === true;
  }

  /** Says that a checkpoint is the root graph's last. The one before it is kept, for `dropEnd`. */
  noteEnd(id: string, parentId: string): void {
    this.#end = { id, parentId };
  }

  /** Goes back to before the root graph's last step, if it has ended. */
  dropEnd(): void {
    const end = this.#end;
    if (end) this.#remove("", ({ id, write }) => id === end.id || (id === end.parentId && write !== undefined));
  }

  /** The checkpoint with this id, or the namespace's latest. */
  async get(ns: string, id?: string, thread_id?: string): Promise<CheckpointTuple | undefined> {
    const entries = [...(this.entries.get(ns)?.values() ?? [])];
    const [entry] = entries
      .filter((each) => each.saved && (!id || each.id === id))
      .sort((a, b) => Number(b.saved?.metadata.step) - Number(a.saved?.metadata.step));
    if (!entry?.saved) return undefined;
    entry.wasRead = true;
    const { checkpoint, metadata, parentId } = entry.saved;
    const configOf = (checkpoint_id: string) => ({ configurable: { thread_id, checkpoint_ns: ns, checkpoint_id } });
    const pendingWrites: CheckpointTuple["pendingWrites"] = [];
    for (const each of entries.filter(({ id, write }) => write && id === entry.id).sort(inWriteOrder))
      for (const pair of await this.#read(each)) pendingWrites.push([String(each.write?.taskId), ...pair]);
    return {
      config: configOf(entry.id),
      parentConfig: parentId ? configOf(parentId) : undefined,
      checkpoint: copyCheckpoint({ ...checkpoint, channel_values: Object.fromEntries(await this.#read(entry)) }),
      metadata,
      pendingWrites,
    };
  }

  /** Adds a checkpoint. It shares its parent's unchanged values, unless a deploy may have changed them on reading. */
  put(ns: string, given: Checkpoint, saved: Omit<Saved, "checkpoint">, changed: string[]): void {
    const { channel_values: live, ...checkpoint } = given;
    const parent = this.#in(ns).get(entryKey({ id: saved.parentId ?? "" }));
    const shared = (name: string) =>
      parent?.wasRead || changed.includes(name) ? undefined : parent?.values[parent.channels.indexOf(name)];
    const channels = Object.keys(live);
    // What is not stored at once is copied, since a node, a reducer or a subgraph's caller may change it in place.
    const isCopied = (name: string) => ns || (!this.storesEach && isField(name));
    const fresh = (name: string) => (isCopied(name) ? { json: jsonOf(live[name], name) } : { live: live[name] });
    const values = channels.map((name) => shared(name) ?? fresh(name));
    this.#add({ pass: this.pass, ns, id: checkpoint.id, channels, saved: { ...saved, checkpoint }, values });
  }

  /** Errors, interrupts and answers have negative indexes, where the latest write counts. Elsewhere the first does. */
  putWrite(ns: string, id: string, write: NonNullable<EntryHeader["write"]>, channel: string, live: unknown): void {
    if (write.index >= 0 && this.#in(ns).has(entryKey({ id, write }))) return;
    this.#add({ pass: this.pass, ns, id, channels: [channel], write, values: [{ live }] });
  }

  /** Drops all of a namespace, but for the checkpoint `keptId` and its writes. */
  drop(ns: string, keptId?: string): void {
    this.#remove(ns, ({ id }) => id !== keptId);
  }

  /** Drops the subgraphs that ran for another checkpoint of this namespace than `id`. */
  dropSubgraphs(ns: string, id: string): void {
    const ranEarlier = ({ saved }: Entry) => (saved?.metadata.parents[ns] ?? id) !== id;
    for (const [inner, entries] of this.entries) {
      // One that keeps its state from one of its runs to the next has no task's id in its namespace.
      if (inner.startsWith(ns) && inner.includes(":", ns.length) && [...entries.values()].some(ranEarlier))
        this.drop(inner);
    }
  }

  /** Adds what has changed to a write. It counts as stored from now on. */
  addUnsavedTo({ steps, pieces }: RunWrite): void {
    if (this.#unsaved.size === 0) return;
    for (const [key, entry] of this.#unsaved) {
      steps.set(key, entry ? entryText(entry, this.#textsOf(entry)) : "");
      if (entry) entry.isStored = true;
      this.#noteStored(key, entry);
    }
    this.#unsaved.clear();
    pieces.push(...this.#held.change([...this.#packed.values()].flat()));
  }

  async #unpack(text: string): Promise<Value> {
    const { json, ...packed } = await this.packer.unpack(text);
    return { json, packed };
  }

  #noteStored(key: string, entry: Entry | undefined): void {
    const packed = entry?.values.flatMap(({ packed }) => (packed?.hashes.length ? packed : [])) ?? [];
    if (packed.length > 0) this.#packed.set(key, packed);
    else this.#packed.delete(key);
  }

  #in(ns: string): Map<string, Entry> {
    const entries = this.entries.get(ns) ?? new Map();
    this.entries.set(ns, entries);
    return entries;
  }

  #add(entry: Entry): void {
    const [key, entries] = [entryKey(entry), this.#in(entry.ns)];
    entry.isStored = entries.get(key)?.isStored;
    entries.set(key, entry);
    this.#unsaved.set(key, entry);
  }

  #remove(ns: string, isRemoved: (entry: Entry) => boolean): void {
    const entries = this.#in(ns);
    for (const [key, entry] of entries) {
      if (!isRemoved(entry)) continue;
      entries.delete(key);
      if (entry.isStored) this.#unsaved.set(key, undefined);
      else this.#unsaved.delete(key);
    }
    if (entries.size === 0) this.entries.delete(ns);
  }

  #read({ channels, values }: Entry): Promise<[string, unknown][]> {
    const read = async (value: Value, channel = ""): Promise<[string, unknown]> => {
      value.json ??= value.packed ? (await this.packer.unpack(value.packed.text)).json : jsonOf(value.live, channel);
      return [channel, await fromStored(value.json)];
    };
    return Promise.all(values.map((value, at) => read(value, channels[at])));
  }

  #textsOf({ channels, values }: Entry): string[] {
    return values.map((value, at) => {
      value.packed ??= this.packer.pack(value.json ?? jsonOf(value.live, channels[at]));
      value.live = value.json = undefined;
      return value.packed.text;
    });
  }
}

function jsonOf(live: unknown, channel = ""): unknown {
  const subject = CONTENTS.get(channel);
  return subject ? toStored(live, subject) : toStored(live, "The state", [channel]);
}

/** The order in which LangGraph applies a step's writes. */
function inWriteOrder({ write: a }: Entry, { write: b }: Entry): number {
  const compare = (x = "", y = "") => Number(x > y) - Number(x < y);
  return compare(a?.path, b?.path) || compare(a?.taskId, b?.taskId) || (a?.index ?? 0) - (b?.index ?? 0);
}
