import { isDeepStrictEqual } from "node:util";
import type { Item } from "@langchain/langgraph";
import { BradkError } from "../errors.js";
import { isJsonObject } from "../json.js";

const isAmong = (value: unknown, list: unknown) => [list].flat().some((item) => isDeepStrictEqual(item, value));

/** Texts are ordered as texts, so that ISO dates work. Anything else that is no number has no order. */
function order(a: unknown, b: unknown): number {
  if (typeof a === "string" && typeof b === "string") return Number(a > b) - Number(a < b);
  return a === null || b === null ? Number.NaN : Number(a) - Number(b);
}

const OPERATORS = new Map<string, (value: unknown, operand: unknown) => boolean>([
  ["$eq", isDeepStrictEqual],
  ["$ne", (value, operand) => !isDeepStrictEqual(value, operand)],
  ["$gt", (value, operand) => order(value, operand) > 0],
  ["$gte", (value, operand) => order(value, operand) >= 0],
  ["$lt", (value, operand) => order(value, operand) < 0],
  ["$lte", (value, operand) => order(value, operand) <= 0],
  ["$in", isAmong],
  ["$nin", (value, list) => !isAmong(value, list)],
]);

/** A search's `filter`, as a test of an item's value. */
export function filterOf(filter: Record<string, unknown> = {}): (value: Item["value"]) => boolean {
  const tests = Object.entries(filter).flatMap(([field, wanted]) => {
    const hasOperators = isJsonObject(wanted) && Object.keys(wanted).some((key) => key.startsWith("$"));
    return Object.entries(hasOperators ? wanted : { $eq: wanted }).map(([name, operand]) => {
      const operator = OPERATORS.get(name);
      if (operator) return (value: Item["value"]) => operator(value?.[field], operand);
      const known = [...OPERATORS.keys()].join(", ");
      throw new BradkError("invalid_state", `A search's filter has no operator ${name}. It has ${known}.`);
    });
  });
  return (value) => tests.every((test) => test(value));
}

/** Words, in lower case and without accents. In scripts that have no spaces, each character is one. */
function wordsOf(text: string): Set<string> {
  const plain = text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase();
  const spaced = plain.replace(/[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/gu, " $& ");
  return new Set(spaced.match(/[\p{L}\p{N}\p{M}]+/gu));
}

function textsIn(value: unknown): string[] {
  return typeof value === "object" ? Object.values(value ?? {}).flatMap(textsIn) : [String(value ?? "")];
}

/** How long a word must be to match one that it is the start of, as "tilt" matches "tilted". */
const STEM_CHARS = 4;
const isStemOf = (stem: string, word: string) => stem.length >= STEM_CHARS && word.startsWith(stem);

/** Scores an item by the share of the query's words that its key or its value has, from 0 to 1. */
export function scorerOf(query: string): (item: Item) => number {
  const wanted = [...wordsOf(query)];
  return ({ key, value }) => {
    const words = [...wordsOf([key, ...textsIn(value)].join(" "))];
    const found = wanted.filter((want) =>
      words.some((word) => word === want || isStemOf(want, word) || isStemOf(word, want)),
    );
    return found.length / (wanted.length || 1);
  };
}
