import { BradkError } from "@bradk/core";
import { readTextFile } from "@bradk/core/runtime";
import { isJsonObject, jsonIn, messageOf, pathText, plainWords } from "@bradk/core/spi";
import { parse } from "@humanwhocodes/momoa";
import { z } from "zod";

/** The error for a mistake in a card. */
export const invalidCard = (message: string) => new BradkError("invalid_card", message);

const camel = (key: string) => key.replace(/[_-]([a-z])/g, (_match, letter: string) => letter.toUpperCase());

/** An object with known keys in either spelling. Null counts as absent, and other keys are kept as they are. */
function fields<Shape extends z.ZodRawShape>(shape: Shape) {
  const tidy = (value: object) =>
    Object.entries(value).flatMap(([key, item]) =>
      item === null ? [] : [[Object.hasOwn(shape, camel(key)) ? camel(key) : key, item]],
    );
  return z.preprocess((value) => (isJsonObject(value) ? Object.fromEntries(tidy(value)) : value), z.looseObject(shape));
}

const text = z.string().trim().min(1);
const strings = z.array(z.string());
const flag = z.union([z.boolean(), z.stringbool()], { error: "must be true or false" });
const ignored = z.optional(z.transform(() => undefined));

const demands = {
  security: z.array(z.record(z.string(), strings)).optional(),
  securityRequirements: z
    .array(z.object({ schemes: z.record(z.string(), z.object({ list: strings.default([]) })).default({}) }))
    .optional(),
};

const skill = fields({
  id: text.optional(),
  name: text,
  description: z.string().default(""),
  tags: strings.default([]),
  examples: strings.optional(),
  inputModes: strings.optional(),
  outputModes: strings.optional(),
  ...demands,
}).transform((skill) => ({ ...skill, id: skill.id ?? skill.name }));

const modes = strings.min(1).default(["text/plain", "application/json"]);

const cardSchema = fields({
  name: text,
  description: z.string(),
  version: z.union([text, z.number().transform(String)], { error: "must be text" }).default("1.0.0"),
  capabilities: fields({
    streaming: flag.default(true),
    pushNotifications: flag.default(false),
    extensions: z.array(fields({ uri: text })).default([]),
  }).prefault({}),
  defaultInputModes: modes,
  defaultOutputModes: modes,
  skills: z.array(skill).default([]),
  provider: fields({ organization: z.string(), url: z.string().default("") }).optional(),
  documentationUrl: z.string().optional(),
  iconUrl: z.string().optional(),
  securitySchemes: z.record(z.string(), z.record(z.string(), z.unknown())).optional(),
  ...demands,
  // The server fills these in, since only it knows where it is and what it speaks.
  url: ignored,
  protocolVersion: ignored,
  preferredTransport: ignored,
  supportedInterfaces: ignored,
  additionalInterfaces: ignored,
  supportsAuthenticatedExtendedCard: ignored,
  signatures: ignored,
});

/** What the user wrote of the card, checked and with its defaults. */
export type CardSource = z.output<typeof cardSchema>;

/** Checks a card. `file` is what its errors call it. */
export function parseCard(value: unknown, file: string): CardSource {
  const parsed = cardSchema.safeParse(value, { error: plainWords });
  if (parsed.success) return parsed.data;
  const lines = parsed.error.issues.map(({ path, message }) => {
    const fix = message === "is missing" ? ` Add "${String(path.at(-1))}": "…".` : "";
    return `${file}: ${pathText(path) || "the card"} ${message}.${fix}`;
  });
  throw invalidCard(lines.join("\n"));
}

/** Plain words for the text at which the parser stopped. */
const MISTAKES: [RegExp, string][] = [
  [/^[“”‘’]/, "it has curly quotes. Use straight ones"],
  [/^[/#]/, "it has a comment. Remove it"],
  [/^,\s*[}\]]/, "it has a comma before a closing bracket. Remove it"],
  [/^\u00a0/, "it has a no-break space. Use plain spaces"],
  [/^\n/, "a string is still open at the end of the line. Close it with a straight quote"],
];

/** Says where and why the text is not JSON, which `JSON.parse` often leaves out. */
function syntaxError(source: string, file: string): BradkError {
  let [line, why] = ["", "the file is empty"];
  try {
    if (source.trim()) parse(source);
  } catch (error) {
    const { offset = 0 } = Object(error);
    // The parser stops at the bracket, but the comma before it is the mistake.
    const at = /^[}\]]/.test(source.slice(offset)) ? source.slice(0, offset).search(/,\s*$|$/) : offset;
    line = `:${source.slice(0, at).split("\n").length}`;
    why = MISTAKES.find(([start]) => start.test(source.slice(at)))?.[1] ?? messageOf(error).replace(/\. \(.*/, "");
  }
  return invalidCard(`${file}${line}: this is not valid JSON: ${why}.`);
}

/** Reads and checks a card file. */
export async function loadCard(file: string): Promise<CardSource> {
  const source = await readTextFile(file, "invalid_card");
  if (source === undefined) {
    const example = '{ "name": "My Agent", "description": "What it does." }';
    throw invalidCard(`${file} does not exist. Create it, with at least ${example}, or set AGENT_CARD_PATH.`);
  }
  const value = jsonIn(source);
  if (value === undefined) throw syntaxError(source, file);
  return parseCard(value, file);
}
