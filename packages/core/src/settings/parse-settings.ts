import { type Document, isMap, isNode, isScalar, LineCounter, parseDocument, visit } from "yaml";
import type { z } from "zod";
import { invalidConfig, messageOf } from "../errors.js";
import { isJsonObject } from "../json.js";
import { withAuthVariables } from "./auth-variables.js";
import { withEditorVariables, withoutEditorKeys, withoutJsonComments } from "./editor-file.js";
import { type Finding, Normalizer, type Path, type StandIn } from "./normalize.js";
import { type Environment, type Settings, settingsSchema } from "./settings.js";

/** Checked settings, and what is worth telling their writer. */
export interface ParsedSettings {
  settings: Settings;
  /** The keys that were written, in camelCase, with no defaults. */
  written: Record<string, unknown>;
  warnings: string[];
  /** What `settings` leaves out: the `disabled` entries, and the paths whose variables were not set. */
  omitted: Pick<Normalizer, "disabled" | "stoodIn">;
}

/** Where the values of a YAML file were written. */
export interface Source {
  /** The file and line of a path. */
  place(path: Path): string;
  sourceOf(path: Path): string | undefined;
}

const KINDS: Record<string, string> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "a map of keys and values",
  record: "a map of keys and values",
};

/** `a.b[0].c` for a path. */
export function pathText(path: readonly PropertyKey[]): string {
  return path.map((key, at) => (typeof key === "number" ? `[${key}]` : `${at ? "." : ""}${String(key)}`)).join("");
}

/** A zod issue's message, written to follow the name of its key. It never quotes the value, which may be a secret. */
export const plainWords: z.core.$ZodErrorMap = (issue) => {
  if (issue.input === undefined) return "is missing";
  if (issue.code === "invalid_type") return `must be ${KINDS[issue.expected] ?? issue.expected}`;
  if (issue.code === "invalid_value") return `must be one of: ${issue.values.join(", ")}`;
  if (issue.code === "invalid_key") return issue.issues[0]?.message;
  if (issue.code === "too_big") return `must be at most ${issue.maximum}`;
  if (issue.code !== "too_small") return undefined;
  if (issue.origin === "string" || issue.origin === "array") return "must not be empty";
  return `must be ${issue.inclusive ? "at least" : "more than"} ${issue.minimum}`;
};

/** Puts a finding in words, after its file and line. */
export const describer =
  (source: Source) =>
  ({ path, message }: Finding) =>
    `${source.place(path)}: ${pathText(path) || "the file"} ${message}`;

interface ParseOptions {
  source?: Source;
  standIn?: StandIn;
  /** The file that the value is from, which gives the `${…}` names that editors fill in. */
  file?: string;
  /** Adds to the keys, once they are in camelCase and their variables are filled in. */
  complete?(written: Record<string, unknown>): Record<string, unknown>;
}

/** Checks settings that are already a value. */
export function parseSettings(value: unknown, env: Environment, options: ParseOptions = {}): ParsedSettings {
  const { source = { place: () => "config", sourceOf: () => undefined }, standIn, file, complete } = options;
  const describe = describer(source);
  const normalizer = new Normalizer(file ? withEditorVariables(env, file) : env, source.sourceOf, standIn);
  const own = normalizer.normalize(value ?? {}, settingsSchema);
  if (normalizer.errors.length > 0) throw invalidConfig(normalizer.errors.map(describe).join("\n"));
  const normal = complete && isJsonObject(own) ? complete({ ...own }) : own;
  const warnings = normalizer.warnings.map(describe);
  const { auth, persistence }: Record<string, unknown> = Object(normal);
  const openOnPurpose = typeof auth === "string" && auth.trim().toLowerCase() === "none";
  const keys = openOnPurpose ? { ...Object(normal), auth: undefined } : normal;
  const parsed = settingsSchema.safeParse(keys, { error: plainWords });
  if (!parsed.success) {
    const errors = parsed.error.issues.map(({ path, message }) =>
      describe({ path: normalizer.written(path), message: `${message}.` }),
    );
    throw invalidConfig([...errors, ...warnings].join("\n"));
  }
  const { checkpoints = persistence !== undefined } = parsed.data;
  const settings: Settings = { ...parsed.data, checkpoints, ...(openOnPurpose && { openOnPurpose }) };
  const omitted = { disabled: normalizer.disabled, stoodIn: normalizer.stoodIn };
  return { settings: withAuthVariables(settings, env), written: Object(normal), warnings, omitted };
}

/** Checks the text of a config file. Its messages name `file` and the line. */
export function parseSettingsYaml(text: string, file: string, env: Environment, standIn?: StandIn): ParsedSettings {
  const { value, source } = readYaml(text, file);
  return parseSettings(value, env, { source, standIn, file });
}

/** The keys of a config file in camelCase, with each `${VAR}` left in place. Its keys are checked, but not its values. */
export function settingsAsWritten(text: string, file: string): unknown {
  const { value, source } = readYaml(text, file);
  const normalizer = new Normalizer(undefined, source.sourceOf);
  const normal = normalizer.normalize(value ?? {}, settingsSchema);
  if (normalizer.errors.length > 0) throw invalidConfig(normalizer.errors.map(describer(source)).join("\n"));
  return normal;
}

/** Parses a YAML file. Its messages name `file` and the line, and never quote a value. */
export function readYaml(content: string, file: string): { value: unknown; source: Source } {
  const text = withoutJsonComments(content, file);
  const lineCounter = new LineCounter();
  // Without prettyErrors, which would quote the line and any secret on it.
  const options = { merge: true, prettyErrors: false, stringKeys: true };
  const document = parseDocument(text, { ...options, lineCounter });
  const lineAt = (offset: number) => lineCounter.linePos(offset).line;
  const mistakeAt = (offset: number, problem: string) => invalidConfig(`${file}:${lineAt(offset)}: ${problem}`);
  // YAML takes it for part of a key, so the entries after it would land in the wrong place.
  const noBreak = [...text.matchAll(/^ *(?:- ?)?(?:[\w-]+:)?\u00a0/gm)].find(
    ({ index }) => !isInBlock(document, index),
  );
  if (noBreak) throw mistakeAt(noBreak.index, "this line has a no-break space. Use plain spaces.");
  const [error] = document.errors;
  if (error) {
    const line = text.split("\n")[lineAt(error.pos[0]) - 1] ?? "";
    const hint = /[[{,:]\s*\$\{/.test(line) ? ' Inside { } or [ ], quote it: "${VAR}".' : "";
    const cause =
      error.code === "MULTIPLE_DOCS" ? "it holds more than one document" : error.message.replace(/: .*/s, "");
    throw mistakeAt(error.pos[0], `this is not valid YAML (${cause}).${hint}`);
  }
  // YAML drops a tag that it does not know, so `!ENV TOKEN` would make the word TOKEN the value.
  const tag = document.warnings.find(({ code }) => code === "TAG_RESOLVE_FAILED");
  if (tag) {
    const fix = "Use ${NAME} for a variable, or put the value in quotes.";
    throw mistakeAt(tag.pos[0], `a value here starts with a ! tag, which is not supported. ${fix}`);
  }
  const offsetOf = (path: Path): number => {
    if (path.length === 0) return 0;
    const parent = document.getIn(path.slice(0, -1), true);
    const key = isMap(parent) && parent.items.find(({ key }) => isScalar(key) && key.value === path.at(-1))?.key;
    const node = key || document.getIn(path, true);
    return (isNode(node) ? node.range?.[0] : undefined) ?? offsetOf(path.slice(0, -1));
  };
  let value: unknown;
  try {
    value = document.toJS();
  } catch (cause) {
    // What follows the colon is the alias, which may be a secret that starts with *.
    throw invalidConfig(`${file}: this is not valid YAML (${messageOf(cause).replace(/: .*/s, "")}).`);
  }
  // With every scalar as text, and aliases and merges followed.
  const written: unknown = parseDocument(text, { ...options, schema: "failsafe" }).toJS();
  const source: Source = {
    place: (path) => `${file}:${lineAt(offsetOf(path))}`,
    sourceOf: (path) => {
      const found = path.reduce<unknown>((parent, key) => Reflect.get(Object(parent), key), written);
      return typeof found === "string" ? found : undefined;
    },
  };
  return { value: withoutEditorKeys(value, file), source };
}

/** Whether `offset` is in the text under a `|` or `>`, where any character may stand. */
function isInBlock(document: Document, offset: number): boolean {
  let inside = false;
  visit(document, {
    Scalar: (_key, { type, range }) => {
      if (type?.startsWith("BLOCK") && range && range[0] <= offset && offset < range[1]) inside = true;
    },
  });
  return inside;
}
