import { readRecord, toStored } from "../codec/serialization.js";
import { digest } from "../digest.js";
import { type AgentInput, type FilePart, filesIn, type Part } from "../parts.js";
import type { Job } from "./job.js";
import type { Journal } from "./journal.js";

/** A file, and the name that a model knows it by. No two files of a task have the same. */
export interface NamedFile {
  name: string;
  part: FilePart;
}

/** Gives each file its own name, or that with a number if it is taken. */
function namer(taken: readonly string[] = []): (part: Pick<FilePart, "filename">) => string {
  const lastNumbers = new Map(taken.map((name) => [name, 1]));
  return ({ filename }) => {
    const wanted = filename || "file";
    let [name, number] = [wanted, lastNumbers.get(wanted) ?? 1];
    while (lastNumbers.has(name)) name = `${wanted} (${++number})`;
    lastNumbers.set(name, 1).set(wanted, number);
    return name;
  };
}

/** The files among `parts`, with their names. */
export function namedFiles(parts: readonly Part[], nameOf = namer()): NamedFile[] {
  return filesIn(parts).map((part) => ({ name: nameOf(part), part }));
}

const isSame = (a: FilePart, b: FilePart) => a.bytes === b.bytes && a.url === b.url && a.filename === b.filename;

/** A file in the journal. One with a `pass` goes to the caller when that pass ends; any other came with a reply. */
interface Entry {
  id: string;
  filename?: string;
  pass?: number;
}

/** The keys of the names that earlier turns have used, and of the ids of the last files that came with a reply. */
const [EARLIER_NAMES, LAST_RECEIVED] = ["names of earlier files", "last files received"];

/** The files that a task was sent, and those that are to go with its answer. */
export class TaskFiles {
  /** Those of the task's first message. */
  given: NamedFile[] = [];
  #nameOf = namer();
  readonly #stored = new Map<string, Entry & { name: string; key: string }>();

  constructor(
    private readonly journal: Journal,
    private readonly job: Pick<Job, "task" | "packer">,
    private readonly pass: number,
  ) {
    this.#load();
  }

  /** Keeps the task's files from taking these names. Only the first call counts, so that no name changes later. */
  avoidNames(names: string[]): void {
    if (names.length === 0 || this.journal.read(EARLIER_NAMES)) return;
    this.journal.note(EARLIER_NAMES, names);
    this.#load();
  }

  /** Returns the file's name. It takes the place of one that an earlier try attached with the same `id`. */
  attach(id: string, part: FilePart): string {
    return this.#store({ id, filename: part.filename, pass: this.pass }, part);
  }

  /** Keeps the files of a reply to the question at `key`. */
  receive(key: string, { parts }: AgentInput): void {
    const ids = filesIn(parts).map((part, index) => {
      const id = digest(key, index, part.filename);
      this.#store({ id, filename: part.filename }, part);
      return id;
    });
    if (ids.length > 0) this.journal.note(LAST_RECEIVED, ids);
  }

  /** The files of the caller's last message that had any, as that stood when `key` was first given. */
  async latest(key: string): Promise<FilePart[]> {
    const { journal } = this;
    if (!journal.read(key)) journal.note(key, journal.readPlain(LAST_RECEIVED)?.value ?? []);
    const ids = journal.readPlain<string[]>(key)?.value ?? [];
    const files = ids.length > 0 ? await this.#loaded(({ id }) => ids.includes(id)) : this.given;
    return files.map(({ part }) => part);
  }

  /** The files that have come or been attached since the first message: all, or those of these names. */
  later(names?: readonly string[]): Promise<NamedFile[]> {
    return this.#loaded(({ name }) => names?.includes(name) ?? true);
  }

  /** A result's own parts, and the attached files that are not among them. */
  async addedTo(parts: Part[] | undefined): Promise<Part[] | undefined> {
    if (this.#stored.size === 0) return parts;
    const all = [...(parts ?? [])];
    for (const { part } of await this.#loaded(({ pass }) => pass === this.pass)) {
      if (!all.some((other) => other.kind === "file" && isSame(other, part))) all.push(part);
    }
    return all;
  }

  #load(): void {
    const { journal } = this;
    this.#nameOf = namer(journal.readPlain<string[]>(EARLIER_NAMES)?.value);
    // Format 1 passed no files on, and a call that it has started is recognised by its message.
    this.given = journal.isFormat1 ? [] : namedFiles(this.job.task.messages[0].parts, this.#nameOf);
    this.#stored.clear();
    const next = () => journal.readPlain<Entry>(`file ${this.#stored.size}`)?.value;
    for (let found = next(); found; found = next()) this.#add(found);
  }

  #store(entry: Entry, part: FilePart): string {
    const { journal } = this;
    if (!this.#stored.has(entry.id)) journal.note(`file ${this.#stored.size}`, entry);
    const { name, key } = this.#stored.get(entry.id) ?? this.#add(entry);
    const packed = this.job.packer.pack(toStored(part, `The file ${name}`));
    if (journal.read(key) !== packed.text) void journal.writePacked(key, packed);
    return name;
  }

  #add(entry: Entry) {
    const file = { ...entry, name: this.#nameOf(entry), key: `file ${this.#stored.size} content` };
    this.#stored.set(entry.id, file);
    return file;
  }

  #loaded(isWanted: (file: Entry & { name: string }) => boolean): Promise<NamedFile[]> {
    const load = (key: string) => readRecord<FilePart>(this.journal.read(key) ?? "{}", this.job.packer);
    return Promise.all(
      [...this.#stored.values()].filter(isWanted).map(async ({ name, key }) => ({ name, part: await load(key) })),
    );
  }
}
