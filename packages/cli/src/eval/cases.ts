import { readTextFile } from "@bradk/core/runtime";
import { isJsonObject, messageOf, pathText, plainWords } from "@bradk/core/spi";
import { isNode, LineCounter, parseDocument } from "yaml";
import { z } from "zod";
import { httpUrl, invalidInput } from "../invalid-input.js";

/** Strict, because a misspelt check that was ignored would always pass. Keys may be kebab-case or snake_case. */
function keys<Shape extends z.ZodRawShape>(shape: Shape) {
  const kebab = (value: object) => Object.entries(value).map(([key, item]) => [key.replaceAll("_", "-"), item]);
  const error: z.core.$ZodErrorMap = (issue) =>
    issue.code === "unrecognized_keys"
      ? `has the unknown key "${issue.keys[0]}". Use: ${Object.keys(shape).join(", ")}`
      : undefined;
  return z.preprocess(
    (value) => (isJsonObject(value) ? Object.fromEntries(kebab(value)) : value),
    z.strictObject(shape, { error }),
  );
}

const oneOrMore = <Item extends z.ZodType>(item: Item) =>
  z.preprocess((value) => (Array.isArray(value) ? value : [value]), z.array(item).min(1)).default([]);

const text = z
  .string({ error: ({ input }) => (input === undefined ? undefined : "must be text. Put it in quotes") })
  .min(1);
const pattern = text.transform((source, context) => {
  try {
    return new RegExp(source);
  } catch (error) {
    context.addIssue({ code: "custom", message: `is not usable (${messageOf(error)})` });
    return z.NEVER;
  }
});
const named = (value: unknown) => (typeof value === "string" ? { name: value } : value);
const times = z.int().min(0).optional();

const score = z.int().min(1).max(5).optional();
const scores = keys({ relevance: score, completion: score, grounding: score, "tool-choice": score });

const modelKeys = {
  name: text,
  "base-url": text.refine(httpUrl, "must be an http or https address with no password").optional(),
};
const model = z.preprocess(named, keys({ ...modelKeys, label: text.optional() }));
const judge = z.preprocess(
  named,
  keys({
    ...modelKeys,
    "api-key-env": text.optional(),
    scores: scores.default({ relevance: 3, completion: 3, grounding: 3, "tool-choice": 3 }),
  }),
);

const args = z.record(z.string(), z.json()).optional();
const toolKeys = { tool: text, agent: text.optional(), args, except: oneOrMore(text) };
const toolRuns = <Shape extends z.ZodRawShape>(more: Shape) =>
  oneOrMore(
    z.preprocess((value) => (typeof value === "string" ? { tool: value } : value), keys({ ...toolKeys, ...more })),
  );

const expectation = keys({
  state: z
    .enum(["completed", "input-required", "auth-required", "failed", "rejected", "canceled"])
    .default("completed"),
  equals: text.optional(),
  contains: oneOrMore(text),
  "not-contains": oneOrMore(text),
  matches: oneOrMore(pattern),
  data: z.json().optional(),
  tools: oneOrMore(z.preprocess(named, keys({ name: text, args, times }))),
  agents: oneOrMore(z.preprocess(named, keys({ name: text, times }))),
  ran: toolRuns({ times }),
  "did-not-run": toolRuns({}),
  "ran-after-approval": toolRuns({ by: text.optional(), times: z.int().min(1).optional() }),
  "max-tokens": z.int().min(0).optional(),
  "max-seconds": z.number().positive().optional(),
  scores: scores.optional(),
  reference: text.optional(),
});

const turnKeys = {
  as: text.optional(),
  say: text.optional(),
  send: z
    .json()
    .refine((value) => value !== null, "is empty. Give the data to send")
    .optional(),
  answer: z.json().optional(),
  expect: expectation.optional(),
};
const hasMessage = ({ say, send }: { say?: string; send?: unknown }) => say !== undefined || send !== undefined;
const turn = keys(turnKeys)
  .refine((turn) => hasMessage(turn) !== (turn.answer !== undefined), "needs either say or send, or else answer")
  .transform(({ expect = expectation.parse({}), ...message }) => ({ ...message, expect }));
const repeat = z.int().min(1).max(1000);

const testCase = keys({ name: text, repeat: repeat.optional(), turns: z.array(turn).min(1).optional(), ...turnKeys })
  .refine(
    ({ turns, answer, expect, ...rest }) =>
      (turns ? !hasMessage(rest) && !expect : hasMessage(rest)) && answer === undefined,
    {
      error: "needs either say and expect, or turns. For data, send goes in place of say",
    },
  )
  .transform(({ name, repeat, as, turns, expect = expectation.parse({}), ...message }) => {
    const only: z.output<typeof turn> = { ...message, expect };
    return { name, repeat, as, turns: turns ?? [only] };
  });

const variable = text.regex(/^[A-Za-z_]\w*$/, "must be the name of a variable, such as LEAD_TOKEN");

const suite = keys({
  start: text.optional(),
  callers: z.record(text, keys({ "token-env": variable })).default({}),
  as: text.optional(),
  repeat: repeat.default(1),
  timeout: z.number().positive().max(86_400).default(120),
  models: z.array(model).min(1).optional(),
  judge: judge.optional(),
  cases: z
    .array(testCase)
    .min(1)
    .refine((cases) => new Set(cases.map(({ name }) => name)).size === cases.length, "has two of one name. Rename one"),
}).transform(({ as, cases, ...rest }) => ({ ...rest, cases: cases.map((each) => ({ ...each, as: each.as ?? as })) }));

/** A file of cases, checked and with its defaults. */
export type Suite = z.output<typeof suite>;
/** One conversation. */
export type Case = Suite["cases"][number];
/** What must hold after one turn. */
export type Expectation = z.output<typeof expectation>;

/** What a judge scores. */
export type Criterion = keyof z.output<typeof scores>;
/** A model to run the cases on. */
export type ModelChoice = z.output<typeof model>;
/** The model that scores, and the least scores of a case that gives none. */
export type JudgeChoice = z.output<typeof judge>;

/** Reads and checks a file of cases. Its errors name the line. */
export async function loadSuite(file: string): Promise<Suite> {
  const source = await readTextFile(file, "invalid_input");
  if (source === undefined) throw invalidInput(`${file} does not exist. Give the path of a YAML file of cases.`);
  const lineCounter = new LineCounter();
  const document = parseDocument(source, { lineCounter, merge: true, prettyErrors: false });
  const place = (offset: number) => `${file}:${lineCounter.linePos(offset).line}`;
  const [error] = document.errors;
  if (error) throw invalidInput(`${place(error.pos[0])}: this is not valid YAML (${error.message}).`);
  let value: unknown;
  try {
    value = document.toJS();
  } catch (cause) {
    throw invalidInput(`${file}: this is not valid YAML (${messageOf(cause)}).`);
  }
  const parsed = suite.safeParse(value ?? {}, { error: plainWords });
  if (parsed.success) return parsed.data;
  const offsetOf = (path: PropertyKey[]): number => {
    const node = document.getIn(path, true);
    return (isNode(node) ? node.range?.[0] : undefined) ?? (path.length > 0 ? offsetOf(path.slice(0, -1)) : 0);
  };
  const describe = ({ path, message }: z.core.$ZodIssue) =>
    `${place(offsetOf(path))}: ${pathText(path) || "the file"} ${message}.`;
  throw invalidInput(parsed.error.issues.map(describe).join("\n"));
}
