// A manifest as a YAML document, so that an update keeps the comments and all else that was written by hand.
import { readTextFile } from "@bradk/core/runtime";
import { Document, isMap, isSeq, LineCounter, parseDocument } from "yaml";
import { z } from "zod";
import { invalidInput } from "../invalid-input.js";
import { checkedName } from "./names.js";
import { checked } from "./project.js";

/** The keys that lead to a value. In a list, a key is an entry's `name`. */
type Path = string[];

/** Kubernetes reads YAML 1.1, where `no`, `on` and `1_000` are not text unless they are quoted. */
const OPTIONS = { compat: "yaml-1.1", aliasDuplicateObjects: false, prettyErrors: false } as const;

const text = z.string();
const orNone = <Item extends z.ZodType>(item: Item) =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);

const mode = z.object({
  kind: text.optional(),
  args: orNone(z.unknown()),
  imageTag: text.optional(),
});

const llm = z.object({
  name: text,
  provider: text.optional(),
  model: text.optional(),
  endpoint: z.object({ baseUrl: text.optional() }).nullish(),
});

/** What is read back from a manifest of either kind. */
const contentSchema = z.object({
  kind: text.optional(),
  metadata: z.object({ name: text, namespace: text }).partial().default({}),
  spec: z
    .object({
      telemetry: z.object({}).nullish(),
      llms: orNone(llm),
      mcp: orNone(z.object({ name: text })),
      agents: orNone(
        z.object({
          name: text,
          type: text.default("internal"),
          internal: z.object({ llm: z.unknown().optional() }).nullish(),
        }),
      ),
    })
    .prefault({}),
  deploymentModes: z.record(text, mode).default({}),
});

/** An `AIFabric` or a `CompositionModel`, new or as its file has it. */
export class Manifest {
  private constructor(
    private readonly document: Document,
    /** What the file held. */
    readonly before: z.output<typeof contentSchema>,
  ) {}

  /** The manifest in `file`, or an empty one if there is no such file. */
  static async open(kind: "AIFabric" | "CompositionModel", file?: string): Promise<Manifest> {
    const lineCounter = new LineCounter();
    const source = file && (await readTextFile(file, "invalid_input"));
    const document: Document = source
      ? parseDocument(source, { ...OPTIONS, lineCounter })
      : new Document(null, OPTIONS);
    const [error] = document.errors;
    if (error) {
      const { line } = lineCounter.linePos(error.pos[0]);
      throw invalidInput(`${file}:${line}: this is not one valid YAML document. Correct it, or write to another file.`);
    }
    const value = document.toJS();
    if (value !== null && value.kind !== kind)
      throw invalidInput(`${file} is not of the kind ${kind}. Use another file.`);
    if (value === null) document.contents = document.createNode({});
    const manifest = new Manifest(document, checked(contentSchema, value ?? {}, file ?? kind));
    manifest.add(["apiVersion"], "orama.trirematics.io/v1");
    manifest.add(["kind"], kind);
    return manifest;
  }

  /** Sets the name and the namespace: as `given`, or else as they are, or else `byDefault`. */
  identify(given: { name?: string; namespace?: string }, byDefault: { name: string; namespace: string }): void {
    for (const key of ["name", "namespace"] as const) {
      const option = given[key];
      if (option !== undefined) this.set(["metadata", key], checkedName(option, `--${key}`));
      else if (!this.before.metadata[key])
        this.set(["metadata", key], checkedName(byDefault[key], `With no --${key}, the default`));
    }
  }

  /** Writes `value` unless something is there. */
  add(path: Path, value: unknown): void {
    if (this.document.getIn(this.#resolve(path)) == null) this.set(path, value);
  }

  /** Adds `entry` to the list at `path`, unless the list has one of its name. */
  addEntry<Entry extends { name: string }>(path: Path, entry: Entry): void {
    this.add(path, []);
    const at = this.#resolve([...path, entry.name]);
    if (typeof at.at(-1) === "string") this.document.addIn(at.slice(0, -1), this.document.createNode(entry));
  }

  /** Writes `value` in place of what is there. With undefined, it removes that. */
  set(path: Path, value: unknown): void {
    const at = this.#resolve(path);
    if (value === undefined) {
      if (this.document.hasIn(at)) this.document.deleteIn(at);
      return;
    }
    if (JSON.stringify(this.document.getIn(at)) === JSON.stringify(value)) return;
    for (let length = 1; length < at.length; length++) {
      const parent = this.document.getIn(at.slice(0, length));
      if (parent == null) this.document.setIn(at.slice(0, length), this.document.createNode({}));
      else if (!isMap(parent) && !isSeq(parent))
        throw invalidInput(`${path.slice(0, length).join(".")} is an alias or a single value. Write it out in full.`);
    }
    this.document.setIn(at, this.document.createNode(value));
  }

  toString(): string {
    return this.document.toString({ lineWidth: 0, flowCollectionPadding: false });
  }

  /** `path`, with the index of each list entry that exists. */
  #resolve(path: Path): (string | number)[] {
    const at: (string | number)[] = [];
    for (const key of path) {
      const parent = this.document.getIn(at);
      const index = isSeq(parent) ? parent.items.findIndex((item) => isMap(item) && item.get("name") === key) : -1;
      at.push(index < 0 ? key : index);
    }
    return at;
  }
}
