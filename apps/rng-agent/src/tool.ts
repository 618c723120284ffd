import { randomInt } from "node:crypto";
import { tool } from "@bradk/prebuilt";
import { z } from "zod";

const MAX_COUNT = 1000;
const MAX_SPAN = 100_000_000_000_000; // randomInt takes ranges of up to 2 ** 48

/** Draws the numbers. What it throws goes to the model, which can then try again. */
export const randomNumberGenerator = tool(
  ({ how_many, min_value, max_value }) => {
    const span = max_value - min_value;
    if (how_many < 1 || how_many > MAX_COUNT) {
      throw new Error(`Cannot draw ${how_many} numbers. Ask for 1 to ${MAX_COUNT}.`);
    }
    if (span < 0) {
      throw new Error(`No number is at least ${min_value} and at most ${max_value}. Change one of the bounds.`);
    }
    if (span > MAX_SPAN) {
      throw new Error(`That range is too wide. Keep the bounds within ${MAX_SPAN} of each other.`);
    }
    return JSON.stringify(Array.from({ length: how_many }, () => min_value + randomInt(span + 1)));
  },
  {
    name: "random_number_generator",
    description: "Draws random whole numbers. Both bounds are included, and a number may come up twice.",
    schema: z.object({
      how_many: z.int().default(1).describe(`How many numbers to draw, from 1 to ${MAX_COUNT}.`),
      min_value: z.int().default(0).describe("The smallest number allowed. For 'greater than 40', this is 41."),
      max_value: z.int().default(100).describe("The largest number allowed."),
    }),
  },
);
