// The tutorial's task: one tool call, then an answer that shows what the tool drew.
import { randomInt } from "node:crypto";

export const INSTRUCTIONS = `You draw random numbers for the user.
Always get them from the random_number_generator tool. Never make them up.
You cannot ask questions, so choose a sensible count and range when the user gives none.
Show every number that the tool returned, then add a true fact or two about them.
If the user wants anything else, say politely that you only draw random numbers.`;

/** The RNG agent's tool, for the other servers. It takes their `z`, so that the floor loads no zod. */
export const TOOL = {
  name: "random_number_generator",
  description: "Draws random whole numbers. Both bounds are included, and a number may come up twice.",
  schema: (z) =>
    z.object({
      how_many: z.int().default(1).describe("How many numbers to draw, from 1 to 1000."),
      min_value: z.int().default(0).describe("The smallest number allowed. For 'greater than 40', this is 41."),
      max_value: z.int().default(100).describe("The largest number allowed."),
    }),
  draw: ({ how_many, min_value, max_value }) =>
    JSON.stringify(Array.from({ length: how_many }, () => randomInt(min_value, max_value + 1))),
};

export const TOOL_ARGS = { how_many: 3, min_value: 41, max_value: 100 };

/**
 * The query also tells the scripted model how to answer: with `tokens` words, `paceMs` apart, and only once `together`
 * tasks are waiting for their answers.
 */
export function queryFor({ id, tokens, paceMs = 0, together = 1 }) {
  return `Generate a few numbers greater than 40 [${id} ${tokens} ${paceMs} ${together}]`;
}

export function readQuery(query) {
  const [id, tokens, paceMs, together] = /\[(.*)\]/.exec(query)[1].split(" ").map(Number);
  return { id, tokens, paceMs, together };
}

const fillers = new Map();

export function answerFor({ id, tokens }, numbers) {
  if (!fillers.has(tokens)) fillers.set(tokens, Array.from({ length: tokens - 4 }, (_, n) => ` word${n}`).join(""));
  return `#${id} ${numbers.join(" ")}${fillers.get(tokens)}`;
}

/** Throws unless the task completed with its own answer, whole, and with numbers that the tool could have drawn. */
export function checkAnswer(task, { state, text }) {
  const numbers = text.split(" ", 4).slice(1).map(Number);
  const drawn = numbers.every((number) => number >= TOOL_ARGS.min_value && number <= TOOL_ARGS.max_value);
  if (/completed$/i.test(state) && drawn && text === answerFor(task, numbers)) return;
  throw new Error(`Task ${task.id} ended as ${state} with the answer ${JSON.stringify(text.slice(0, 500))}.`);
}
