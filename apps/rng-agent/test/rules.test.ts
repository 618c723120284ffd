import { AgentConfig } from "@bradk/core";
import { describe, expect, test } from "vitest";
import card from "../agent.json";
import { RngGraph } from "../src/graph.js";
import { requestedLanguage } from "../src/language.js";
import { readRequest } from "../src/rules/read-request.js";
import { randomNumberGenerator } from "../src/tool.js";

describe("the rules read", () => {
  test.each([
    ["Generate a few numbers greater than 40", 3, 41, 100],
    ["Can you generate a random number?", 1, 0, 100],
    ["Generate some random numbers for me.", 5, 0, 100],
    ["I need a random number between 1 and 100.", 1, 1, 100],
    ["I'd like 7 integers from 10 to 20, inclusive, please", 7, 10, 20],
    ["a couple of numbers of at least 90", 2, 90, 100],
    ["4 numbers from -20 to -3", 4, -20, -3],
    ["a number between a hundred and five", 1, 5, 100],
    ["5 numbers greater than 500", 5, 501, 601],
    ["5 numbers above 99", 5, 100, 200],
    ["a number less than -7", 1, -108, -8],
    ["a number over 10 and under 20", 1, 11, 19],
    ["Roll a die", 1, 1, 6],
    ["Pick a number 1-10", 1, 1, 10],
    ["Give me twenty numbers between one and one hundred", 20, 1, 100],
    ["roll a dice", 1, 1, 6],
    ["Roll the dice!", 2, 1, 6],
    ["Throw three dice", 3, 1, 6],
    ["roll 3d8", 3, 1, 8],
    ["Roll a d20", 1, 1, 20],
    ["roll two twelve-sided dice", 2, 1, 12],
    ["a dozen six-sided dice", 12, 1, 6],
    ["Give me 3 numbers under 10 and answer in French", 3, 0, 9],
  ])("%s", (query, how_many, min_value, max_value) => {
    expect(readRequest(query)).toEqual({ how_many, min_value, max_value });
  });

  test("every example on the card", () => {
    expect(card.skills[0].examples.filter((example) => !readRequest(example))).toEqual([]);
  });
});

test.each([
  "What is the weather in Paris?",
  "hello",
  "Give me the phone number of the hotel",
  "Give me a random recipe",
  "What is a number?",
  "What is 2 + 2?",
  "Give me 5 even numbers",
  "5 unique numbers from 1 to 10",
  "a number from 1 to 10 except 7",
  "a number between 0.5 and 1.5",
  "a number between 1 and 10, exclusive",
  "a number that is not between 1 and 10",
  "at least 3 numbers",
  "3 numbers and 2 dice",
  "roll 2d6+3",
  "roll a d6 and a d20",
  "roll a die and pick a number between 1 and 100",
  "a number between 1 and 10 and another between 5 and 20",
  "a number below 10 and a number above 5",
  "numbers from 1 to 10 and from 5 to 20",
  "3-5 numbers",
  "a number from twenty-five",
  "a number between 1 and 1,5",
  "a negative two digit number",
  "a twenty four-sided die",
  "a number under 5 m",
  "a number less than 10, inclusive",
  "list all numbers between 1 and 10",
  "Thanks for the random numbers",
  "Don't generate a number",
  "Donne-moi trois nombres",
  "GIVE ME TWENTY-FIVE NUMBERS UNDER FIFTY",
  "Pick one number between minus ten and negative five",
  "three numbers between −5 and 5",
  "1,000 numbers between 1,000 and 1,000,000",
  "a dozen numbers up to a million",
  "half a dozen numbers, 1-49, for my lottery ticket",
  "two dozen numbers below 10k",
  "a number between one hundred and two hundred",
  "a number between one and one hundred and five",
  "a number between one hundred and five and two hundred",
  "a number between a hundred and a thousand",
  "a number between one hundred and one thousand",
  "a number between two thousand and five million",
  "a number up to two thousand five hundred and six",
  "a number up to two hundred fifty thousand",
  "a number between 1 and 10 thousand",
  "a number greater than 10 and less than or equal to 20",
  "a number no less than 3 but not more than 9",
  "2 numbers, 50 or higher",
  "2 numbers that are 50 or less",
  "3 numbers >= 5 and <10",
  "3 numbers, min 5, max 8",
  "5 negative numbers",
  "five positive whole numbers at most 9",
  "Pick between 10 and 1",
  "two 3-digit numbers",
  "pick a four digit number",
  "roll a die 10 times",
  "roll a die from 1 to 20",
  "a die between 0 and 9",
  "a dozen 6 sided dice",
  "forty six-sided dice",
  "a twenty-four-sided die",
  "twenty two-digit numbers",
  "a thousand 4 digit numbers",
  "a hundred 3-digit numbers",
  "What's a random number between 1 and 10?",
  "3 numbers, all above 5, and a fact about the numbers",
  "Give me 3 numbers and tell me something interesting about them",
])("the rules decline rather than guess: %s", (query) => {
  expect(readRequest(query)).toBeUndefined();
});

describe("the tool", () => {
  const draw = async (args) => JSON.parse(await randomNumberGenerator.invoke(args));

  test("includes both bounds and nothing beyond", async () => {
    const numbers = await draw({ how_many: 1000, min_value: -1, max_value: 1 });
    expect([numbers.length, new Set(numbers)]).toEqual([1000, new Set([-1, 0, 1])]);
    const top = Number.MAX_SAFE_INTEGER;
    expect(await draw({ min_value: top, max_value: top })).toEqual([top]);
    expect(await draw({ max_value: 1e14 })).toHaveLength(1);
  });

  test.each([
    [{ how_many: 0 }, /Ask for 1 to 1000/],
    [{ how_many: 1001 }, /Ask for 1 to 1000/],
    [{ min_value: 101 }, /at least 101 and at most 100/],
    [{ max_value: 1e14 + 1 }, /too wide/],
    [{ max_value: 1.5 }, /expected int/],
  ])("refuses %j", async (args, message) => {
    await expect(draw(args)).rejects.toThrow(message);
  });
});

test.each([
  ["Three numbers in French", "French"],
  ["In German, please: three numbers", "German"],
  ["Give me 3 numbers in spanish between 1 and 5", "Spanish"],
  ["Roll a die and translate it to Japanese.", "Japanese"],
  ["Roll a die. Translate the answer to Italian", "Italian"],
  ["Donne-moi trois nombres, en français s'il te plaît", "French"],
  ["Gib mir drei Zahlen auf Deutsch", "German"],
  ["Dame tres números en español", "Spanish"],
  ["Tre numeri in italiano per favore", "Italian"],
  ["Três números em português", "Portuguese"],
  ["Drie getallen in het Nederlands", "Dutch"],
  ["Answer in Dutch, not in German", "Dutch"],
  ["Pick a number for French roulette", undefined],
  ["Pick a number as in French roulette", undefined],
  ["A number that is lucky in Chinese culture", undefined],
  ["A number for a game in French-speaking Canada", undefined],
  ["I need numbers to polish my test", undefined],
  ["Three numbers in English", undefined],
  ["Trois nombres en anglais", undefined],
  ["Three numbers. Don't answer in French.", undefined],
  ["Three numbers in Germany", undefined],
])("the language that %j asks for is %s", (query, language) => {
  expect(requestedLanguage(query)).toBe(language);
});

test.each([
  ["Roll a die", /^Here is your random number: [1-6]\n\nDid you know\?/, 1],
  ["Give me 1000000 numbers", /^Sorry\. Cannot draw 1000000 numbers\. Ask for 1 to 1000\.$/, 1],
  ["a number above 50 and below 10", /^Sorry\. No number is at least 51 and at most 9/, 1],
  [`a number below ${"9".repeat(400)}`, /^Sorry\. Those numbers are too large/, 0],
  ["Write me a poem", /^Sorry, I can only draw random whole numbers/, 0],
  ["Roll a die in French", /^Sorry, I cannot translate.*\n\nHere is your random number: [1-6]/, 1],
])("with a key but no MODEL, case %# is answered by the rules", async (query, answer, toolCalls) => {
  const config = AgentConfig.from({}, { env: { OPENAI_API_KEY: "sk-alone" }, logger: { warn() {} } });
  const result = await (await new RngGraph().compile({ config })).run(query);
  expect(result).toMatchObject({
    taskStatus: "completed",
    content: expect.stringMatching(answer),
    usage: { toolCalls },
  });
});
