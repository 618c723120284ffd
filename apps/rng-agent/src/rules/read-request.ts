import { requestedLanguage } from "../language.js";

const WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split(" ");
const AMOUNTS = { "a couple of": 2, "a few": 3, some: 5, "a dozen": 12, twenty: 20, "(a|1) hundred": 100, "an?": 1 };

// `#` stands for a whole number.
const ASK = "((can|could) you )?((generate|give|pick|choose|draw|roll|throw|i need|i want|i'd like)( me)? )?";
const RANGE = " (between |from )?(?<from>#)( and | to |-)(?<to>#)( inclusive)?";
const LOWER = " ((greater|more|larger|bigger|higher) than|above|over) (?<above>#)|( of)? at least (?<least>#)";
const UPPER = " ((less|smaller|lower) than|below|under) (?<below>#)|(( of)? at most| up to) (?<most>#)";
const NUMBERS = `(random |whole )*(number|integer)(?<plural>s)?(${RANGE}|(${LOWER})?(( and)?(${UPPER}))?)`;
const DICE = "(the )?((?<sided>#)-sided )?(?<dice>die|dice)|d(?<sides>#)";
/** It must match the whole query, since any other word ("even", "except") may change the meaning. */
const REQUEST = new RegExp(`^${ASK}((?<count>#)( |(?=d)))?(${NUMBERS}|${DICE})$`.replaceAll("#", "-?\\d+"));

/** The query in lower case and digits, without its punctuation, its courtesies or the language that it asks for. */
function simplified(query: string): string {
  const aside = `\\b(please|for me|(and answer )?in ${requestedLanguage(query) ?? "English"})\\b|[,.:!?](?!\\S)`;
  let text = query.toLowerCase().replace(new RegExp(aside, "gi"), "");
  for (const [value, word] of WORDS.entries()) text = text.replace(new RegExp(`(?<!-)\\b${word}\\b`, "g"), `${value}`);
  for (const [words, value] of Object.entries(AMOUNTS)) text = text.replace(new RegExp(`\\b${words}\\b`), `${value}`);
  return text.trim().replace(/\s+/g, " ");
}

/** The arguments of `random_number_generator` for a plain request, or undefined for anything else. */
export function readRequest(query: string) {
  const found = REQUEST.exec(simplified(query))?.groups;
  if (!found) return undefined;
  const how_many = Number(found.count ?? (found.plural ? 5 : found.dice === "dice" ? 2 : 1));
  if (found.dice || found.sides) return { how_many, min_value: 1, max_value: Number(found.sides ?? found.sided ?? 6) };
  const min = found.above ? Number(found.above) + 1 : Number(found.from ?? found.least);
  const max = found.below ? Number(found.below) - 1 : Number(found.to ?? found.most);
  if (found.from) return { how_many, min_value: Math.min(min, max), max_value: Math.max(min, max) };
  // A missing bound is 0 or 100, unless the other bound lies beyond that.
  const min_value = Number.isNaN(min) ? (max <= 0 ? max - 100 : 0) : min;
  const max_value = Number.isNaN(max) ? (min >= 100 ? min + 100 : 100) : max;
  return { how_many, min_value, max_value };
}
