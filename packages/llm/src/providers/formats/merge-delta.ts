// Gateways stream reasoning in fields of their own. No standard says how to join the pieces, so this follows custom.

import { isJsonObject } from "@bradk/core/spi";
import type { Fields } from "../../call/reply-layout.js";

/** Any other string that comes again unchanged, such as a `type` or a `format`, is repeated and not continued. */
const PROSE = /^(text|summary|content|reasoning(_text)?|thinking|thought)$/;

/** Adds a piece to the fields gathered so far, and returns them. */
export function mergeFields(gathered: Fields, piece: Fields): Fields {
  for (const [name, value] of Object.entries(piece)) {
    if (value === null || name === "__proto__") continue;
    const known = Object.hasOwn(gathered, name) ? gathered[name] : undefined;
    if (typeof known === "string" && typeof value === "string") {
      if (known !== value || PROSE.test(name)) gathered[name] = known + value;
    } else if (Array.isArray(value)) gathered[name] = mergeList(Array.isArray(known) ? known : [], value);
    else gathered[name] = isJsonObject(known) && isJsonObject(value) ? mergeFields(known, value) : value;
  }
  return gathered;
}

/** Adds items to a list. The first of them may carry on the list's last. */
export function mergeList<Item>(gathered: Item[], [first, ...rest]: Item[]): Item[] {
  const last = gathered.at(-1);
  if (isJsonObject(last) && isJsonObject(first) && continuesItem(last, first)) mergeFields(last, first);
  else if (first !== undefined) gathered.push(first);
  gathered.push(...rest);
  return gathered;
}

/** An item ends with its signature, and an encrypted one comes whole. */
function continuesItem(last: Fields, next: Fields): boolean {
  if (last.type === undefined || last.signature || last.data) return false;
  return (
    last.type === next.type && ["index", "id"].every((key) => (next[key] ?? last[key]) === (last[key] ?? next[key]))
  );
}
