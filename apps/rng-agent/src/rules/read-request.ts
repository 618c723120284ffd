import { withoutLanguage } from "../language.js";
import { withDigits } from "./number-words.js";

/** The arguments of `random_number_generator`. */
export type Draw = { how_many: number; min_value: number; max_value: number };

/** What a phrase says. The bounds are inclusive. */
type Meaning = { count?: number; min?: number; max?: number };

const NOUN = "(?:number|integer|int|value|die|dice|roll)";
const ADJECTIVES = "(?:(?:more|random|whole|lucky|new|single|positive|negative|non-negative|N[ -](?:digit|sided)) )*";
const MORE = "(?:greater|more|larger|bigger|higher)";
const LESS = "(?:less|smaller|lower)";

const range = (a: number, b: number) => ({ min: Math.min(a, b), max: Math.max(a, b) });

/** Tried in order, and each takes its words out of the text. `#` is a number that the rule gets, `N` any other. */
const RULES: [string, (a: number, b: number) => Meaning][] = [
  ["# ?d#", (count, max) => ({ count, min: 1, max })],
  [`#(?= ${ADJECTIVES}${NOUN}s?\\b)`, (count) => ({ count })],
  ["(?:d#|#[ -]sided)", (max) => ({ min: 1, max })],
  ["#[ -]digit", (digits) => ({ min: digits > 1 ? 10 ** (digits - 1) : 0, max: 10 ** digits - 1 })],
  ["# (?:times|of them)", (count) => ({ count })],
  ["between # (?:and|&) #", range],
  ["(?:from |between )?#(?: (?:up to|to|through) | ?(?:-|–|\\.\\.) ?)#", range],
  [
    `(?:at least|not? (?:${LESS} than|below|under)|${MORE} than or equal to|min(?:imum)?(?: of)?|from|>=|≥) ?#`,
    (min) => ({ min }),
  ],
  [
    `(?:at most|not? (?:${MORE} than|above|over)|${LESS} than or equal to|max(?:imum)?(?: of)?|up to|<=|≤) ?#`,
    (max) => ({ max }),
  ],
  [`# (?:or|and) (?:${MORE}|above|over|up)(?! than| -?\\d| to)`, (min) => ({ min })],
  [`# (?:or|and) (?:${LESS}|below|under)(?! than| -?\\d)`, (max) => ({ max })],
  [`(?:${MORE} than|above|over|>) ?#`, (bound) => ({ min: bound + 1 })],
  [`(?:${LESS} than|below|under|<) ?#`, (bound) => ({ max: bound - 1 })],
  ["non-negative", () => ({ min: 0 })],
  ["positive", () => ({ min: 1 })],
  ["negative", () => ({ max: -1 })],
];

const PHRASES = RULES.map(([source, read]) => ({
  read,
  pattern: new RegExp(`(?<![\\w-])${source.replaceAll("#", "(-?\\d+)").replaceAll("N", "\\d+")}(?!\\w)`, "g"),
}));

/** Words that change nothing. Any other might ("even", "phone", "except"), so a query that has one is declined. */
const FILLER = new Set(
  `a about all also an and another answer any are at be bunch but can choose come could create do draw each few for fun
  fact facts generate get give handful have hello help hey hi i in inclusive insights interesting is it just kindly let
  like list lucky make may me more my need new now of ok output pick please pls print produce provide quick random
  randomly range reply respond return rng select send set several should show single so some something spit suggest tell
  thank thanks that the them then there think throw to toss translate up us want we what which whole will with within
  would you your`.split(/\s+/),
);
const IS_NOUN = new RegExp(`^${NOUN}s?$`);
const ASKS_TO_DRAW = /\b(generate|pick|choose|draw|give|get|need|want|like|roll|throw|toss|think|random|lucky|rng)/;
/** "for my lottery ticket" */
const PURPOSE = /\bfor (an?|the|my|our)( [a-z]+)? (game|raffle|lottery|lotto|draw|test|quiz|giveaway|ticket)\b/;

/** Requests whose words are all known, but which one draw of one count from one range does not answer. */
const NOT_ONE_DRAW = [
  // "a die and then a number", "a number and another"
  new RegExp(`\\b(and|then|also) (\\w+ (me )?)?(another\\b|an? ${ADJECTIVES.replace("N", "\\d+")}(${NOUN}|d\\d+)\\b)`),
  // "list all numbers from 1 to 10", "thanks for the numbers"
  /^(?:(?!number|integer|dice).)*\b(all|the|about) (random )?(numbers|integers)\b/,
  // "3-5 numbers"
  /\d ?[-–] ?\d+ (random )?(numbers|integers|dice)\b/,
  // "a twenty four-sided die"
  /\ba \d+ \d+-(digit|sided)/,
  /(?<!-)\bnegative\b.*digit/,
  /\b(than|above|below|over|under) -?\d+\W+inclusive/,
];

/** Reads the count and bounds from an ordinary request, or gives undefined unless it understands every word. */
export function readRequest(query: string): Draw | undefined {
  if (query.length > 500) return undefined;
  const text = withDigits(withoutLanguage(query))
    .replace(PURPOSE, "")
    .replace(/['’](d|ll|m|s)\b/g, "");
  if (/\d[.,]\d/.test(text) || NOT_ONE_DRAW.some((pattern) => pattern.test(text))) return undefined;

  const meanings: Meaning[] = [];
  let rest = text;
  for (const { pattern, read } of PHRASES) {
    rest = rest.replace(pattern, (...match) => {
      const [a = 0, b = 0] = match.slice(1, -2).filter(Boolean).map(Number);
      meanings.push(read(a, b));
      return "";
    });
  }
  const words = rest.match(/[\p{L}\p{N}<>=+*/%^]+/gu) ?? [];
  if (!words.every((word) => FILLER.has(word) || IS_NOUN.test(word))) return undefined;
  const hasNoun = words.some((word) => IS_NOUN.test(word));
  const asks = ASKS_TO_DRAW.test(text);
  // Any two of the three will do: "a random number", "3 numbers", "pick from 1 to 6".
  if (Number(hasNoun) + Number(asks) + Number(meanings.length > 0) < 2) return undefined;

  const all = (field: keyof Meaning) => meanings.flatMap((meaning) => meaning[field] ?? []);
  const [mins, maxes, counts] = [all("min"), all("max"), all("count")];
  const ranges = meanings.filter(({ min, max }) => min !== undefined && max !== undefined);
  if (counts.length > 1 || ranges.length > 1) return undefined;
  const dice =
    /\b(die|dice)\b/.test(text) || (/\broll/.test(text) && !/number|integer/.test(text) && maxes.length === 0);
  if (dice && ranges.length === 0) {
    mins.push(1);
    maxes.push(6);
  }
  const [min, max] = [Math.max(...mins), Math.min(...maxes)];
  const plural = /(number|integer|int|value|roll)s\b/.test(text) ? 5 : /(?<!\ba (\S+ )?)dice/.test(text) ? 2 : 1;
  return {
    how_many: counts[0] ?? plural,
    // A lone bound outside the usual 0 to 100 moves the other one with it.
    min_value: mins.length > 0 ? min : max > 0 ? 0 : max - 100,
    max_value: maxes.length > 0 ? max : min < 100 ? 100 : min + 100,
  };
}
