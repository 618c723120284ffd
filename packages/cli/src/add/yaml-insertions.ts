// Adding to a YAML file as text. Printing the parsed document again would change its spacing, quotes and line breaks.
import { isMap, isNode, isPair, isSeq, type Pair } from "yaml";

/** Text to put at an offset. */
export type Insertion = [offset: number, text: string];

const startOf = (node: unknown) => (isNode(node) ? node.range?.[0] : undefined) ?? 0;

/** Where the last value in `node` ends, before any comment. */
function endOf(node: unknown): number {
  if (isPair(node)) return Math.max(endOf(node.key), endOf(node.value));
  if ((isMap(node) || isSeq(node)) && !node.flow) return endOf(node.items.at(-1));
  return (isNode(node) ? node.range?.[1] : undefined) ?? 0;
}

/** Adds `item` to the end of a map or a list, in the style that it is written in. */
export function appendTo(text: string, collection: unknown, item: string): Insertion | undefined {
  if (!isMap(collection) && !isSeq(collection)) return undefined;
  const start = startOf(collection);
  const last = collection.items.at(-1);
  if (collection.flow) return last ? [endOf(last), `, ${item}`] : [start + 1, item];

  const indent = " ".repeat(/[^\n\uFEFF]*$/.exec(text.slice(0, start))?.[0].length ?? 0);
  // A value under | or > ends after its last line's break.
  const valueEnd = text.slice(0, endOf(last)).trimEnd().length;
  const lineEnd = valueEnd + text.slice(valueEnd).search(/\r?\n|$/);
  return [lineEnd, `${text.includes("\r\n") ? "\r\n" : "\n"}${indent}${isSeq(collection) ? "- " : ""}${item}`];
}

/** Gives a value to a key that has nothing after its colon. */
export function fillIn(text: string, { key }: Pair, value: string): Insertion {
  return [text.indexOf(":", endOf(key)) + 1, ` ${value}`];
}

/** The entry of `map` that has this key. */
export function pairIn(map: unknown, name: string): Pair | undefined {
  return isMap(map) ? map.items.find(({ key }) => String(key) === name) : undefined;
}

/** `text` with the insertions. Those at one offset keep their order. */
export function inserted(text: string, insertions: (Insertion | undefined)[]): string {
  const lastFirst = insertions.filter((insertion) => insertion !== undefined).sort(([one], [other]) => one - other);
  return lastFirst.reduceRight((result, [at, added]) => result.slice(0, at) + added + result.slice(at), text);
}
