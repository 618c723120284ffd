import { closest, distance } from "fastest-levenshtein";
import { z } from "zod";
import { isJsonObject } from "../json.js";
import { ONE_OR_MORE } from "./auth-settings.js";
import { inputVariable } from "./editor-file.js";
import { type Environment, offeredTools, role } from "./settings.js";

/** The keys that lead to a value. */
export type Path = (string | number)[];

/** Something wrong with one value. `path` is in the writer's own spelling. */
export interface Finding {
  path: Path;
  message: string;
}

/** What stands for the value at `path` if its variables cannot be filled in. With undefined, that is an error. */
export type StandIn = (path: Path) => string | undefined;

/** `maxToolCalls` as `max-tool-calls`. */
export const kebab = (key: string) => key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);

/** A key as it is compared, whatever its style. */
export const bare = (key: string) => key.replace(/[-_\s]/g, "").toLowerCase();
/** `x-…` keys are the writer's own, as for notes and anchors. */
const isExtension = (key: string) => /^x-/i.test(key);
/** In a map by name, a server or a model may itself be called `x-…`. It is told by a key that such an entry needs. */
const isEntry = ([name, item]: [string, unknown]) =>
  !isExtension(name) || (isJsonObject(item) && ["url", "command", "input", "output"].some((key) => key in item));
const BOOLEANS = new Map(Object.entries({ true: true, yes: true, on: true, false: false, no: false, off: false }));

function unwrapped(schema: z.core.$ZodType): z.core.$ZodType {
  const wraps = schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault;
  return wraps ? unwrapped(schema.unwrap()) : schema;
}

/** Brings a config to the form of its schema. It takes any key style, `${VAR}`, quoted values and nulls. */
export class Normalizer {
  readonly errors: Finding[] = [];
  readonly warnings: Finding[] = [];
  /** The entries that were left out as `disabled`, unchecked. */
  readonly disabled: object[] = [];
  /** The paths whose value is a stand-in, as `a.b`. */
  readonly stoodIn: string[] = [];
  /** The writer's path for each path of the result. */
  readonly #written = new Map<string, Path>();

  /** `sourceOf` gives a scalar as it was written, so that `1.10` or `007` can stay text. With no `env`, variables stay. */
  constructor(
    private readonly env: Environment | undefined,
    private readonly sourceOf: (path: Path) => string | undefined,
    private readonly standIn?: StandIn,
  ) {}

  /** A path of the result as the writer spelt it, as far as it exists. */
  written(path: readonly PropertyKey[]): Path {
    if (path.length === 0) return [];
    return this.#written.get(JSON.stringify(path)) ?? [...this.written(path.slice(0, -1)), kebab(String(path.at(-1)))];
  }

  normalize(raw: unknown, wrapped: z.core.$ZodType, path: Path = [], from: Path = []): unknown {
    this.#written.set(JSON.stringify(path), from);
    const schema = unwrapped(wrapped);
    if (schema instanceof z.ZodUnknown) return this.#asWritten(raw, from);
    const list = ONE_OR_MORE.get(schema);
    if (list) return this.normalize(raw, Array.isArray(raw) ? list : list.element, path, from);
    const value = typeof raw === "string" ? this.#expandOrStandIn(raw, path, from) : raw;
    if (wrapped === role && !value) return value;
    if (value === null && (schema instanceof z.ZodNumber || schema instanceof z.ZodUnion)) {
      this.warnings.push({ path: from, message: "has no value, so it is left at its default." });
    }
    // A guard whose entries were all commented out must not turn into no guard.
    if (value === null && schema === offeredTools) return value;
    if (value === null) return schema instanceof z.ZodObject && isStrict(schema) ? {} : undefined;
    if (schema instanceof z.ZodObject) return isJsonObject(value) ? this.#object(value, schema, path, from) : value;
    if (schema instanceof z.ZodArray) return this.#list(value, schema, path, from);
    if (schema instanceof z.ZodRecord && isJsonObject(value)) {
      const entry = ([key, item]: [string, unknown]) => [
        key,
        this.normalize(item, schema.valueType, [...path, key], [...from, key]),
      ];
      const entries = Object.entries(value);
      return Object.fromEntries(
        (schema.valueType instanceof z.ZodObject ? entries.filter(isEntry) : entries).map(entry),
      );
    }
    if (schema instanceof z.ZodUnion && Array.isArray(value)) return this.#list(value, z.array(z.string()), path, from);
    return this.#scalar(value, schema, from, wrapped !== schema);
  }

  /** A value that is handed on: only its variables are filled in. */
  #asWritten(value: unknown, from: Path): unknown {
    if (typeof value === "string") return this.#expand(value, from);
    if (Array.isArray(value)) return value.map((item, index) => this.#asWritten(item, [...from, index]));
    if (!isJsonObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, this.#asWritten(item, [...from, key])]));
  }

  #scalar(value: unknown, schema: z.core.$ZodType, from: Path, mayBeUnset: boolean): unknown {
    if (typeof value === "number" || typeof value === "boolean") {
      return schema instanceof z.ZodString ? (this.sourceOf(from) ?? String(value)) : value;
    }
    if (typeof value !== "string") return value;
    const word = value.trim().toLowerCase();
    // Not for `require-approval`, the one union, where a variable that came out empty would drop a guard.
    if (word === "" && mayBeUnset && !(schema instanceof z.ZodUnion)) return undefined;
    if (schema instanceof z.ZodBoolean || schema instanceof z.ZodUnion) return BOOLEANS.get(word) ?? value;
    if (schema instanceof z.ZodNumber)
      return /^-?\d+(_\d{3})*(\.\d+)?$/.test(word) ? Number(word.replaceAll("_", "")) : value;
    if (schema instanceof z.ZodEnum)
      return schema.options.find((option) => bare(String(option)) === bare(word)) ?? value;
    return value;
  }

  #object(value: object, schema: z.ZodObject, path: Path, from: Path): object {
    const known = new Map(Object.keys(schema.shape).map((key) => [bare(key), key]));
    const result = new Map<string, unknown>();
    for (const [written, item] of Object.entries(value)) {
      if (isExtension(written)) continue;
      // VS Code's name for the MCP servers.
      const key = known.get(path.length === 0 && written === "servers" ? "mcpservers" : bare(written));
      const at = [...from, written];
      if (key === undefined) {
        this.errors.push({ path: at, message: unknownKey(written, known) });
      } else if (result.has(key)) {
        this.errors.push({ path: at, message: "is given twice, in different spellings. Keep one." });
      } else {
        result.set(key, this.normalize(item, schema.shape[key], [...path, key], at));
      }
    }
    return Object.fromEntries([...result].filter(([, item]) => item !== undefined));
  }

  #list(value: unknown, schema: z.ZodArray, path: Path, from: Path): unknown {
    const items = (entries: [string | number, unknown][]) => {
      const kept: unknown[] = [];
      for (const [key, raw] of entries) {
        const errorsBefore = this.errors.length;
        const item = this.normalize(raw, schema.element, [...path, kept.length], [...from, key]);
        // An entry is often turned off because its variables are not set here.
        if (isJsonObject(item) && Reflect.get(item, "disabled") === true && schema.element instanceof z.ZodObject) {
          this.errors.length = errorsBefore;
          this.disabled.push(item);
        } else kept.push(item);
      }
      return kept;
    };
    if (Array.isArray(value)) return items([...value.entries()]);
    // Editors keep MCP servers as a map from name to entry.
    const named = schema.element instanceof z.ZodObject && "name" in schema.element.shape;
    if (!named || !isJsonObject(value)) return value;
    const entries = Object.entries(value).filter(isEntry);
    if (!entries.every(([, entry]) => isJsonObject(entry))) return value;
    return items(entries.map(([name, entry]) => [name, { name, ...Object(entry) }]));
  }

  #expandOrStandIn(text: string, path: Path, from: Path): string {
    const errorsBefore = this.errors.length;
    const expanded = this.#expand(text, from);
    const standIn = this.errors.length > errorsBefore ? this.standIn?.(path) : undefined;
    if (standIn === undefined) return expanded;
    this.errors.length = errorsBefore;
    this.stoodIn.push(path.join("."));
    return standIn;
  }

  /** After parsing, so that a value is only ever text. `$${` is a literal `${`. */
  #expand(text: string, from: Path): string {
    const { env } = this;
    if (!env) return text;
    return text.replace(
      /\$\$\{|\$\{(?:env:)?([A-Za-z_]\w*)(?::-((?:(?!\$\{)[^}])*))?\}|\$\{input:([\w.-]+)\}|\$\{/g,
      (match, variable?: string, fallback?: string, input?: string) => {
        const name = input === undefined ? variable : inputVariable(input);
        if (name === undefined) {
          // Left as it is, `${TOKEN:?required}` would itself become the token.
          const message =
            "has a ${ that is neither ${NAME} nor ${NAME:-default}. Use one of those, or write $${ for a literal one.";
          if (match === "${" && this.errors.at(-1)?.path !== from) this.errors.push({ path: from, message });
          return "${";
        }
        const value = env[name] || fallback;
        if (value !== undefined) return value;
        this.errors.push({
          path: from,
          message: input
            ? `uses ${match}, for which an editor would prompt. Set the variable ${name} instead.`
            : `uses \${${name}}, which is not set. Set it, or write \${${name}:-default}.`,
        });
        return "";
      },
    );
  }
}

function unknownKey(written: string, known: Map<string, string>): string {
  const [word, words] = [bare(written), [...known.keys()]];
  const nearest = closest(word, words);
  // `authentication` is many edits from `auth`, and still means it.
  const meant =
    distance(word, nearest) <= 2 ? nearest : words.find((key) => word.startsWith(key) || key.startsWith(word));
  const name = kebab(known.get(meant ?? nearest) ?? "");
  if (meant || distance(word, nearest) <= Math.max(3, nearest.length / 2))
    return `is not a known key. Did you mean "${name}"?`;
  return `is not a known key. The nearest is "${name}". A key of your own has to start with x-.`;
}

function isStrict(schema: z.ZodObject): boolean {
  return schema.def.catchall instanceof z.ZodNever;
}
