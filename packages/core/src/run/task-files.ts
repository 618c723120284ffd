import { readRecord, toStored } from "../codec/serialization.js";
import { type FilePart, filesIn, type Part } from "../parts.js";
import type { Job } from "./job.js";
import type { Journal } from "./journal.js";

/** A file, and the name that a model knows it by. No two files of a task have the same. */
export interface NamedFile {
  name: string;
  part: FilePart;
}

/** Gives each file its own name, or that with a number if it is taken. */
function namer(): (part: Pick<FilePart, "filename">) => string {
  const lastNumbers = new Map<string, number>();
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

/** The files that a task was sent, and those that are to go with its answer. The journal has these by their order. */
export class TaskFiles {
  readonly #nameOf = namer();
  readonly given: NamedFile[];
  readonly #attached = new Map<string, { name: string; key: string }>();

  constructor(
    private readonly journal: Journal,
    private readonly job: Pick<Job, "task" | "packer">,
  ) {
    // Format 1 passed no files on, and a call that it has started is recognised by its message.
    this.given = journal.isFormat1 ? [] : namedFiles(job.task.messages[0].parts, this.#nameOf);
    const next = () => journal.readPlain<{ id: string; filename?: string }>(`file ${this.#attached.size}`)?.value;
    for (let found = next(); found; found = next()) this.#add(found.id, found.filename);
  }

  /** Returns the file's name. It takes the place of one that an earlier try attached with the same `id`. */
  attach(id: string, part: FilePart): string {
    const { journal } = this;
    if (!this.#attached.has(id)) journal.note(`file ${this.#attached.size}`, { id, filename: part.filename });
    const { name, key } = this.#attached.get(id) ?? this.#add(id, part.filename);
    const packed = this.job.packer.pack(toStored(part, `The file ${name}`));
    if (journal.read(key) !== packed.text) void journal.writePacked(key, packed);
    return name;
  }

  /** Loads the attached files: all, or those of these names. */
  attached(names?: readonly string[]): Promise<NamedFile[]> {
    const wanted = [...this.#attached.values()].filter(({ name }) => names?.includes(name) ?? true);
    const load = (key: string) => readRecord<FilePart>(this.journal.read(key) ?? "{}", this.job.packer);
    return Promise.all(wanted.map(async ({ name, key }) => ({ name, part: await load(key) })));
  }

  /** A result's own parts, and the attached files that are not among them. */
  async addedTo(parts: Part[] | undefined): Promise<Part[] | undefined> {
    if (this.#attached.size === 0) return parts;
    const all = [...(parts ?? [])];
    for (const { part } of await this.attached()) {
      if (!all.some((other) => other.kind === "file" && isSame(other, part))) all.push(part);
    }
    return all;
  }

  #add(id: string, filename: string | undefined) {
    const file = { name: this.#nameOf({ filename }), key: `file ${this.#attached.size} content` };
    this.#attached.set(id, file);
    return file;
  }
}
