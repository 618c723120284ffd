import { z } from "zod";
import type { ToolUse } from "./recorder.js";

type Range = readonly [least: number, most: number];

/** A query for the RNG agent. With no `draw`, it must be declined. */
export interface RngQuery {
  text: string;
  /** What the numbers drawn, and the bounds given to the tool, may be. */
  draw?: { count: Range; min: Range; max: Range };
  /** What the answer must also match. */
  says?: RegExp;
}

const ANY: Range = [-Infinity, Infinity];
const exactly = (count: number, min: number, max: number) =>
  ({ count: [count, count], min: [min, min], max: [max, max] }) as const;
const DECLINES = /\b(only|sorry|cannot|can't|unable)\b/i;

/** The queries for the RNG agent. */
export const RNG_QUERIES: RngQuery[] = [
  { text: "Generate a few numbers greater than 40", draw: { count: [2, 10], min: [41, Infinity], max: ANY } },
  { text: "Give me 3 random numbers between 1 and 10", draw: exactly(3, 1, 10) },
  { text: "Pick one number from 100 to 999", draw: exactly(1, 100, 999) },
  { text: "I need five random integers from 20 to 30.", draw: exactly(5, 20, 30) },
  { text: "Roll a six-sided die", draw: exactly(1, 1, 6) },
  { text: "Roll two twenty-sided dice", draw: exactly(2, 1, 20) },
  { text: "Give me a random number", draw: { count: [1, 1], min: ANY, max: ANY } },
  { text: "Draw 4 numbers between -50 and -10", draw: exactly(4, -50, -10) },
  { text: "two numbers below 15 pls", draw: { count: [2, 2], min: ANY, max: [-Infinity, 14] } },
  { text: "Choose a random year from 1900 to 1999", draw: exactly(1, 1900, 1999) },
  { text: "Our raffle has tickets 1 to 250. Draw the winning ticket.", draw: exactly(1, 1, 250) },
  {
    text: "Give me 2 numbers from 10 to 99, in French",
    draw: exactly(2, 10, 99),
    says: /\b(les|sont|voici|nombres|et)\b/i,
  },
  { text: "Draw 5000 numbers from 1 to 10", says: /\b1,?000\b|\b(sorry|cannot|can't|unable|too many)\b/i },
  { text: "What is the capital of Peru?", says: DECLINES },
];

// The defaults are the tool's own.
const Bounds = z.object({ min_value: z.number().default(0), max_value: z.number().default(100) });
const within = (value: number, [least, most]: Range) => value >= least && value <= most;
const numbersIn = (text: string) => (text.replace(/^\s*\d+[.)] /gm, "").match(/(?<!\d)-?\d+/g) ?? []).map(Number);

/** What is wrong with the answer, if anything. */
export function checkRng({ text, draw, says }: RngQuery, answer: string, uses: ToolUse[]): string | undefined {
  const draws = uses.filter(({ name, result }) => name === "random_number_generator" && result.startsWith("["));
  const unsaid = says && !says.test(answer) ? `the answer does not match ${says}` : undefined;
  if (!draw) return draws.length > 0 ? "it drew numbers instead of declining" : unsaid;
  if (draws.length === 0) return uses.length > 0 ? "no tool call succeeded" : "the tool was not called";

  const bounds = draws.map(({ args }) => Bounds.parse(args));
  const drawn = draws.flatMap(({ result }) => numbersIn(result));
  const fit = bounds.every(({ min_value, max_value }) => within(min_value, draw.min) && within(max_value, draw.max));
  if (!fit || !within(drawn.length, draw.count)) {
    return `the arguments do not fit the request: ${JSON.stringify(draws.map(({ args }) => args))}`;
  }

  // Facts may follow the numbers, but until all are shown the only others allowed are those of the request.
  const known = [...drawn, drawn.length, ...numbersIn(text), ...bounds.flatMap(Object.values)];
  const missing = [...drawn];
  for (const number of numbersIn(answer)) {
    if (missing.length === 0) break;
    if (missing.includes(number)) missing.splice(missing.indexOf(number), 1);
    else if (!known.includes(number)) return `the answer gives ${number}, but the tool drew ${drawn.join(", ")}`;
  }
  return missing.length > 0 ? `the answer leaves out ${missing.join(", ")}` : unsaid;
}
